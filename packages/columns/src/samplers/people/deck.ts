import type { Row } from '#base';
import type { Cell } from '../../column.ts';
import { shuffled } from '../common/shuffle.ts';
import type { PersonaFile } from './persona-file.ts';

/**
 * Deals a file's people in a shuffled order, so that nobody repeats until all have been used. Any read costs about one
 * pass over the file, so each also takes the people of the positions that come next, more of them as the run goes on.
 */
export class Deck {
  readonly #file: PersonaFile;
  readonly #mostAhead: number;
  #held = new Map<number, Row>();
  #dealt = 0;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(file: PersonaFile, mostAhead: number) {
    this.#file = file;
    this.#mostAhead = mostAhead;
  }

  /** Batches take turns, so that only one column is unpacked at a time. */
  deal(cells: readonly Cell[]): Promise<Row[]> {
    const dealing = this.#turn.then(() => this.#deal(cells));
    this.#turn = dealing.catch(() => {});
    return dealing;
  }

  async #deal(cells: readonly Cell[]): Promise<Row[]> {
    const size = await this.#file.count();
    const numbers = cells.map((cell) => shuffled(cell, cell.draw, size));
    const last = cells.at(-1);
    if (last && !numbers.every((number) => this.#held.has(number))) {
      const length = Math.min(4 * this.#dealt, this.#mostAhead);
      const ahead = Array.from({ length }, (_, step) => shuffled(last, last.draw + 1 + step, size));
      this.#held.clear();
      this.#held = await this.#file.read([...numbers, ...ahead], last.signal);
    }
    this.#dealt += cells.length;
    return numbers.map((number) => this.#held.get(number) as Row);
  }
}
