import { sum } from '#base';

/** Deals groups of rows out among labels, one stratum after another. */
export class Shares {
  readonly #fractions: number[];
  /** The rows of each label, over all strata so far. */
  readonly dealt: number[];
  #due: number[] = [];
  #room: number[] = [];

  constructor(fractions: readonly number[]) {
    const whole = sum(fractions, Number);
    this.#fractions = fractions.map((fraction) => fraction / whole);
    this.dealt = fractions.map(() => 0);
  }

  /** What rounding, or a large group, cost a label in one stratum is made up in the next. */
  beginStratum(rows: number): void {
    const total = rows + sum(this.dealt, Number);
    const exact = this.#fractions.map((fraction, label) => round(fraction * total - (this.dealt[label] as number)));
    const due = exact.map((share) => Math.max(0, Math.floor(share)));
    const owed = (label: number): number => round((exact[label] as number) - (due[label] as number));
    for (let left = rows - sum(due, Number); left !== 0; left -= Math.sign(left)) {
      const label = left > 0 ? this.#best(owed) : this.#best((one) => (due[one] === 0 ? -Infinity : -owed(one)));
      due[label] = (due[label] as number) + Math.sign(left);
    }
    this.#due = due;
    this.#room = [...due];
  }

  /**
   * The label that is furthest behind, among those with room. Given the largest groups first, each label gets its share
   * of every size, and the smallest groups fill what is left.
   */
  choose(rows: number): number {
    const room = (label: number): number => this.#room[label] as number;
    const roomiest = this.#best(room);
    if (room(roomiest) < rows) return roomiest;
    return this.#best((label) =>
      room(label) < rows ? -Infinity : (room(label) - rows / 2) / (this.#due[label] as number),
    );
  }

  deal(label: number, rows: number): void {
    this.#room[label] = (this.#room[label] as number) - rows;
    this.dealt[label] = (this.dealt[label] as number) + rows;
  }

  #best(score: (label: number) => number): number {
    return this.dealt.reduce((best, _, label) => (score(label) > score(best) ? label : best), 0);
  }
}

/** Takes off the error of binary fractions, so that 0.7 of 10 is 7. */
function round(share: number): number {
  return Math.round(share * 1e6) / 1e6;
}
