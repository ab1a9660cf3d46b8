/** The keys by which a stage's rows are found in another run. */
import { once } from '#base';
import {
  chooseMatching,
  contentKey,
  type Matching,
  numberRepeats,
  recordKey,
  type RowKey,
  type SeedShape,
} from '#reuse';
import { placeColumns, stagesOf } from '#schema';
import { orderOf } from '../job/target.ts';
import type { RunView } from '../ledger/run-view.ts';
import type { StageInput, StageState } from '../records/state.ts';
import type { Origin, WorkRow } from '../records/work-row.ts';
import { inputRows } from '../rows/order.ts';
import { decodeCells, decodeHead, readChunks } from '../rows/snapshot.ts';
import type { SourceRun } from './earlier.ts';

type KeyOf = (row: Origin & Pick<WorkRow, 'values'>) => RowKey;

export function matchingBetween(before: RunView, now: RunView): Matching | null {
  const shapeOf = ({ job, state }: RunView): SeedShape => ({
    columns: state.stages[0]?.input?.fields.map(({ name }) => name) ?? null,
    idColumn: job.seed_id_column,
  });
  return chooseMatching(shapeOf(before), shapeOf(now));
}

/**
 * A first stage's row has its record's key. A later stage's has that of the row that it came from, whatever has become
 * of its cells since, which takes a table of eight bytes a row. A reshaped row goes by its record and its content.
 */
export function keysOf(run: SourceRun, index: number, matching: Matching): (rows: WorkRow[]) => Promise<RowKey[]> {
  const lineage = new Lineage(run, matching);
  const open = once(async (): Promise<(row: WorkRow) => RowKey> => {
    if (run.state.stages[index]?.reshape) return lineage.reshapedKey(index);
    if (index === 0) return ({ position, values }) => recordKey(matching, position, values);
    const keyAt = await lineage.keyByPosition(index);
    return ({ position }) => keyAt(position);
  });
  return async (rows) => rows.map(await open());
}

class Lineage {
  readonly #run: SourceRun;
  readonly #matching: Matching;

  constructor(run: SourceRun, matching: Matching) {
    this.#run = run;
    this.#matching = matching;
  }

  async keyByPosition(index: number): Promise<(position: number) => RowKey> {
    const { job, state } = this.#run;
    const { input, reshape } = state.stages[index] as StageState;
    if (!input) return (position) => recordKey(this.#matching, position, {});
    if (reshape) {
      const keyOf = await this.reshapedKey(index);
      const { rows } = reshape;
      const keys = await this.#map(rows, (line) =>
        keyOf({ ...decodeHead(line), values: decodeCells(line, rows.fields) }),
      );
      return (position) => keys[position] as RowKey;
    }
    const keys = await this.#inputKeys(index);
    const order = orderOf(job, index, keys.length, state.random_seed);
    return (position) => keys[order.rowAt(position)] as RowKey;
  }

  async reshapedKey(index: number): Promise<KeyOf> {
    const { state } = this.#run;
    // Without a seed, a record is a row of the input that was first reshaped.
    const first = state.stages[0]?.input ? 0 : state.stages.findIndex(({ reshape }) => reshape);
    const records = await this.#inputKeys(first);
    const columns = tellingColumns(this.#run, index);
    return ({ source_row_index, ancestor, group_key = {}, values }) => {
      const record = records[source_row_index ?? ancestor ?? -1] ?? contentKey(null, group_key, Object.keys(group_key));
      return columns.length === 0 ? record : contentKey(record, values, columns);
    };
  }

  /** By row of the stage's input. */
  async #inputKeys(index: number): Promise<Float64Array> {
    const input = this.#run.state.stages[index]?.input as StageInput;
    if (index === 0) return this.#map(input, (line) => recordKey(this.#matching, 0, decodeCells(line, input.fields)));
    const { name, target, rounds } = this.#run.state.stages[index - 1] as StageState;
    const keyAt = await this.keyByPosition(index - 1);
    const length = Math.max(target, ...rounds.map(({ start, size }) => start + size));
    const above = new Float64Array(length).map((_, position) => keyAt(position));
    numberRepeats(above, name);
    // A row that a review added came of no row above, and goes by its content.
    const names = input.fields.map((field) => field.name);
    const keyOf = (line: string): RowKey =>
      above[decodeHead(line).from] ?? contentKey(null, decodeCells(line, input.fields), names);
    return this.#map(input, keyOf);
  }

  async #map(table: StageInput, keyOf: (line: string) => RowKey): Promise<Float64Array> {
    const keys = new Float64Array(inputRows(table));
    let row = 0;
    for await (const lines of readChunks(this.#run.store, table.segments, 4)) {
      for (const line of lines) keys[row++] = keyOf(line);
    }
    return keys;
  }
}

/**
 * The columns that tell a reshaped row from the others of its record: its item, its passage or its group's key. Where
 * one of those has been dropped, all that it has, but for those that shift when the record is edited.
 */
function tellingColumns({ job, state }: RunView, index: number): string[] {
  const stages = stagesOf(job).slice(0, index + 1);
  const present = state.outline[index]?.seed_columns ?? [];
  let telling: string[] = [];
  for (const step of stages.flatMap(({ reshape }) => reshape ?? [])) {
    if (step.type === 'group') telling = step.by;
    else if (step.type === 'explode' || step.type === 'chunk') telling = [...telling, step.as];
  }
  if (telling.every((name) => present.includes(name))) return telling;
  const shifting = placeColumns(stages);
  return present.filter((name) => !shifting.includes(name)).sort();
}
