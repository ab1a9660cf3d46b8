import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Fanmill } from '#fanmill';
import { folderWith, runCli } from '../support/cli.ts';
import { configOf, expression, records, Shelf, text } from './shelf.ts';

const jobOf = (seed: object[], columns: object[], more = {}) => ({
  seed_id_column: 'id',
  config: configOf(seed, columns),
  ...more,
});

test('tells why each cell changed, which rows were lost, and how categories moved', async () => {
  const shelf = new Shelf();
  const [mood, echo] = [text('mood', 'mood {{ note }}'), text('echo', 'echo {{ note }}')];
  const score = expression('score', "{{ 5 if mood == 'glad' else 1 }}", { dtype: 'int' });
  shelf.model = (prompt) => (prompt === 'echo on d' ? null : prompt.startsWith('mood') ? 'sad' : prompt);
  await shelf.run('A', jobOf(records('a', 'b', 'c', 'd', 'e', 'gone'), [mood, echo, score]));
  shelf.model = (prompt) =>
    prompt === 'echo on e'
      ? null
      : prompt === 'mood on a?'
        ? 'glad'
        : prompt.startsWith('mood')
          ? 'sad'
          : prompt.replace('on a', 'again');
  const seed = [...records('new', 'e', 'd', 'c', 'a'), { id: 'b', note: 'edited' }];
  await shelf.run('B', jobOf(seed, [{ ...mood, prompt: 'mood {{ note }}?' }, echo, score]));

  const { rows, columns, lost_only_in, shifts, stages, usage } = await shelf.diff('A', 'B');
  expect([rows, stages]).toEqual([{ added: 2, removed: 2, changed: 2, same: 1 }, []]);
  expect(columns).toMatchObject({
    id: { changed: 0 },
    note: { changed: 1, why: { inputs: 1 } },
    mood: {
      changed: 1,
      why: { definition: 1 },
      edited: ['prompt'],
      examples: [{ seed_record_id: 'a', a: 'sad', b: 'glad' }],
    },
    echo: { changed: 2, why: { definition: 0, inputs: 1, neither: 1 } },
    score: { changed: 1, why: { inputs: 1 } },
  });
  expect(lost_only_in).toMatchObject({
    a: { count: 1, examples: [{ seed_record_id: 'd' }] },
    b: { count: 1, examples: [{ seed_record_id: 'e' }] },
  });
  expect(shifts).toEqual([
    { path: 'mood', mean: null, counts: { glad: { a: 0, b: 1 }, sad: { a: 3, b: 2 } } },
    { path: 'score', mean: { a: 1, b: 7 / 3 }, counts: { 1: { a: 3, b: 2 }, 5: { a: 0, b: 1 } } },
  ]);
  expect([usage.a.requests, usage.b.requests]).toEqual([11, 11]);
});

test('counts a rejected row as lost, and a column that one run lacks as changed', async () => {
  const shelf = new Shelf();
  const retry_until = { predicate_column: 'ok', max_attempts: 2, on_exhausted: 'return_partial' };
  const gated = (passes: string, ...more: object[]) =>
    jobOf(records('a', 'b'), [expression('ok', `{{ id in '${passes}' }}`, { dtype: 'bool' }), ...more], {
      retry_until,
    });
  await shelf.run('A', gated('ab'));
  await shelf.run('B', gated('a', expression('more', '{{ id }}')));
  expect(await shelf.diff('A', 'B')).toMatchObject({
    rows: { added: 0, removed: 1, changed: 1, same: 0 },
    columns: { more: { changed: 1, only_in: 'b' } },
    lost_only_in: { a: { count: 0 }, b: { count: 1 } },
  });
});

test('writes every changed cell, and shows some side by side, as text', async () => {
  const cwd = folderWith();
  const fanmill = new Fanmill();
  const seed = records('a', 'b', 'c', 'd');
  for (const [out, expr] of [
    ['A', '{{ id }}'],
    ['B', '=\u001b{{ id }}'],
  ] as const) {
    await fanmill.create(jobOf(seed, [expression('label', expr)]), { out: join(cwd, out) });
  }
  const { code, stdout } = await runCli(['diff', 'A', 'B', '--out', 'changes.csv'], { cwd });
  expect([code, stdout]).toEqual([
    0,
    expect.stringMatching(/4 changed, 0 same.*through its definition \(expr\).* a +→ =\\u001ba/s),
  ]);
  const written = readFileSync(join(cwd, 'changes.csv'), 'utf8').trimEnd().split('\n');
  expect([written.length, written[1]]).toEqual([5, "main,a,0,label,definition,a,'=\u001ba"]);
  await expect(fanmill.diff(join(cwd, 'A'), join(cwd, 'B'), { out: join(cwd, 'A/failures.jsonl') })).rejects.toThrow(
    /own files/,
  );
});
