import { randomKey, type RandomKey } from '#base';
import type { Column } from '#columns';
import type { Gateway } from '#models';
import { Window } from '#scheduler';
import type { RunContext } from '../context/context.ts';
import type { CompiledStage } from '../job/compile.ts';
import { chooseWindow } from '../job/sizing.ts';
import { openingKey } from '../records/layout.ts';
import { uniqueName } from '../records/names.ts';
import type { OpenRound, State } from '../records/state.ts';
import { Breaker } from './breaker.ts';
import { BudgetShare, hasBudget } from './budget.ts';
import { keyMasker } from './secrets.ts';

/** What the batches that fill columns share: locally one for the whole round, on Lambda one for each call. */
export interface Equipment {
  compiled: CompiledStage;
  gateway: Gateway;
  window: Window;
  breaker: Breaker;
  budget: BudgetShare | null;
  /** By column. */
  randomKeys: RandomKey[];
  maskKeys: (text: string) => string;
  /** Shares the failures that this process has seen with the others, and gives back the budget that it did not spend. */
  release: () => Promise<void>;
}

/** A column that has been refreshed gets other streams, or a sampler would draw the same values again. */
export function columnKey(
  state: Pick<State, 'random_seed' | 'reuse'>,
  stage: string,
  column: string,
  stream: number,
): RandomKey {
  const refreshes = state.reuse?.refreshed.filter((one) => one.stage === stage && one.column === column).length ?? 0;
  return randomKey(state.random_seed, stage, column, stream, ...(refreshes > 0 ? [refreshes] : []));
}

/** `drawOf` picks each column's random stream: the same number gives the same values. */
export async function equip(
  { store, runtime, job, driver, control, compiler }: RunContext,
  state: State,
  open: OpenRound,
  drawOf: (column: Column) => number,
): Promise<Equipment> {
  const shared = driver.separateProcesses;
  const compiled = await compiler.stage(state, open.stage);
  const { columns, models } = compiled.config;
  const gateway = compiler.gateway(compiled);
  gateway.setLanes(shared ? open.lanes : 1);
  const breaker = new Breaker(columns, job.run_config, (halt) => control.raise(halt));
  const errorsKey = openingKey(open.round, open.generation, 'errors.json');
  if (shared) await breaker.share(store, errorsKey);
  const budget = hasBudget(job.budget)
    ? new BudgetShare({
        store,
        clock: runtime.clock,
        open,
        budget: job.budget,
        shared,
        uniqueName: () => uniqueName(runtime),
      })
    : null;
  return {
    compiled,
    gateway,
    breaker,
    budget,
    window: new Window(chooseWindow(job.run_config, models, driver)),
    maskKeys: keyMasker(runtime),
    randomKeys: columns.map((column) => columnKey(state, compiled.stage.name, column.name, drawOf(column))),
    async release() {
      if (shared) await breaker.share(store, errorsKey);
      await budget?.release();
    },
  };
}
