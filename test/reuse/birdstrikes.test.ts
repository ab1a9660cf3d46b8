import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { mapValues } from '#base';
import { Fanmill } from '#fanmill';
import { root } from '../../scripts/bundle.mjs';
import { folderWith, runCli, startCli } from '../support/cli.ts';
import { startModelServer } from '../support/model-server.ts';
import { PRICES } from '../support/virtual-run.ts';
import { MODEL, sampler, text } from './shelf.ts';

/** FANMILL_STRIKES=10000 runs the whole file. */
const ROWS = Number(process.env.FANMILL_STRIKES ?? 120);
const file = readFileSync(join(root, 'node_modules/vega-datasets/data/birdstrikes.csv'), 'utf8');
const [header, ...all] = file.trimEnd().split(/\r?\n/) as [string, ...string[]];
const lines = all.slice(0, ROWS);

const story = text('story', 'story {{ tag }}: {{ row["Wildlife Species"] }} at {{ row["Airport Name"] }}');
const advice = text('advice', 'advice on {{ story }}');
const jobOf = (...columns: object[]) => ({
  config: {
    seed_config: { source: { seed_type: 'local', path: 'strikes.csv' } },
    model_configs: [{ ...MODEL, inference_parameters: { max_parallel_requests: 8 } }],
    columns: [sampler('tag', 'uuid'), ...columns],
  },
});

async function workspace() {
  const server = await startModelServer(({ prompt, index }) => ({
    text: `Reply ${index}`,
    usage: { prompt_tokens: Math.ceil(prompt.length / 4), completion_tokens: prompt.startsWith('story') ? 200 : 20 },
  }));
  onTestFinished(server.close);
  const providers = [{ ...server.provider, models: PRICES }];
  const cwd = folderWith({
    'strikes.csv': [header, ...lines].join('\n'),
    'providers.json': providers,
    'job.json': jobOf(story, advice),
  });
  const cli = (line: string) =>
    runCli(line.replace(/^(create|estimate) \S+/, '$& --providers providers.json').split(' '), { cwd });
  return { server, cwd, cli, fanmill: new Fanmill({ providers }), at: (name: string) => join(cwd, name) };
}

test('each change calls only what it must, as the estimate said', async () => {
  const { server, at, fanmill } = await workspace();
  await fanmill.create(at('job.json'), { out: at('first') });
  async function change(name: string, job: object, options: object, expected: Record<string, number>) {
    writeFileSync(at('job.json'), JSON.stringify(job));
    server.requests.length = 0;
    const estimate = await fanmill.estimate(at('job.json'), { reuse_from: at('first'), ...options });
    expect(server.requests).toEqual([]);
    const { result } = await fanmill.create(at('job.json'), { reuse_from: at('first'), out: at(name), ...options });
    const calls = mapValues(expected, () => 0);
    for (const { prompt } of server.calls) calls[prompt.split(/\W/)[0]!]!++;
    expect(calls).toEqual(expected);
    expect(mapValues(estimate.columns, ({ to_run }) => to_run)).toMatchObject(expected);
    expect([estimate.requests, result.status]).toEqual([server.calls.length, 'succeeded']);
    return { estimated: estimate.cost_usd!, paid: result.usage.m?.cost_usd ?? 0 };
  }
  for (const buffer_size of [7, 1000]) {
    await change(`same-${buffer_size}`, jobOf(story, advice), { run_config: { buffer_size } }, { story: 0, advice: 0 });
    expect(server.requests).toEqual([]);
  }
  const edited = await change(
    'edited',
    jobOf(story, text('advice', 'advice, in short, on {{ story }}')),
    {},
    { story: 0, advice: ROWS },
  );
  expect(edited.estimated / edited.paid).toBeCloseTo(1, 1);
  await change(
    'wider',
    jobOf(story, advice, text('title', 'title of {{ story }}')),
    {},
    { story: 0, advice: 0, title: ROWS },
  );

  const added = lines.slice(0, 5).map((line) => `NEW ${line}`);
  const changed = lines.slice(10, 13).map((line) => `EDITED ${line}`);
  writeFileSync(at('next.csv'), [header, ...[...lines.slice(13), ...changed, ...added].reverse()].join('\n'));
  const next = await change('next', jobOf(story, advice), { seed: at('next.csv') }, { story: 8, advice: 8 });
  expect(next.estimated / next.paid).toBeCloseTo(1, 1);
  expect((await fanmill.diff(at('first'), at('next'))).rows).toEqual({
    added: 8,
    removed: 13,
    changed: 0,
    same: ROWS - 13,
  });
  expect(await (await fanmill.open(at('next'))).report()).toContain(
    `That saved about ${(2 * (ROWS - 13)).toLocaleString('en')} requests`,
  );
});

test('a refused resume offers the command that reuses, which a kill does not disturb', async () => {
  const { server, at, cwd, cli, fanmill } = await workspace();
  server.handler = () => {};
  await fanmill.create(at('job.json'), { out: at('first') });
  writeFileSync(at('job.json'), JSON.stringify(jobOf(story, text('advice', 'advice, in short, on {{ story }}'))));
  const refused = await cli('create job.json --buffer-size 16 --out first --resume');
  const offer = /cli\.js (create .*--reuse first --out first-2)\n/.exec(refused.stderr)![1]!;
  const calm = await fanmill.create(at('job.json'), { reuse_from: at('first'), out: at('calm') });

  server.requests.length = 0;
  const { child, ended } = await startCli(offer.split(' '), { cwd });
  onTestFinished(() => void child.kill('SIGKILL'));
  server.handler = ({ index }) => {
    if (index === ROWS / 2) child.kill('SIGKILL');
  };
  expect([refused.code, (await ended).signal]).toEqual([2, 'SIGKILL']);
  const fromKilled = await fanmill.estimate(at('job.json'), { reuse_from: at('first-2') });
  rmSync(at('first'), { recursive: true });
  const asked = server.calls.length;
  const resumed = await fanmill.resume(at('first-2'));

  expect(await resumed.rows()).toEqual(await calm.rows());
  expect(resumed.result.reuse?.columns).toEqual(calm.result.reuse?.columns);
  expect(server.calls.length).toBeLessThanOrEqual(ROWS + 8);
  expect(fromKilled.requests).toBe(server.calls.length - asked);
});
