/** What a stage still holds of each row that it began, for a later run to reuse or compare. */
import type { Row } from '#base';
import type { Store } from '#store';
import { type Marker, NO_MARKER, type Part, readMarker } from '../records/marker.ts';
import { readPart } from '../records/parts.ts';
import { fromRanges } from '../records/ranges.ts';
import { batchCount, batchSize, type Round } from '../records/state.ts';
import { readIndex } from '../records/tally.ts';
import { readWorkRows, type WorkRow } from '../records/work-row.ts';
import { holdsCells } from './altered.ts';
import { attemptsOf } from './judged.ts';
import type { StageView } from './kind.ts';
import { tableRound } from './output.ts';
import { kindOf } from './stage-view.ts';

/** One batch of the rows' first round. */
export interface HeldPage {
  round: Round;
  batch: number;
  marker: Marker;
  start: number;
  end: number;
}

/** Parts that are read for one page often hold rows of the next too. */
const PARTS_KEPT = 16;

export class HeldRows {
  readonly #store: Store;
  readonly #view: StageView;
  readonly #pages: (Omit<HeldPage, 'marker'> & { generation: number })[] = [];
  /** The parts of later attempts, oldest first. */
  readonly #retried: Part[] = [];
  readonly #merged: { batch: number; generation: number; span: Part['span'] }[] = [];
  readonly #read = new Map<string, Promise<Map<number, Row>>>();

  private constructor(store: Store, view: StageView) {
    this.#store = store;
    this.#view = view;
  }

  static async open(store: Store, view: StageView): Promise<HeldRows> {
    const held = new HeldRows(store, view);
    for (const round of view.stored.rounds) await held.#add(round);
    return held;
  }

  get pages(): number {
    return this.#pages.length;
  }

  get rows(): number {
    return this.#pages.at(-1)?.end ?? 0;
  }

  /** Whether its cells are held only as a plugin processor left them. */
  get isProcessed(): boolean {
    const { stage, policy } = this.#view;
    return !policy.gate && stage.config.processors.some(({ processor_type }) => processor_type === 'custom');
  }

  /** Whether its finished rows hold this column. An attempt's rows hold every one, and a table lacks those dropped. */
  keeps(column: string): boolean {
    const { stored } = this.#view;
    const tables = stored.tables.filter(holdsCells);
    return attemptsOf(stored).length > 0 || tables.some(({ fields }) => fields.some(({ name }) => name === column));
  }

  async page(page: number): Promise<HeldPage> {
    const { generation, ...place } = this.#pages[page] as Omit<HeldPage, 'marker'> & { generation: number };
    const marker = generation > 0 ? await readMarker(this.#store, place.round.id, place.batch, generation) : NO_MARKER;
    return { ...place, marker };
  }

  /** By position, the cells as their columns made them: under a gate, those of the latest attempt that filled them all. */
  async cells(page: HeldPage): Promise<Map<number, Row>> {
    const { round, marker } = page;
    if (round.kind === 'rows') return this.#unaltered(await this.#inTables(marker), marker);
    const parts = [...marker.parts.filter((part) => part !== null), ...this.#retried.filter(overlapping(page))];
    const read = async (part: Part) => judgedCells(await readWorkRows(this.#store, part));
    const sources = parts.map((part) => this.#once(part.key, () => read(part)));
    return this.#gather(page, sources);
  }

  /** By position, the rows of the stage's own table, with the columns that it dropped. */
  async produced(page: HeldPage): Promise<Map<number, Row>> {
    if (page.round.kind === 'rows') return this.#inTables(page.marker);
    const id = tableRound(this.#view.stored)?.id ?? '';
    const batches = this.#merged
      .filter(overlapping(page))
      .map(({ batch, generation }) =>
        this.#once(`${id} ${batch}`, async () => this.#inTables(await readMarker(this.#store, id, batch, generation))),
      );
    return this.#gather(page, batches);
  }

  async #add(round: Round): Promise<void> {
    if (!['rows', 'attempt', 'merge'].includes(round.kind)) return;
    const index = await readIndex(this.#store, round);
    if (round.kind === 'merge') {
      for (const { batch, generation, parts } of index) {
        if (parts[0]) this.#merged.push({ batch, generation, span: parts[0].span });
      }
    } else if (kindOf(this.#view, round).filling?.readsInput(round)) {
      const generations = new Map(index.map(({ batch, generation }) => [batch, generation]));
      for (let batch = 0; batch < batchCount(round); batch++) {
        const start = round.start + batch * round.batch_size;
        const generation = generations.get(batch) ?? 0;
        this.#pages.push({ round, batch, generation, start, end: start + batchSize(round, batch) });
      }
    } else {
      for (const part of index.flatMap(({ parts }) => parts)) if (part) this.#retried.push(part);
    }
  }

  async #inTables({ parts }: Marker): Promise<Map<number, Row>> {
    const rows = new Map<number, Row>();
    for (const [index, table] of this.#view.stored.tables.entries()) {
      const part = parts[index];
      if (!part || !holdsCells(table)) continue;
      const read = await readPart(this.#store, part.key, part, table.fields);
      fromRanges(part.positions).forEach((position, at) => {
        const known = rows.get(position);
        rows.set(position, known ? { ...read[at], ...known } : (read[at] as Row));
      });
    }
    return rows;
  }

  /** Where it was not recorded what a plugin processor changed, it may have changed anything. */
  #unaltered(rows: Map<number, Row>, { altered }: Marker): Map<number, Row> {
    if (!this.isProcessed) return rows;
    if (!altered) return new Map();
    for (const [column, positions] of Object.entries(altered)) {
      for (const position of fromRanges(positions)) delete rows.get(position)?.[column];
    }
    return rows;
  }

  /** A later source replaces an earlier one. */
  async #gather({ start, end }: HeldPage, sources: Promise<Map<number, Row>>[]): Promise<Map<number, Row>> {
    const rows = (await Promise.all(sources)).flatMap((source) => [...source]);
    return new Map(rows.filter(([position]) => position >= start && position < end));
  }

  #once(key: string, read: () => Promise<Map<number, Row>>): Promise<Map<number, Row>> {
    const rows = this.#read.get(key) ?? read();
    this.#read.delete(key);
    this.#read.set(key, rows);
    if (this.#read.size > PARTS_KEPT) this.#read.delete(this.#read.keys().next().value as string);
    return rows;
  }
}

function overlapping({ start, end }: HeldPage): (part: Pick<Part, 'span'>) => boolean {
  return ({ span: [first, last] }) => first < end && last >= start;
}

function judgedCells(rows: WorkRow[]): Map<number, Row> {
  return new Map(rows.filter(({ verdict }) => verdict).map(({ position, values }) => [position, values]));
}
