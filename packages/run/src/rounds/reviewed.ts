/** Makes reviewed rows a stage's input, and finds each one's record again by the job's id column. */
import { collect, getOwn, type Row, stringifyJson, type Value } from '#base';
import type { OverrideCounts } from '#schema';
import type { Store } from '#store';
import type { Planner } from '../context/context.ts';
import type { StageInput, StageState } from '../records/state.ts';
import { inputRows } from '../rows/order.ts';
import { decodeCells, encodeLine, type LineHead, type LinePage, readChunks, takenRows } from '../rows/snapshot.ts';
import type { StageView } from './kind.ts';
import { outputOf, rowsIn, traceOutput, writeNextInput } from './output.ts';
import { viewStage } from './stage-view.ts';

/** The `from` of a row that the reviewer added. */
export const FROM_NOWHERE = -1;

type Run = Pick<StageView, 'job' | 'state'>;

/** The origins of a stage's output, by id. */
type Records = Map<string, LineHead[]>;

/** A spreadsheet may turn a numeric id into text, or the reverse, so ids are compared as text. */
function keyOf(id: Value): string {
  return typeof id === 'string' ? id : stringifyJson(id).replace(/\.0$/, '');
}

/** One walk through the reviewed rows. The nth row of an id matches the nth, and any further one is an added row. */
class Matcher {
  added = 0;
  readonly #records: Records;
  readonly #seen = new Map<string, number>();

  constructor(records: Records) {
    this.#records = records;
  }

  headOf(id: Value): LineHead {
    const key = keyOf(id);
    const heads = (id !== null && this.#records.get(key)) || [];
    const nth = this.#seen.get(key) ?? 0;
    this.#seen.set(key, nth + 1);
    if (nth >= heads.length) this.added++;
    return heads[nth] ?? heads.at(-1) ?? { from: FROM_NOWHERE, source_row_index: null, seed_record_id: id };
  }
}

/** `view` is the stage whose output was reviewed. An estimate, which has stored no output, gives its `heads`. */
export async function takeReviewed(
  planner: Planner,
  view: StageView,
  reviewed: StageInput,
  heads: AsyncIterable<LineHead> = outputHeads(planner.store, view),
): Promise<{ input: StageInput; override: OverrideCounts }> {
  const { fields } = reviewed;
  const idColumn = fields.find(({ name }) => name === view.job.seed_id_column)?.name;
  const records: Records = idColumn === undefined ? new Map() : await recordsOf(heads);
  const idOf = (row: Row): Value => (idColumn === undefined ? null : (getOwn(row, idColumn) ?? null));
  // The matcher has to see the chunks before `from` too, to count each id's rows.
  async function* pages(matcher: Matcher, from: number): AsyncGenerator<LinePage<number>> {
    let chunk = 0;
    for await (const lines of readChunks(planner.store, reviewed.segments, 1)) {
      const rows = lines.map((line) => decodeCells(line, fields));
      const matched = rows.map((row) => ({ row, head: matcher.headOf(idOf(row)) }));
      if (chunk >= from) yield { cursor: chunk, lines: matched.map(({ row, head }) => encodeLine(head, row, fields)) };
      chunk++;
    }
  }
  const segment = await writeNextInput(planner, view, (from = 0) => pages(new Matcher(records), from));
  const input = { ...reviewed, segments: [segment] };
  const rows = { rows_in: rowsIn(outputOf(view)), rows_out: inputRows(reviewed) };
  if (idColumn === undefined) return { input, override: { ...rows, removed: null, added: null } };
  const counter = new Matcher(records);
  await collect(pages(counter, Infinity));
  return { input, override: { ...rows, removed: rows.rows_in - rows.rows_out + counter.added, added: counter.added } };
}

/** The rows of the stage before that a stage's override left out, if they can be told. */
export async function* removedByReview(store: Store, { job, state }: Run, index: number): AsyncGenerator<LineHead> {
  const { override, input } = state.stages[index] as StageState;
  if (!override?.removed || !input) return;
  const isTaken = await takenRows(store, input);
  for await (const head of outputHeads(store, viewStage(job, state, index - 1))) if (!isTaken(head.from)) yield head;
}

async function recordsOf(heads: AsyncIterable<LineHead>): Promise<Records> {
  const records: Records = new Map();
  for await (const head of heads) {
    const key = keyOf(head.seed_record_id);
    if (!records.get(key)?.push(head)) records.set(key, [head]);
  }
  return records;
}

async function* outputHeads(store: Store, view: StageView): AsyncGenerator<LineHead> {
  for await (const { rows } of traceOutput(store, view)) for (const { origin } of rows) yield origin;
}
