import { randomUUID } from 'node:crypto';
import { collect, type Row } from '#base';
import {
  checkJobModels,
  diffRuns,
  estimateJob,
  explainLosses,
  openEarlier,
  previewJob,
  type RunFolder,
  type Runtime,
  validateJob,
  type Validation,
} from '#run';
import { type Diff, type Estimate, FanmillError, type Job } from '#schema';
import type { Store } from '#store';
import { Refusal } from './errors.ts';
import type { Host } from './host.ts';
import type { Preview } from './messages.ts';
import { sharesOf } from './shares.ts';
import { trusted } from './trust.ts';

/** A stopped preview waits this long, at most, for its calls in flight. */
const WINDING_DOWN_MS = 7_000;
const READ_IN_PLACE = 'For so many rows, run the command on a machine that can read the runs by their s3:// prefixes.';

export async function validate(
  host: Host,
  given: Job,
  { simulate, read_seed, check_models }: { simulate: boolean; read_seed: boolean; check_models: boolean },
): Promise<Validation & { checked_models: string[] }> {
  const job = trusted(given, host);
  return inTime(host, 'For a large seed, add read_seed=false.', async (runtime, signal) => {
    await openEarlier(job, runtime, simulate);
    const validation = await validateJob(job, runtime, {
      simulate,
      readSeed: read_seed,
      maxRows: host.ceilings.max_rows,
    });
    const checked_models = check_models ? await checkJobModels(job, runtime, { simulate, signal }) : [];
    return { ...validation, checked_models };
  });
}

export async function estimate(host: Host, given: Job, { simulate }: { simulate: boolean }): Promise<Estimate> {
  const job = trusted(given, host);
  const maxRows = host.ceilings.max_rows;
  return inTime(host, READ_IN_PLACE, (runtime, signal) => estimateJob(job, runtime, { simulate, signal, maxRows }));
}

export async function diff(host: Host, a: RunFolder, b: RunFolder): Promise<Diff> {
  return inTime(host, READ_IN_PLACE, (_runtime, signal) => diffRuns(a, b, { signal }));
}

/** Rows that are not finished in time are counted as cancelled. */
export async function preview(host: Host, given: Job, options: { simulate: boolean; rows?: number }): Promise<Preview> {
  const job = trusted(given, host);
  return inTime(host, 'Preview with a smaller seed, or start a run of a few rows.', async (runtime, signal) => {
    const { result, folder, projected_rows } = await previewJob(job, runtime, { ...options, signal });
    const outline = await folder.outline();
    const stages = outline.slice(0, -1).map(async ({ name }) => ({ stage: name, ...(await outputOf(folder, name)) }));
    return {
      ...result,
      ...(await outputOf(folder)),
      projected_rows,
      outline,
      failures: await collect(folder.failures()),
      unresolved: await collect(folder.unresolved()),
      filtered: await collect(folder.filtered()),
      explanations: await explainLosses(folder),
      outputs: await Promise.all(stages),
    };
  });
}

async function outputOf(folder: RunFolder, stage?: string): Promise<Pick<Preview, 'records' | 'fields' | 'metadata'>> {
  const records: Row[] = (await collect(folder.rows(stage))).flat();
  return { records, fields: await folder.fields(stage), metadata: await folder.metadata(stage) };
}

function isCancelled(error: unknown): boolean {
  return error instanceof FanmillError && error.code === 'cancelled';
}

/** Asks the work to stop shortly before the host's time limit, and answers at the limit whether it has or not. */
async function inTime<T>(
  host: Host,
  advice: string,
  work: (runtime: Runtime, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const { runtime, timeLimitMs } = host;
  const stop = new AbortController();
  const cancelTimers = [runtime.clock.after(timeLimitMs - WINDING_DOWN_MS, () => stop.abort())];
  const limit = new Promise<never>((_resolve, reject) => {
    const message = `This did not end within the ${timeLimitMs / 1000} seconds that a request may take. ${advice}`;
    cancelTimers.push(runtime.clock.after(timeLimitMs, () => reject(new Refusal('time_limit', message))));
  });
  const sharedLimits = sharesOf(host.store, runtime.clock, randomUUID());
  const answered = new AbortController();
  const openStore = (location: string): Store => readUntil(answered.signal, runtime.openStore(location));
  try {
    // Work that throws when it is stopped gets the time limit's refusal, which says what to do.
    const working = work({ ...runtime, sharedLimits, openStore }, stop.signal).catch((error: unknown) =>
      isCancelled(error) ? limit : Promise.reject(error),
    );
    return await Promise.race([working, limit]);
  } finally {
    for (const cancel of cancelTimers) cancel();
    answered.abort();
    await sharedLimits.release().catch((error: unknown) => host.report(error));
  }
}

/** Work that was too late must not go on reading a large seed, on Lambda into the next invocation. */
function readUntil(answered: AbortSignal, store: Store): Store {
  async function* stream(...range: Parameters<Store['stream']>): AsyncGenerator<Uint8Array> {
    for await (const chunk of store.stream(...range)) {
      if (answered.aborted) throw new Refusal('time_limit', 'The request has been answered.');
      yield chunk;
    }
  }
  return new Proxy(store, {
    get(target, name: keyof Store) {
      const member = target[name];
      return name === 'stream' ? stream : typeof member === 'function' ? member.bind(target) : member;
    },
  });
}
