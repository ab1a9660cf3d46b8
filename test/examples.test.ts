import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { Fanmill } from '#fanmill';
import { root } from '../scripts/bundle.mjs';
import { folderWith } from './support/cli.ts';
import { bench, pluck, sorted } from './support/policies.ts';
import { projectWith } from './support/project.ts';

const parseLines = (text: string) =>
  text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
const example = (name: string) => join(root, 'examples', name);
const tickets = parseLines(readFileSync(example('tickets.jsonl'), 'utf8'));

describe('the repair example', () => {
  test('prints every ticket in order, with its summary or its failure', async () => {
    const args = ['examples/repair/run.mjs', '--simulate'];
    const lines = parseLines((await promisify(execFile)(process.execPath, args, await projectWith())).stdout);
    expect(lines).toMatchObject(tickets);
    expect(lines.filter(({ summary }) => !summary)).toMatchObject([
      { ticket: '00420', failure: { column: 'original', failure_kind: 'template_error' } },
    ]);
    expect(new Set(pluck(lines, 'repaired'))).toEqual(new Set([true, false, undefined]));
  });

  test('repairs only the rewrites that the judge faults', async () => {
    const run = await new Fanmill().create(example('repair/job.yaml'), { simulate: true, out: folderWith() });
    const rows = await run.rows();
    const faulted = rows.filter(({ evaluation }) => evaluation.faithful.score === '0');
    expect(rows.filter(({ repair }) => repair !== null)).toEqual(faulted);
    expect(pluck(rows, 'summary')).toEqual(rows.map(({ repair, rewrite }) => repair ?? rewrite));
    expect(run.result.usage['gpt-4.1-mini'].requests).toBe(2 * 11 + faulted.length);
  });
});

describe('the quality gate example', () => {
  test('passes on the replies that the judge accepts, and gains more under a higher bound', async () => {
    const folder = folderWith({ 'tickets.jsonl': readFileSync(example('tickets.jsonl')), 'gate/job.yaml': '' });
    const [job, out] = [join(folder, 'gate/job.yaml'), join(folder, 'run')];
    const create = (attempts: number) => {
      const text = readFileSync(example('quality-gate/job.yaml'), 'utf8');
      writeFileSync(job, text.replace('max_attempts: 3', `max_attempts: ${attempts}`));
      return new Fanmill().create(job, { simulate: true, out, resume: 'if_possible' });
    };
    const first = await create(3);
    const [rows, rejected] = [await first.rows(), pluck(await first.unresolved(), 'seed_record_id')];
    expect(sorted([...pluck(rows, 'ticket'), ...rejected])).toEqual(pluck(tickets, 'ticket'));
    expect(new Set(pluck(rows, 'attempt'))).toEqual(new Set([1, 2, 3]));
    expect(rows).toMatchObject(rows.map(() => ({ review: { helpful: { score: '3' } }, subject: expect.any(String) })));
    expect(first.result.warnings).toMatchObject([{ code: 'biased_result', stage: 'reply' }]);

    const second = await create(30);
    const more = await second.rows();
    expect([second.location, second.result.status, more.length]).toEqual([out, 'succeeded', tickets.length]);
    expect(more.slice(0, rows.length)).toEqual(rows);
  });

  test("shows a second draft the first one and the judge's critique", async () => {
    const { server } = await bench(({ prompt }) => {
      if (!prompt.startsWith('Ticket:')) return prompt.includes('turned down') ? 'Second draft.' : 'First draft.';
      return JSON.stringify({ helpful: { score: prompt.includes('Second') ? 3 : 2, reasoning: 'Give a date.' } });
    });
    const fanmill = new Fanmill({ providers: [{ ...server.provider, name: 'openai' }] });
    const { records } = await fanmill.preview(example('quality-gate/job.yaml'), { num_records: 1 });
    expect(records).toMatchObject([{ reply: 'Second draft.', attempt: 2 }]);
    expect(server.calls[2].prompt).toMatch(/turned down: First draft\.\nThe reviewer said: Give a date\./);
  });
});

describe('the documents example', () => {
  test('makes distinct pairs, with no document in both files', async () => {
    const { server } = await bench(({ prompt }) =>
      prompt.includes('questions that')
        ? JSON.stringify({ items: [`${prompt.slice(9, 70)}?`, 'What is this about?'] })
        : 'So it is.',
    );
    const folder = folderWith();
    const fanmill = new Fanmill({ providers: [{ ...server.provider, name: 'openai' }] });
    const run = await fanmill.create(example('documents/job.yaml'), { out: join(folder, 'run') });
    await run.export(join(folder, 'pairs.jsonl'), { split_by: 'split' });
    const [train, held] = ['train', 'test'].map((side) =>
      parseLines(readFileSync(join(folder, `pairs.${side}.jsonl`), 'utf8')),
    );
    const passages = run.result.stages[0].counts.produced;
    expect(new Set(pluck([...train, ...held], 'question')).size).toBe(passages + 1);
    expect([train.length + held.length, server.calls.length]).toEqual([passages + 1, 2 * passages + 1]);
    expect(Math.abs(held.length - (passages + 1) / 4)).toBeLessThan(2);
    expect(pluck(held, 'relative_path').filter((path) => pluck(train, 'relative_path').includes(path))).toEqual([]);
  });
});
