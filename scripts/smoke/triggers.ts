/** Each trigger is judged by what only its function does. Listing the runs changes nothing, unlike asking for one. */
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { acceptedSchema, ROSTER, runsPageSchema } from '#service';
import { SWEPT } from '../../functions/handlers/sweep.ts';
import { type Checks, idsJob, ordersJob, SEED, type Target, until } from './target.ts';

/** The schedule's five minutes, and one more. */
const SWEEP_MS = 6 * 60_000;

type Listed = ReturnType<typeof runsPageSchema.parse>['runs'][number];

export const TRIGGERS: Checks = {
  async 'a file in the inbox starts a run'(target) {
    const inbox = `inbox/smoke-${randomUUID()}`;
    const [job, seed] = [`${inbox}/job.json`, `${inbox}/orders é+1.csv`];
    try {
      await target.store.put(job, JSON.stringify(ordersJob));
      await target.store.put(seed, SEED);
      const missing = "no run came of it. Check the bucket's notification for inbox/, and the upload function's log.";
      const { run_id } = await until(target.waitMs, missing, () => findRun(target, ({ source }) => source === seed));
      const { status, counts, error } = await ended(target, run_id);
      assert.deepEqual([status, counts.produced, counts.failed], ['partial', 2, 1], error?.message);
    } finally {
      await target.store.remove([job, seed]);
    }
  },

  async 'an execution that ends gives up its turn'(target) {
    const missing = "its run kept its seat. Check the rule ExecutionEnded in EventBridge, and the reap function's log.";
    for (let sweptAt = NaN; sweptAt !== (await lastSweep(target)); ) {
      // A sweep frees seats too, so a try that one fell into shows nothing.
      sweptAt = await lastSweep(target);
      const { run_id } = await target.api.post('/runs', acceptedSchema, {
        body: idsJob(1),
        idempotencyKey: randomUUID(),
      });
      await ended(target, run_id);
      await until(target.waitMs, missing, async () => !(await target.store.get(ROSTER))?.body.includes(run_id));
    }
  },

  async 'the schedule sweeps'(target) {
    const missing = "it has not in six minutes. Check the rule Sweep in EventBridge, and the sweep function's log.";
    await until(target.waitMs, missing, async () => Date.now() - (await lastSweep(target)) < SWEEP_MS);
  },
};

async function findRun({ api }: Target, matches: (run: Listed) => boolean): Promise<Listed | undefined> {
  return (await api.get('/runs', runsPageSchema)).runs.find(matches);
}

function ended(target: Target, id: string): Promise<Listed> {
  return until(Infinity, '', () => findRun(target, ({ run_id, status }) => run_id === id && status !== 'running'));
}

async function lastSweep({ store }: Target): Promise<number> {
  const found = await store.get(SWEPT);
  return found ? Date.parse(found.body.toString()) : 0;
}
