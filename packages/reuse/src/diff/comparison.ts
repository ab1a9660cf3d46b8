import { getOwn, type Row, toPlain, type Value } from '#base';
import type { ChangeCause, ChangedCell, RowName, StageDiff } from '#schema';
import { changedParts, type Definition } from '../cells/definition.ts';
import { isSame } from '../cells/marks.ts';
import { Shifts } from './shifts.ts';

const EXAMPLES = 3;
const LOST_EXAMPLES = 10;

/** One requested row of a stage. */
export interface ComparedRow {
  position: number;
  id: Value;
  /** Whether it is in the stage's tables. If not, `values` holds its seed row alone. */
  isProduced: boolean;
  /** It failed or was rejected, and was not merely filtered or left undone. */
  isLost: boolean;
  values: Row;
  media?: Record<string, string>;
}

export interface ComparedStage {
  /** The columns of its tables, dropped ones included. */
  columns: string[];
  definitions: Definition[];
}

interface ComparedColumn {
  result: StageDiff['columns'][string];
  /** Undefined for a column of the seed, or one that a processor adds. */
  maker: Definition | undefined;
}

/** Adds up how the rows of one stage differ between two runs, in flat memory. */
export class Comparison {
  readonly #rows = { added: 0, removed: 0, changed: 0, same: 0 };
  readonly #lost: StageDiff['lost_only_in'] = { a: { count: 0, examples: [] }, b: { count: 0, examples: [] } };
  readonly #columns = new Map<string, ComparedColumn>();
  readonly #shifts = new Shifts();

  constructor(a: ComparedStage, b: ComparedStage) {
    for (const name of new Set([...b.columns, ...a.columns])) {
      const [before, now] = [a, b].map(({ definitions }) => definitions.find(({ outputs }) => outputs.includes(name)));
      const only_in = a.columns.includes(name) ? (b.columns.includes(name) ? null : 'a') : 'b';
      const edited = only_in ? [] : editsBetween(before, now);
      const why = { definition: 0, inputs: 0, neither: 0 };
      this.#columns.set(name, { result: { changed: 0, why, edited, only_in, examples: [] }, maker: now ?? before });
    }
  }

  /** Takes a row of either run with its match, if it has one. Returns its changed cells. */
  add(a: ComparedRow | null, b: ComparedRow | null): (ChangedCell & { column: string })[] {
    if (a?.isProduced && b?.isProduced) return this.#compare(a, b);
    if (a?.isProduced) this.#rows.removed++;
    if (b?.isProduced) this.#rows.added++;
    const [side, lost] = a?.isProduced ? (['b', b] as const) : (['a', b?.isProduced ? a : null] as const);
    if (lost?.isLost && this.#lost[side].count++ < LOST_EXAMPLES) this.#lost[side].examples.push(nameOf(lost));
    return [];
  }

  result(name: string): StageDiff {
    const columns = Object.fromEntries([...this.#columns].map(([column, { result }]) => [column, result]));
    return { name, rows: this.#rows, columns, lost_only_in: this.#lost, shifts: this.#shifts.list() };
  }

  #compare(a: ComparedRow, b: ComparedRow): (ChangedCell & { column: string })[] {
    const changed: (ChangedCell & { column: string })[] = [];
    for (const [column, compared] of this.#columns) {
      const { result } = compared;
      const was = result.only_in === 'b' ? null : (getOwn(a.values, column) ?? null);
      const is = result.only_in === 'a' ? null : (getOwn(b.values, column) ?? null);
      if (!result.only_in) this.#shifts.add(column, was, is);
      if (isSame(was, is)) continue;
      const cell = { ...nameOf(b), a: toPlain(was), b: toPlain(is), cause: causeOf(compared, a, b) };
      if (result.changed++ < EXAMPLES) result.examples.push(cell);
      result.why[cell.cause]++;
      changed.push({ column, ...cell });
    }
    this.#rows[changed.length > 0 ? 'changed' : 'same']++;
    return changed;
  }
}

function editsBetween(before: Definition | undefined, now: Definition | undefined): string[] {
  if (!before || !now) return before === now ? [] : ['column_type'];
  return [...changedParts(before, now), ...(before.gate?.mark === now.gate?.mark ? [] : ['skip'])];
}

function nameOf({ id, position }: ComparedRow): RowName {
  return { seed_record_id: toPlain(id), seed_row_index: position };
}

function causeOf({ result, maker }: ComparedColumn, a: ComparedRow, b: ComparedRow): ChangeCause {
  if (result.only_in || result.edited.length > 0) return 'definition';
  if (!maker) return 'inputs';
  const reads = [...maker.reads, ...(maker.gate?.reads ?? [])];
  const differs =
    reads.some((name) => !isSame(getOwn(a.values, name), getOwn(b.values, name))) ||
    maker.media.some((name) => getOwn(a.media ?? {}, name) !== getOwn(b.media ?? {}, name));
  return differs ? 'inputs' : 'neither';
}
