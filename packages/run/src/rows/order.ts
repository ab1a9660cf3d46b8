import { counted, Permutation, randomKey, sum } from '#base';
import { InvalidJobError, type Selection, type Stage } from '#schema';
import type { StageInput } from '../records/state.ts';

export function inputRows(input: StageInput): number {
  return sum(input.segments, ({ rows }) => rows);
}

export interface Strategy {
  shuffle: boolean;
  selection: Selection | null;
}

/** The first stage reads its seed as its config says; a later one reads the stage before as the workflow says. */
export function strategyOf(stage: Stage, index: number): Strategy {
  const given = index === 0 ? stage.config.seed_config : stage;
  return { shuffle: given?.sampling_strategy === 'shuffle', selection: given?.selection_strategy ?? null };
}

/** Which input row stands at each position: selection first, then a fresh shuffle for each pass, wrapping around. */
export class Order {
  readonly first: number;
  readonly size: number;
  readonly shuffle: boolean;
  readonly #name: (string | number)[];
  #latest: { pass: number; permutation: Permutation } | undefined;

  /** `path` is where the selection stands in the job, for its refusal. */
  constructor(rows: number, strategy: Strategy, name: { seed: number; stage: string; path: string }) {
    [this.first, this.size] = select(rows, strategy.selection, name.path);
    this.shuffle = strategy.shuffle;
    this.#name = [name.seed, name.stage, 'shuffle'];
  }

  passAt(position: number): number {
    return Math.floor(position / this.size);
  }

  rowAt(position: number): number {
    const place = position % this.size;
    return this.first + (this.shuffle ? this.permutation(this.passAt(position)).at(place) : place);
  }

  permutation(pass: number): Permutation {
    if (this.#latest?.pass !== pass) {
      this.#latest = { pass, permutation: new Permutation(randomKey(...this.#name, pass), this.size) };
    }
    return this.#latest.permutation;
  }
}

/** Every row once, as it is stored. */
export function storedOrder(input: StageInput): Order {
  return new Order(inputRows(input), { shuffle: false, selection: null }, { seed: 0, stage: '', path: '' });
}

function select(rows: number, selection: Selection | null, path: string): [first: number, size: number] {
  if (!selection) return [0, rows];
  const refusal = (message: string): InvalidJobError =>
    new InvalidJobError({
      path: `${path}.selection_strategy`,
      message: `there are only ${counted(rows, 'row')}; ${message}`,
    });
  if ('start' in selection) {
    if (selection.end >= rows) throw refusal(`rows count from 0, so end can be at most ${rows - 1}.`);
    return [selection.start, selection.end - selection.start + 1];
  }
  const { index, num_partitions } = selection;
  if (num_partitions > rows) throw refusal(`num_partitions can be at most ${rows}.`);
  const block = Math.floor(rows / num_partitions);
  return [index * block, index === num_partitions - 1 ? rows - index * block : block];
}
