import { existsSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { basename, resolve } from 'node:path';
import { collect, systemClock } from '#base';
import {
  type Amendments,
  amendJob,
  captureFailures,
  checkJobModels,
  estimateJob,
  type LocalOptions,
  type LocalRun,
  openEarlier,
  previewJob,
  RunExistsError,
  type RunFolder,
  runLocally,
  type Runtime,
  validateJob,
} from '#run';
import { FanmillError, InvalidJobError, type Job, LIMITS, parseJob, type Result } from '#schema';
import { openStore } from '#store';
import type { Backend, CallOptions, CreateRequest, EndedRun, ResumeRequest, RunHandle } from '../backend.ts';
import { isUrl, isWebUrl } from '../load/file.ts';
import { addBuiltInProviders, addHomeTools, loadOperator } from '../load/operator.ts';
import { loadPlugins } from '../load/plugins.ts';
import type { FanmillOptions } from '../options.ts';
import { checkIsNoDownload, openHere } from '../origin.ts';

export const DEFAULT_ARTIFACT_PATH = 'artifacts';
export const DEFAULT_DATASET_NAME = 'dataset';

/** Runs jobs in this process. Settings are read when a job needs them, so looking at a run needs none. */
export function localBackend(options: FanmillOptions): Backend {
  const runtimeFor = async (job: Job, { onEvent, jobNotes }: CallOptions): Promise<Runtime> => {
    const runtime = await localRuntime(options);
    addBuiltInProviders(runtime.operator, runtime.env);
    await addHomeTools(job, runtime.env);
    return { ...runtime, onEvent, jobNotes, readLocalImage, threadEntry: threadEntry() };
  };
  const resumeIn = async (folder: RunFolder, request: ResumeRequest, amendments: Amendments): Promise<LocalRun> => {
    await checkIsNoDownload(folder.store);
    const { job: stored, simulate } = await folder.invocation();
    const job = parseJob({ ...amendJob(stored, amendments), resume: 'always' });
    return runLocally(folder.store, job, await runtimeFor(job, request), {
      ...localOptions(request),
      simulate,
      keepSeed: true,
    });
  };
  /** With no process at work on a run, its batch jobs are cancelled and collected here. */
  const cancellable = (folder: RunFolder): RunHandle => ({
    ...handleOf(folder),
    async cancel() {
      if (await folder.cancel()) return true;
      if (!(await folder.cancelJobsOnResume())) return false;
      const { error } = (await resumeIn(folder, {}, {})).result;
      if (error && error.code !== 'cancelled') throw new FanmillError(error.code, error.message);
      return true;
    },
  });
  const ended = ({ result, folder }: LocalRun): EndedRun => ({ result, handle: cancellable(folder) });
  return {
    defaultModels: async () => (await loadOperator(options.providers, options.env ?? process.env)).model_configs,
    async validate(job, call) {
      const runtime = await runtimeFor(job, call);
      await openEarlier(await placed(job), runtime, call.simulate ?? false);
      return validateJob(job, runtime, call);
    },
    estimate: async (job, call) => estimateJob(await placed(job), await runtimeFor(job, call), call),
    checkModels: async (job, call) => checkJobModels(job, await runtimeFor(job, call), call),
    create: async (job, request) =>
      ended(await createInFolder(await placed(job), await runtimeFor(job, request), request)),
    async preview(job, request) {
      const { simulate, signal, rows } = request;
      const run = await previewJob(await placed(job), await runtimeFor(job, request), { simulate, signal, rows });
      return { result: run.result, handle: handleOf(run.folder, null), projected_rows: run.projected_rows };
    },
    async resume(location, request, amendments) {
      return ended(await resumeIn(await openHere(openStore(location)), request, amendments));
    },
    async diff(a, b, diffOptions) {
      const { diffFolders } = await import('./diff.ts');
      return diffFolders(await openHere(openStore(a)), await openHere(openStore(b)), diffOptions);
    },
    open: async (location) => cancellable(await openHere(openStore(location))),
  };
}

/** The job with the run that it reuses named in full, so that a resume from anywhere means the same. */
async function placed(job: Job): Promise<Job> {
  if (job.reuse_from === null) return job;
  if (!isWebUrl(job.reuse_from)) return { ...job, reuse_from: openStore(job.reuse_from).location };
  const message = `${job.reuse_from} is a remote run, which only its own deployment can reuse. Add --remote, or give its download or its s3:// prefix.`;
  throw new InvalidJobError({ path: 'reuse_from', message });
}

export async function localRuntime({ providers, plugins, env = process.env }: FanmillOptions): Promise<Runtime> {
  const operator = await loadOperator(providers, env);
  return { operator, plugins: await loadPlugins(plugins), env, clock: systemClock, openStore };
}

/** Absent from the source tree, and from an application that bundles Fanmill: those run on one thread. */
function threadEntry(): URL | undefined {
  const entry = new URL('fanmill-thread.js', import.meta.url);
  return existsSync(entry) ? entry : undefined;
}

/** A local job is the user's own, so its cells may name any image that the user can read. */
async function readLocalImage(path: string): Promise<Uint8Array | null> {
  try {
    const file = await stat(path);
    return file.isFile() && file.size <= LIMITS.cellBytes ? await readFile(path) : null;
  } catch {
    return null;
  }
}

function localOptions({ simulate, signal, retry_failed, onBegin }: ResumeRequest): LocalOptions {
  return {
    simulate,
    signal,
    retryFailed: retry_failed,
    onBegin: ({ run_id, store }) => onBegin?.({ run_id, location: store.location }),
  };
}

const MAX_NAME_TRIES = 100;

/** A folder that the caller named is refused if it holds a run. The default one gives way to a fresh name. */
async function createInFolder(job: Job, runtime: Runtime, request: CreateRequest): Promise<LocalRun> {
  const { out, artifact_path = DEFAULT_ARTIFACT_PATH, dataset_name = DEFAULT_DATASET_NAME } = request;
  const datasetName = out === undefined ? dataset_name : (request.dataset_name ?? basename(resolve(out)));
  const runIn = async (location: string): Promise<LocalRun> => {
    const store = openStore(location);
    if (job.resume !== 'never' || request.retry_failed) await checkIsNoDownload(store);
    return runLocally(store, job, runtime, { ...localOptions(request), datasetName });
  };
  if (out !== undefined) return runIn(out);
  for (let tries = 0; ; tries++) {
    const name = tries === 0 ? dataset_name : `${dataset_name}_${timeStamp()}${tries > 1 ? `_${tries}` : ''}`;
    try {
      return await runIn(inside(artifact_path, name));
    } catch (error) {
      if (!(error instanceof RunExistsError) || tries === MAX_NAME_TRIES) throw error;
    }
  }
}

/** A name inside a folder or an `s3://` prefix. */
export function inside(location: string, name: string): string {
  return isUrl(location) ? `${location.replace(/\/+$/, '')}/${name}` : resolve(location, name);
}

/** The time in UTC, as part of a name. */
export function timeStamp(): string {
  return new Date().toISOString().slice(0, 19).replace('T', '_').replaceAll(':', '');
}

function handleOf(folder: RunFolder, location: string | null = folder.store.location): RunHandle {
  return {
    location,
    store: folder.store,
    details: folder,
    result: () => resultWithFailures(folder),
    outline: () => folder.outline(),
    fields: (stage) => folder.fields(stage),
    rows: (stage) => folder.rows(stage),
    failures: (scope) => folder.failures(scope),
    unresolved: () => folder.unresolved(),
    filtered: () => folder.filtered(),
    explain: (query) => folder.explain(query),
    score: (request) => folder.score(request),
    savedScore: () => folder.savedScore(),
    idColumn: async () => (await folder.invocation()).job.seed_id_column,
    metadata: (stage) => folder.metadata(stage),
    cancel: () => folder.cancel(),
    async *files() {
      for await (const { key, size } of folder.files()) {
        yield { path: key, size, read: async () => Buffer.concat(await collect(folder.store.stream(key))) };
      }
    },
  };
}

async function resultWithFailures(folder: RunFolder): Promise<Result> {
  const [result, { job }] = await Promise.all([folder.result(), folder.invocation()]);
  if (!job.capture_terminal_failures) return result;
  return { ...result, terminal_failures: await captureFailures(folder) };
}
