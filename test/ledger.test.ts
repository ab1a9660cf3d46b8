import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Row } from '#fanmill';
import { openRun } from '#run';
import { StoreError } from '#schema';
import { jobOf, REJECTED, textColumn, VirtualRun } from './support/virtual-run.ts';

const ROWS = 14;
const someRows = fc.uniqueArray(fc.nat(2 * ROWS), { maxLength: 3 });
const nodeArbitrary = fc.record({
  kind: fc.constantFrom('model', 'model', 'expression', 'cell', 'batch'),
  /** A bit for each earlier column that it reads. */
  inputs: fc.nat(31),
  failsOn: someRows,
  skipsOn: someRows,
  /** Rows whose first calls meet a passing fault; the longer spells need a salvage round. */
  stumblesOn: someRows,
  stumbles: fc.integer({ min: 1, max: 7 }),
  drop: fc.boolean(),
});
type Node = typeof nodeArbitrary extends fc.Arbitrary<infer T> ? T : never;

const caseArbitrary = fc.record({
  nodes: fc.array(nodeArbitrary, { minLength: 1, maxLength: 6 }),
  rows: fc.integer({ min: 1, max: ROWS }),
  shuffle: fc.boolean(),
  parallel: fc.integer({ min: 1, max: 8 }),
  batchSizes: fc.tuple(fc.integer({ min: 1, max: ROWS + 1 }), fc.integer({ min: 1, max: ROWS + 1 })),
});

const inputsOf = ({ inputs }: Node, at: number) => [...Array(at).keys()].filter((input) => inputs & (1 << input));

function columnOf(node: Node, at: number) {
  const name = `c${at}`;
  const read = inputsOf(node, at).map((input) => `{{ c${input} | string | length }}`);
  const common = { name, drop: node.drop, skip: { when: `{{ n in ${JSON.stringify(node.skipsOn)} }}` } };
  if (node.kind === 'model') return { ...textColumn(name, `${name} #{{ n }} ${read.join(' ')}`), ...common };
  if (node.kind !== 'expression') return { ...common, column_type: 'custom', generator_function: name };
  const expr = `{{ "x" if n in ${JSON.stringify(node.failsOn)} else 1 }}${read.join('')}`;
  return { ...common, column_type: 'expression', dtype: 'int', expr };
}

function runOf(nodes: Node[]) {
  const run = new VirtualRun(({ prompt, row, repeat }) => {
    if (row === null) return undefined;
    const node = nodes[Number(prompt[1])];
    const delayMs = 10 + ((row * 37 + prompt.length * 11) % 90);
    if (node.stumblesOn.includes(row) && repeat < node.stumbles) {
      return { delayMs, fault: { kind: row % 2 ? 'unavailable' : 'throttled', detail: 'injected' } };
    }
    return { delayMs, fault: node.failsOn.includes(row) ? REJECTED : undefined };
  });
  const plugins = nodes.map((node, at) => {
    // Text where a number is due loses that row alone, in a whole-batch column too.
    const cell = ({ n }: Row) => (node.failsOn.includes(n as number) ? 'text' : n);
    const work = node.kind === 'batch' ? { batch: (rows: Row[]) => rows.map(cell) } : { cell };
    return [`c${at}`, { type: 'int', required_columns: inputsOf(node, at).map((input) => `c${input}`), ...work }];
  });
  run.plugins = { columns: Object.fromEntries(plugins) };
  return run;
}

/** The columns that may be named for this row: those that fail on it and can be reached. */
function rootsOf(nodes: Node[], n: number) {
  const states: string[] = [];
  for (const [at, node] of nodes.entries()) {
    const inputs = inputsOf(node, at).map((input) => states[input]);
    if (inputs.includes('root') || inputs.includes('unreached')) states.push('unreached');
    else if (inputs.includes('skipped') || node.skipsOn.includes(n)) states.push('skipped');
    else states.push(node.failsOn.includes(n) ? 'root' : 'done');
  }
  return states.flatMap((state, at) => (state === 'root' ? [`c${at}`] : []));
}

test('over any graph, faults and batch size, every row is produced or failed at its root, and in the same way', async () => {
  const property = fc.asyncProperty(caseArbitrary, async ({ nodes, rows, shuffle, parallel, batchSizes }) => {
    const tag = { name: 'tag', column_type: 'sampler', sampler_type: 'uuid', params: {} };
    const shape = { rows, parallel, columns: [tag, ...nodes.map(columnOf)] };
    const sampling = { sampling_strategy: shuffle ? 'shuffle' : 'ordered' };
    const doomed = [...Array(rows).keys()].filter((n) => rootsOf(nodes, n).length > 0);
    const outputs = [];
    for (const [at, driver] of (['local', 'spread'] as const).entries()) {
      const run = runOf(nodes);
      const { counts, status } = await run[driver](
        jobOf({ ...shape, sampling, run_config: { buffer_size: batchSizes[at] } }),
      );
      const [produced, failures] = [await run.rows(), await run.failures()];
      const failed = doomed.length;
      expect(counts).toEqual({
        requested: rows,
        produced: rows - failed,
        failed,
        rejected: 0,
        filtered: 0,
        cancelled: 0,
      });
      expect(status).toBe(failed === 0 ? 'succeeded' : failed < rows ? 'partial' : 'failed');
      const ids = [...produced.map(({ id }) => id), ...failures.map(({ seed_record_id }) => seed_record_id)];
      expect([ids.length, new Set(ids)]).toEqual([rows, new Set(Array.from({ length: rows }, (_, n) => `r${n}`))]);
      for (const { source_row_index, column } of failures) expect(rootsOf(nodes, source_row_index!)).toContain(column);
      outputs.push([produced, failures.map(({ seed_row_index, seed_record_id }) => [seed_row_index, seed_record_id])]);
    }
    expect(outputs[1]).toEqual(outputs[0]);
  });
  await fc.assert(property, { seed: 2, numRuns: 80 });
});

test('a row that had failed before its batch was lost keeps its own cause', async () => {
  const run = new VirtualRun(({ row }) => row === 1 && { fault: REJECTED });
  const job = jobOf({ rows: 3 });
  const put = run.store.put.bind(run.store);
  run.store.put = (key, ...rest) =>
    key.endsWith('.part') ? Promise.reject(new StoreError('Full.')) : put(key, ...rest);
  run.losesBatches = true;
  await run.spread(job);
  const causes = async () => (await run.failures()).map(({ column, failure_kind }) => [column, failure_kind]);
  expect(await causes()).toEqual([
    [null, 'batch_lost'],
    ['text', 'provider_rejected'],
    [null, 'batch_lost'],
  ]);
  expect(JSON.stringify(await (await openRun(run.store)).explain({ id: 'r1' }))).toContain('text #1');

  run.store.put = put;
  await run.spread(job, { retryFailed: true });
  expect(await causes()).toEqual([['text', 'provider_rejected']]);
  expect(run.calls.map(({ row }) => row)).toEqual([0, 1, 2, 1]);
});
