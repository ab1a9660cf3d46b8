import { getOwn, onAbort, type Row, setOwn } from '#base';
import { CellError, Deferred, Interrupted } from '#schema';
import { inputsOf, producersOf } from './graph.ts';
import type { CellFiller, GroupFiller, Filler } from './filler.ts';
import type { Window } from './window.ts';

const SALVAGE_ROUNDS = 2;

/** How a row ended. A failure can't be written without its column and cause. */
export type RowEnd = { state: 'done' } | { state: 'failed'; column: string; error: CellError } | { state: 'cancelled' };

/** `unsettled` is a cell that was given up. */
export type CellEnd = 'done' | 'skipped' | 'unsettled' | CellError;

export interface ScheduleOptions<Cell> {
  /** An acyclic graph. */
  fillers: readonly Filler<Cell>[];
  /** Filled in place. */
  rows: readonly Row[];
  window: Window;
  /** Gives up on the cells in flight. Their rows are cancelled. */
  abort: AbortSignal;
  /** A row that may not begin is cancelled. */
  mayBegin: (row: number) => boolean;
  beginCell: (row: number, filler: number, isSalvage: boolean) => Cell;
  /** Once for each `beginCell`, also when the row has ended meanwhile; after `abort`, no more. */
  endCell: (cell: Cell, end: CellEnd, isPutOff?: boolean) => void;
  /** Exactly once for each row. */
  endRow: (row: number, end: RowEnd) => void;
  /** A filler threw something that is not its row's fault. That row is cancelled; the others are the caller's to stop. */
  onFault: (error: unknown) => void;
}

/** Fills rows cell by cell, each as soon as its own row's inputs are there. Resolves when nothing is in flight. */
export function runRows<Cell>(options: ScheduleOptions<Cell>): Promise<void> {
  return new Promise((resolve) => new Schedule(options, resolve).start());
}

const DONE: RowEnd = { state: 'done' };
const CANCELLED: RowEnd = { state: 'cancelled' };

interface Member<Cell> {
  row: number;
  cell: Cell;
}

/** The rows that have reached a group filler, and how many living rows still might. */
interface Gathering<Cell> {
  filler: number;
  size: number;
  members: Member<Cell>[];
  expected: number;
}

class Schedule<Cell> {
  readonly #options: ScheduleOptions<Cell>;
  readonly #resolve: () => void;
  readonly #width: number;
  readonly #roots: number[];
  readonly #dependents: number[][];
  readonly #skipSources: number[][];
  readonly #gatherings = new Map<number, Gathering<Cell>>();
  /** By row and filler: the inputs still missing, or -1 once the cell has begun. */
  readonly #missing: Int16Array;
  readonly #skipped: Uint8Array;
  /** By row: the cells still to fill, or 0 once the row has ended. */
  readonly #unfilled: Uint16Array;
  readonly #salvaged = new Map<number, number>();
  #putOff: { rows: number[]; filler: number }[] = [];
  #admitted = 0;
  #inFlight = 0;
  #closed = false;
  #stopListening = (): void => {};

  constructor(options: ScheduleOptions<Cell>, resolve: () => void) {
    const { fillers, rows } = options;
    const producers = producersOf(fillers, inputsOf);
    this.#options = options;
    this.#resolve = resolve;
    this.#width = fillers.length;
    this.#roots = [...fillers.keys()].filter((filler) => producers[filler]?.length === 0);
    this.#dependents = fillers.map(() => []);
    producers.forEach((sources, filler) => sources.forEach((source) => this.#dependents[source]?.push(filler)));
    this.#skipSources = producersOf(fillers, (filler) => (filler.propagatesSkip ? filler.requires : []));
    this.#missing = new Int16Array(rows.length * fillers.length);
    const inputCounts = Int16Array.from(producers, (sources) => sources.length);
    for (const row of rows.keys()) this.#missing.set(inputCounts, row * fillers.length);
    this.#skipped = new Uint8Array(rows.length * fillers.length);
    // Admission counts as one more cell, so that a row with no fillers ends too.
    this.#unfilled = new Uint16Array(rows.length).fill(fillers.length + 1);
    fillers.forEach((filler, index) => {
      if (filler.mode !== 'group') return;
      this.#gatherings.set(index, { filler: index, size: filler.size, members: [], expected: rows.length });
    });
  }

  start(): void {
    const { abort, window } = this.#options;
    if (abort.aborted) return this.#close();
    this.#stopListening = onAbort(abort, () => this.#close());
    window.feed(() => this.#admitNext());
  }

  #admitNext(): boolean {
    if (this.#closed) return false;
    const more = this.#admitted < this.#options.rows.length;
    if (more) {
      const row = this.#admitted++;
      if (this.#options.mayBegin(row)) this.#advance(row, this.#roots.slice());
      else this.#endRow(row, CANCELLED);
      this.#countFilled(row);
    }
    this.#review();
    return more;
  }

  /** Fills every free cell that can be reached before starting any that costs, so a doomed row spends nothing. */
  #advance(row: number, ready: number[]): void {
    const { fillers, rows, beginCell, endCell } = this.#options;
    const values = rows[row] as Row;
    let costly: { index: number; cell: Cell }[] | undefined;
    for (let next = 0; next < ready.length && this.#isAlive(row); next++) {
      const index = ready[next] as number;
      const filler = fillers[index] as Filler<Cell>;
      this.#markBegun(row, index);
      const cell = beginCell(row, index, false);
      try {
        if (this.#isSkipped(row, index) || filler.skipWhen?.(values, cell)) {
          for (const output of filler.outputs) setOwn(values, output, output === filler.name ? filler.skipValue : null);
          this.#skipped[row * this.#width + index] = 1;
          endCell(cell, 'skipped');
        } else if (filler.mode === 'instant') {
          setOwn(values, filler.name, filler.compute(values, cell));
          endCell(cell, 'done');
        } else {
          (costly ??= []).push({ index, cell });
          continue;
        }
        this.#release(row, index, ready);
      } catch (error) {
        this.#fail([{ row, cell }], index, error);
      }
    }
    for (const { index, cell } of costly ?? []) {
      const gathering = this.#gatherings.get(index);
      if (gathering) gathering.members.push({ row, cell });
      else this.#dispatch([{ row, cell }], index);
    }
  }

  #markBegun(row: number, filler: number): void {
    if (this.#missing[row * this.#width + filler] === -1) return;
    this.#missing[row * this.#width + filler] = -1;
    const gathering = this.#gatherings.size > 0 ? this.#gatherings.get(filler) : undefined;
    if (gathering) gathering.expected--;
  }

  #isSkipped(row: number, filler: number): boolean {
    for (const source of this.#skipSources[filler] as number[]) {
      if (this.#skipped[row * this.#width + source] === 1) return true;
    }
    return false;
  }

  #release(row: number, filler: number, ready: number[]): void {
    for (const dependent of this.#dependents[filler] as number[]) {
      if (--(this.#missing[row * this.#width + dependent] as number) === 0) ready.push(dependent);
    }
    this.#countFilled(row);
  }

  #countFilled(row: number): void {
    if (this.#unfilled[row] === 1) this.#endRow(row, DONE);
    else if (this.#isAlive(row)) (this.#unfilled[row] as number)--;
  }

  #dispatch(candidates: Member<Cell>[], index: number): void {
    const members = candidates.filter(({ row, cell }) => {
      if (!this.#isAlive(row)) this.#options.endCell(cell, 'unsettled');
      return this.#isAlive(row);
    });
    if (members.length === 0) return;
    this.#inFlight++;
    this.#options.window.enter();
    void this.#generate(members, index);
  }

  async #generate(members: Member<Cell>[], index: number): Promise<void> {
    const { fillers, rows, window } = this.#options;
    const filler = fillers[index] as CellFiller<Cell> | GroupFiller<Cell>;
    const first = members[0] as Member<Cell>;
    let results: (Row | CellError)[] | undefined;
    let fault: unknown;
    try {
      results =
        filler.mode === 'cell'
          ? [await filler.generate(rows[first.row] as Row, first.cell)]
          : await filler.generate(
              members.map(({ row }) => rows[row] as Row),
              members.map(({ cell }) => cell),
            );
    } catch (error) {
      fault = error;
      await Promise.resolve(); // A filler that throws at once must not settle inside the loop that started it.
    }
    if (this.#closed) return;
    if (results) members.forEach((member, at) => this.#settle(member, index, results[at] as Row | CellError));
    else this.#fail(members, index, fault);
    this.#inFlight--;
    this.#review();
    window.leave();
  }

  #settle(member: Member<Cell>, index: number, result: Row | CellError): void {
    if (result instanceof CellError) return this.#fail([member], index, result);
    const { fillers, rows, endCell } = this.#options;
    endCell(member.cell, 'done');
    if (!this.#isAlive(member.row)) return;
    for (const output of (fillers[index] as Filler<Cell>).outputs) {
      setOwn(rows[member.row] as Row, output, getOwn(result, output) ?? null);
    }
    const ready: number[] = [];
    this.#release(member.row, index, ready);
    this.#advance(member.row, ready);
  }

  #fail(members: Member<Cell>[], index: number, error: unknown): void {
    const { fillers, endCell, onFault } = this.#options;
    const isRowFault = error instanceof CellError;
    if (!isRowFault && !(error instanceof Interrupted)) onFault(error);
    const again: number[] = [];
    for (const { row, cell } of members) {
      if (!isRowFault) {
        endCell(cell, 'unsettled');
        if (!(error instanceof Deferred)) this.#endRow(row, CANCELLED);
      } else if (error.transient && this.#earnsSalvage(row, index)) {
        endCell(cell, error, true);
        again.push(row);
      } else {
        endCell(cell, error);
        this.#endRow(row, { state: 'failed', column: (fillers[index] as Filler<Cell>).name, error });
      }
    }
    if (again.length > 0) this.#putOff.push({ rows: again, filler: index });
  }

  #earnsSalvage(row: number, filler: number): boolean {
    const rounds = this.#salvaged.get(row * this.#width + filler) ?? 0;
    this.#salvaged.set(row * this.#width + filler, rounds + 1);
    return rounds < SALVAGE_ROUNDS;
  }

  /** Starts the groups that are ready. When the batch has nothing else to do, starts a salvage round or ends. */
  #review(): void {
    for (const gathering of this.#gatherings.values()) {
      const { members, size } = gathering;
      while (members.length >= size || (members.length > 0 && gathering.expected === 0)) {
        this.#dispatch(members.sort((a, b) => a.row - b.row).splice(0, size), gathering.filler);
      }
    }
    if (this.#inFlight > 0 || this.#admitted < this.#options.rows.length) return;
    const putOff = this.#putOff;
    this.#putOff = [];
    for (const { rows, filler } of putOff) {
      this.#dispatch(
        rows.map((row) => ({ row, cell: this.#options.beginCell(row, filler, true) })),
        filler,
      );
    }
    if (this.#inFlight === 0) this.#close();
  }

  #isAlive(row: number): boolean {
    return this.#unfilled[row] !== 0;
  }

  /** The only way that a row ends. The first cause stands. */
  #endRow(row: number, end: RowEnd): void {
    if (!this.#isAlive(row)) return;
    this.#unfilled[row] = 0;
    for (const filler of this.#gatherings.keys()) this.#markBegun(row, filler);
    this.#options.endRow(row, end);
  }

  #close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#stopListening();
    for (const row of this.#options.rows.keys()) this.#endRow(row, CANCELLED);
    for (; this.#inFlight > 0; this.#inFlight--) this.#options.window.leave();
    this.#resolve();
  }
}
