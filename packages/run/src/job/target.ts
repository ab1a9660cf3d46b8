/** Which rows of its input a stage reads, and how many it is to make. */
import { counted } from '#base';
import { InvalidJobError, type Job, LIMITS, type Stage, stagesOf } from '#schema';
import type { Store } from '#store';
import type { StageState, State } from '../records/state.ts';
import { inputRows, Order, strategyOf } from '../rows/order.ts';
import { inOrder, Sequence } from '../rows/sequence.ts';
import { checkCandidateBound } from './gate.ts';
import { pathIn } from './paths.ts';

const ROWS_WITHOUT_A_SEED = 10;

export function orderOf(job: Job, index: number, rows: number, seed: number): Order {
  const stage = stagesOf(job)[index] as Stage;
  const path = index === 0 ? pathIn(job, 0, 'config.seed_config') : `stages[${index}]`;
  return new Order(rows, strategyOf(stage, index), { seed, stage: stage.name, path });
}

/** A stage that has begun. */
interface StageAt {
  job: Job;
  state: State;
  index: number;
}

/** The stage's rows, by position. */
export function sequenceOf(store: Store, stage: StageAt): Sequence {
  const { reshape } = stage.state.stages[stage.index] as StageState;
  return reshape ? inOrder(store, reshape.rows) : inputSequenceOf(store, stage);
}

/** The rows that it reads, before any reshape. */
export function inputSequenceOf(store: Store, { job, state, index }: StageAt): Sequence {
  const { input } = state.stages[index] as StageState;
  return new Sequence(store, input && { input, order: orderOf(job, index, inputRows(input), state.random_seed) });
}

/** The rows that a stage is to make, or to reshape, from an input of this many rows. */
export function targetOf(job: Job, index: number, rows: number | null): number {
  const selected = rows === null ? ROWS_WITHOUT_A_SEED : orderOf(job, index, rows, 0).size;
  return stagesOf(job)[index]?.num_records ?? selected;
}

/** What a stage that has begun has asked for: its target, and the candidates that it spent on further attempts. */
type Begun = { target: number; repeats: number };

export function checkTarget(job: Job, index: number, target: number, maxRows: number | null, before?: Begun): void {
  const refuse = (message: string): never => {
    throw new InvalidJobError({ path: pathIn(job, index, 'num_records'), message });
  };
  const most = maxRows ?? LIMITS.rows;
  const [rows, limit, asked] = [target, most, before?.target ?? 0].map((count) => counted(count, 'row'));
  if (target > most) refuse(`${rows} is more than the limit of ${limit}. Ask for fewer, or split the seed.`);
  if (before && target < before.target) {
    refuse(`the run already asks for ${asked}, and can only grow. Give ${before.target} or more.`);
  }
  if (stagesOf(job)[index]?.reshape) return;
  checkCandidateBound(job, index, target + (before?.repeats ?? 0));
  // A later selection that would not fit even if no row were lost is refused before anything is spent.
  for (let later = index + 1, rows = target; later < stagesOf(job).length; later++) {
    rows = targetOf(job, later, rows);
    if (stagesOf(job)[later]?.reshape) break;
  }
}

/** How many rows a reshape makes is known only when it has made them. */
export function checkReshapedTarget(job: Job, index: number, maxRows: number | null, { target, repeats }: Begun): void {
  const most = maxRows ?? LIMITS.rows;
  if (target > most) {
    const message = `makes ${counted(target, 'row')}, which is more than the limit of ${counted(most, 'row')}. Give it fewer.`;
    throw new InvalidJobError({ path: pathIn(job, index, 'reshape'), message });
  }
  checkCandidateBound(job, index, target + repeats);
}
