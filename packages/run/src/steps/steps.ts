import { once } from '#base';
import type { RunErrorInfo } from '#schema';
import type { Store } from '#store';
import { closeContext, loadContext, type RunContext } from '../context/context.ts';
import type { Runtime, Steps } from '../contract.ts';
import { haltFor } from '../records/halt.ts';
import type { LoadedState, OpenRound } from '../records/state.ts';
import type { RoundContext } from '../rounds/kind.ts';
import { createRoundContext } from '../rounds/round-context.ts';
import { Paused } from '../rows/checkpoints.ts';
import { beginWave, isMapUnderWay, mapName } from '../waves/maps.ts';
import { runBatch } from './batch.ts';
import { plan } from './plan.ts';
import { closeRound } from './reduce.ts';

/** The steps of one generation, for a driver to call in order. */
export function openSteps(store: Store, runtime: Runtime, generation: number): Steps {
  let context: RunContext | undefined;
  const steps = stepsOf(once(async () => (context = await loadContext(store, runtime, generation))));
  return { ...steps, close: async () => context && closeContext(context) };
}

export type OpenSteps = Omit<Steps, 'close'>;

/** The steps over a context that the caller closes. */
export function stepsOf(contextOf: () => Promise<RunContext>): OpenSteps {
  // The batches of one round share its equipment.
  let current: { round: string; opened: () => Promise<RoundContext | null> } | undefined;

  async function abandon(error: RunErrorInfo): Promise<void> {
    const context = await contextOf();
    context.control.abandon(error);
    await plan(context);
  }

  return {
    plan: async () => plan(await contextOf()),
    async batch(round, { ordinal }) {
      const context = await contextOf();
      if (current?.round !== round) {
        const opened = once(async () => {
          const found = await findOpen(context, round);
          return found && createRoundContext(context, found.state, found.open);
        });
        current = { round, opened };
      }
      const opened = await current.opened();
      return { next: opened && (await runBatch(opened, ordinal)) === 'out_of_time' ? 'batch' : 'done' };
    },
    async reduce(round) {
      const context = await contextOf();
      try {
        const found = await findOpen(context, round);
        if (found && !(await beginWave(context, found, found.open))) await closeRound(context, found, found.open);
      } catch (error) {
        if (error instanceof Paused) return { next: 'reduce' };
        const halt = haltFor(error);
        if (!halt) throw error;
        await abandon(halt);
      }
      return { next: 'plan' };
    },
    abandon,
  };
}

/** Null for a late or repeated call, whose round has been closed. */
async function findOpen(
  { store, progress, generation }: Pick<RunContext, 'store' | 'progress' | 'generation'>,
  round: string,
): Promise<(LoadedState & { open: OpenRound }) | null> {
  const loaded = await progress.loadState(store);
  const open = loaded?.state.open;
  const isCurrent = loaded && open?.generation === generation && isMapUnderWay(loaded.state, open);
  return isCurrent && mapName(open) === round ? { ...loaded, open } : null;
}
