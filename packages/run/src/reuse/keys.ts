/** The keys by which a stage's rows are found in another run. */
import { mapOrdered, once, range } from '#base';
import { chooseMatching, type Matching, numberRepeats, recordKey, type RowKey, type SeedShape } from '#reuse';
import { orderOf } from '../job/target.ts';
import type { RunView } from '../ledger/run-view.ts';
import type { StageInput, StageState } from '../records/state.ts';
import type { WorkRow } from '../records/work-row.ts';
import { inputRows, type Order } from '../rows/order.ts';
import { chunkCount, decodeCells, decodeHead, readChunk } from '../rows/snapshot.ts';
import type { SourceRun } from './earlier.ts';

export function matchingBetween(before: RunView, now: RunView): Matching | null {
  const shapeOf = ({ job, state }: RunView): SeedShape => ({
    columns: state.stages[0]?.input?.fields.map(({ name }) => name) ?? null,
    idColumn: job.seed_id_column,
  });
  return chooseMatching(shapeOf(before), shapeOf(now));
}

/**
 * A first stage's row has its record's key. A later stage's has that of the row that it came from, whatever has become
 * of its cells since. That takes a table of eight bytes for each row of the stages before.
 */
export function keysOf(run: SourceRun, index: number, matching: Matching): (rows: WorkRow[]) => Promise<RowKey[]> {
  if (index === 0) return async (rows) => rows.map(({ position, values }) => recordKey(matching, position, values));
  const lookUp = once(() => keyByPosition(run, index, matching));
  return async (rows) => {
    const keyAt = await lookUp();
    return rows.map(({ position }) => keyAt(position));
  };
}

async function keyByPosition(run: SourceRun, index: number, matching: Matching): Promise<(position: number) => RowKey> {
  const { input } = run.state.stages[index] as StageState;
  if (!input) return (position) => recordKey(matching, position, {});
  const above = index === 0 ? null : await distinctKeys(run, index - 1, matching);
  const keys = await mapInput(run, input, (line) =>
    above ? (above[decodeHead(line).from] as RowKey) : recordKey(matching, 0, decodeCells(line, input.fields)),
  );
  const order: Order = orderOf(run.job, index, keys.length, run.state.random_seed);
  return (position) => keys[order.rowAt(position)] as RowKey;
}

async function distinctKeys(run: SourceRun, index: number, matching: Matching): Promise<Float64Array> {
  const { name, target, rounds } = run.state.stages[index] as StageState;
  const keyAt = await keyByPosition(run, index, matching);
  const length = Math.max(target, ...rounds.map(({ start, size }) => start + size));
  const keys = new Float64Array(length).map((_, position) => keyAt(position));
  numberRepeats(keys, name);
  return keys;
}

async function mapInput(
  { store }: SourceRun,
  input: StageInput,
  keyOf: (line: string) => RowKey,
): Promise<Float64Array> {
  const keys = new Float64Array(inputRows(input));
  let row = 0;
  for (const segment of input.segments) {
    for await (const lines of mapOrdered(range(0, chunkCount(segment)), 4, (at) => readChunk(store, segment, at))) {
      for (const line of lines) keys[row++] = keyOf(line);
    }
  }
  return keys;
}
