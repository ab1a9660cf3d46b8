/** The two ways to tell that cells fail too often. */
import { sum } from '#base';
import type { Column } from '#columns';

/** A success takes back as much as 2.7 failures add: the likelihood ratio of a 90% failure rate against 50%. */
const SUCCESS_WEIGHT = Math.log(0.5 / 0.1) / Math.log(0.9 / 0.5);
/** Failures in a row that trip it. At a 50% rate, chance gets that far less than once in ten billion cells. */
const COSTLY_LIMIT = 40;
const FREE_LIMIT = 200;
/** A whole-batch column fails once for each batch. */
const BATCH_WEIGHT = 8;

export type Outcome = 'done' | 'skipped' | 'failed';

export interface FailureRate {
  /** What it has seen, in a form that another process can go on from. */
  memory: number[];
  /** True when the rate calls for a shutdown. */
  record(outcome: Outcome): boolean;
}

/** A cumulative-sum test: it climbs only while more than about 73% of the cells that run fail. */
export function sustainedRate(column: Column): FailureRate {
  const weight = column.mode === 'group' && column.size === Infinity ? BATCH_WEIGHT : 1;
  const limit = column.mode === 'instant' ? FREE_LIMIT : COSTLY_LIMIT;
  return {
    memory: [0],
    record(outcome) {
      if (outcome === 'skipped') return false;
      this.memory[0] = Math.max(0, (this.memory[0] ?? 0) + (outcome === 'failed' ? weight : -SUCCESS_WEIGHT));
      return this.memory[0] >= limit;
    },
  };
}

/** Data Designer's sliding window, in which a skipped cell is a success. */
export function windowedRate(rate: number, size: number): FailureRate {
  return {
    memory: [],
    record(outcome) {
      if (this.memory.push(Number(outcome === 'failed')) > size) this.memory.shift();
      if (this.memory.length < size || outcome !== 'failed') return false;
      return sum(this.memory, Number) / size >= rate;
    },
  };
}
