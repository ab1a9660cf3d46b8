/** Reads one stage of an earlier run as past rows. */
import { getOwn, parseJson, type Row, systemClock } from '#base';
import {
  type Definition,
  inherit,
  isInterchangeable,
  MatchReader,
  type PastAnswer,
  type PastRow,
  PastRowMaker,
} from '#reuse';
import type { Store } from '#store';
import { Journal } from '../execute/journal.ts';
import { sequenceOf } from '../job/target.ts';
import { readCheckedLines } from '../records/checked.ts';
import { readImage } from '../records/media.ts';
import { fromRanges } from '../records/ranges.ts';
import { type EarlierStage, readManifest } from '../records/reuse.ts';
import type { StageState } from '../records/state.ts';
import type { WorkRow } from '../records/work-row.ts';
import { type HeldPage, HeldRows } from '../rounds/held.ts';
import { viewStage } from '../rounds/stage-view.ts';
import type { Sequence } from '../rows/sequence.ts';
import type { SourceRun } from './earlier.ts';
import { definitionsIn } from './recipes.ts';

export class PastStage {
  readonly stored: StageState;
  readonly definitions: Definition[];
  readonly held: HeldRows;
  /** The stage of the same name in the run that this one reused, if it did. */
  readonly before: EarlierStage | undefined;
  readonly #run: SourceRun;
  readonly #sequence: Sequence;
  readonly #maker: PastRowMaker;
  readonly #reusedAt: PastRows;
  readonly #unchanged: Set<string>;

  private constructor(run: SourceRun, index: number, held: HeldRows, before: EarlierStage | undefined) {
    const { store, job, state } = run;
    this.stored = state.stages[index] as StageState;
    this.definitions = definitionsIn(run, index);
    this.held = held;
    this.before = before;
    this.#run = run;
    this.#sequence = sequenceOf(store, { job, state, index });
    this.#maker = new PastRowMaker(this.definitions, (path) => readImage(store, path));
    this.#reusedAt = pastRowsIn(store, this.stored);
    const isUnchanged = (now: Definition): boolean => {
      const was = before?.definitions.find(({ name }) => name === now.name);
      return isInterchangeable(was, now, state.reuse?.refresh.includes(now.name) ?? false);
    };
    this.#unchanged = new Set(this.definitions.filter(isUnchanged).map(({ name }) => name));
  }

  static async open(run: SourceRun, index: number): Promise<PastStage> {
    const { store, job, state } = run;
    const view = viewStage(job, state, index);
    const manifest = state.reuse && (await readManifest(store, state.reuse));
    return new PastStage(run, index, await HeldRows.open(store, view), getOwn(manifest?.stages ?? {}, view.stage.name));
  }

  /** Above every draw that its rows have, or that those of the runs before it had. */
  get draws(): number {
    return Math.max(this.before?.draws ?? 0, this.held.rows + (this.stored.matches?.draw_offset ?? 0));
  }

  /** A page's rows as the stage began with them, and what became of each. */
  async read(number: number): Promise<{ given: WorkRow[]; past: PastRow[] }> {
    const page = await this.held.page(number);
    const [given, cells] = await Promise.all([this.#sequence.between(page.start, page.end), this.held.cells(page)]);
    const settled = new Set(fromRanges(page.marker.settled));
    const journal = settled.size < given.length ? await this.#journalOf(page) : null;
    const lost = new Set(page.marker.failures.map(({ seed_row_index }) => seed_row_index));
    const matched = await this.#reusedAt(given.map(({ position }) => position));
    const past: PastRow[] = [];
    for (const [at, { position, values }] of given.entries()) {
      const reused = matched[at] ?? null;
      const held: Row | undefined = cells.get(position);
      const row = this.#maker.make(drawAt(this.stored, this.before, position, reused), values, held ?? {});
      if (this.#maker.readsMedia) await this.#maker.addMedia(row, values);
      if (!held && journal?.knows(position)) row.answers = this.#answersOf(journal, position);
      if (!held && (lost.has(position) || journal?.failureOf(position))) row.lost = true;
      past.push(
        reused && !held && !settled.has(position) ? inherit(row, reused, this.definitions, this.#unchanged) : row,
      );
    }
    return { given, past };
  }

  /** It is only replayed, and so writes nothing. */
  async #journalOf({ round, batch, marker }: HeldPage): Promise<Journal> {
    const { store, state } = this.#run;
    const journal = new Journal(
      { store, round: round.id, batch, generation: state.generation },
      marker,
      'read-only',
      systemClock,
    );
    await journal.replay(0).finally(() => journal.close());
    return journal;
  }

  #answersOf(journal: Journal, position: number): PastAnswer[] {
    return journal.answersOf(position).map(({ column, key, value }) => {
      const aliases = this.definitions.find(({ name }) => name === column)?.aliases ?? [];
      return { column, key, value, aliases };
    });
  }
}

/** Gives the past row that each position was matched to, or null for a new row. */
export type PastRows = (positions: number[]) => Promise<(PastRow | null)[]>;

export function pastRowsIn(store: Store, { matches }: Pick<StageState, 'matches'> = {}): PastRows {
  const reader = matches && new MatchReader({ read: (key) => readCheckedLines(store, key) }, matches);
  return async (positions) => {
    const lines = await reader?.at(positions);
    return positions.map((_, at) => (lines?.[at] ? (parseJson(lines[at]) as unknown as PastRow) : null));
  };
}

/** A matched row keeps its draw, unless the random seed is another. A new row's lies above all that were used. */
export function drawAt(
  { matches }: Pick<StageState, 'matches'>,
  earlier: EarlierStage | undefined,
  position: number,
  past: PastRow | null,
): number {
  return past && earlier?.draws != null ? past.draw : position + (matches?.draw_offset ?? 0);
}
