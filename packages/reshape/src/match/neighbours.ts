import { BIT_WORDS, BITS, type Matcher } from './matcher.ts';

/** A row under one of its keys: the key, the row's position, and its bits. */
export const POSTING_WORDS = 2 + BIT_WORDS;

/** A kept posting has the place of the one before it under its key, where the key was. */
const PREVIOUS = 0;
const POSITION = 1;

/** The earlier rows under each key. It is given postings in the order of their rows. */
export class Neighbours {
  readonly #window: number;
  /** Bits may differ in this many places between rows that match. */
  readonly #furthest: number;
  /** A row this close to an earlier one is not kept, so that copies don't crowd out what they are copies of. */
  readonly #copy: number;
  /** Open addressing: a key, and the place of its latest posting. */
  #slots: Int32Array = new Int32Array(2 ** 10);
  #keys = 0;
  #kept = new Int32Array(2 ** 10);
  /** Place 0 stands for none. */
  #used = POSTING_WORDS;

  constructor({ bitError, window }: Pick<Matcher, 'bitError' | 'window'>) {
    const expected = BITS * bitError;
    this.#window = window;
    this.#furthest = expected + 2.5 * Math.sqrt(expected * (1 - bitError));
    this.#copy = expected / 4;
  }

  /**
   * Reports the first and the closest of the earlier rows that may match the posting at `at`. Returns whether it is all
   * but a copy of one.
   */
  find(postings: Int32Array, at: number, report: (position: number, distance: number) => void): boolean {
    const kept = this.#kept;
    let first = 0;
    let firstDistance = 0;
    let closest = 0;
    let closestDistance = Infinity;
    let place = this.#slots[slotOf(this.#slots, postings[at] as number) + 1] as number;
    for (let left = this.#window; place !== 0 && left > 0; left--, place = kept[place + PREVIOUS] as number) {
      let distance = 0;
      for (let word = 2; word < POSTING_WORDS; word++) {
        distance += countBits((postings[at + word] as number) ^ (kept[place + word] as number));
      }
      if (distance > this.#furthest || kept[place + POSITION] === postings[at + POSITION]) continue;
      first = place;
      firstDistance = distance;
      if (distance > closestDistance) continue;
      closest = place;
      closestDistance = distance;
    }
    if (first !== 0) report(kept[first + POSITION] as number, firstDistance);
    if (closest !== first) report(kept[closest + POSITION] as number, closestDistance);
    return closestDistance <= this.#copy;
  }

  add(postings: Int32Array, at: number): void {
    if (this.#used + POSTING_WORDS > this.#kept.length) {
      const grown = new Int32Array(2 * this.#kept.length);
      grown.set(this.#kept);
      this.#kept = grown;
    }
    const key = postings[at] as number;
    const slot = slotOf(this.#slots, key);
    const previous = this.#slots[slot + 1] as number;
    this.#kept[this.#used + PREVIOUS] = previous;
    for (let word = 1; word < POSTING_WORDS; word++) this.#kept[this.#used + word] = postings[at + word] as number;
    this.#slots[slot] = key;
    this.#slots[slot + 1] = this.#used;
    this.#used += POSTING_WORDS;
    if (previous === 0 && 4 * ++this.#keys > this.#slots.length) this.#slots = doubled(this.#slots);
  }
}

function slotOf(slots: Int32Array, key: number): number {
  let slot = (key << 1) & (slots.length - 1);
  while (slots[slot + 1] !== 0 && slots[slot] !== key) slot = (slot + 2) & (slots.length - 1);
  return slot;
}

function doubled(slots: Int32Array): Int32Array {
  const grown = new Int32Array(2 * slots.length);
  for (let slot = 0; slot < slots.length; slot += 2) {
    if (slots[slot + 1] === 0) continue;
    const free = slotOf(grown, slots[slot] as number);
    grown[free] = slots[slot] as number;
    grown[free + 1] = slots[slot + 1] as number;
  }
  return grown;
}

function countBits(word: number): number {
  const pairs = word - ((word >>> 1) & 0x55555555);
  const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}
