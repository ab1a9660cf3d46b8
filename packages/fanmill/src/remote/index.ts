import { randomUUID } from 'node:crypto';
import { isAbsolute } from 'node:path';
import type * as z from 'zod';
import { type Amendments, ResumeMismatchError, RunExistsError } from '#run';
import { diffSchema, estimateSchema, FanmillError, InvalidJobError, type Job } from '#schema';
import { acceptedSchema, previewSchema, validationSchema } from '#service';
import { openStore, type Store } from '#store';
import type { Backend, CallOptions, CreateRequest, EndedRun, ResumeRequest } from '../backend.ts';
import { DEFAULT_ARTIFACT_PATH, DEFAULT_DATASET_NAME, inside } from '../local/backend.ts';
import { findOrigin, type Origin, saveOrigin } from '../origin.ts';
import { Api } from './api.ts';
import type { RemoteOptions } from './auth.ts';
import { downloadRun } from './download.ts';
import { previewHandle, RemoteRun } from './handles.ts';
import { type Uploading, withOverridesUploaded, withSeedUploaded } from './transfer.ts';
import { watch } from './watch.ts';

export type { RemoteOptions };

type SentJob = Omit<Job, 'reuse_from' | 'refresh'> & Partial<Job>;

/** Runs jobs on a deployment, or under `fanmill serve`. */
export function remoteBackend(url: string, options: RemoteOptions = {}): Backend {
  const api = new Api(url, options);
  const send = async <T>(path: string, schema: z.ZodType<T>, job: Job, call: CallOptions, query = {}): Promise<T> => {
    const { simulate, signal } = call;
    const body = await jobToSend(job, { api, uploadId: randomUUID(), signal });
    return api.post(path, schema, { body, query: { simulate, ...query }, signal, repeatable: path !== '/preview' });
  };
  return {
    async validate(job, call) {
      const { stages, warnings } = await send('/validate', validationSchema, job, call);
      return { stages, warnings };
    },
    estimate: (job, call) => send('/estimate', estimateSchema, job, call),
    checkModels: async (job, call) =>
      (await send('/validate', validationSchema, job, call, { check_models: true })).checked_models,
    async preview(job, request) {
      const preview = await send('/preview', previewSchema, job, request, { rows: request.rows });
      const handle = previewHandle(preview);
      return { result: await handle.result(), handle, projected_rows: preview.projected_rows };
    },
    create: (job, request) => create(api, job, request),
    async resume(run, request, amendments) {
      const uploaded = await withOverridesUploaded(amendments, { api, uploadId: randomUUID(), signal: request.signal });
      return follow(api, await resume(api, runAt(api, run), request, uploaded), request);
    },
    async diff(a, b, { out }) {
      if (out !== undefined) {
        const message = "can't be written from remote runs. Give their s3:// prefixes in place of their ids.";
        throw new InvalidJobError({ path: 'out', message });
      }
      return api.get(`${runAt(api, b).path}/diff`, diffSchema, { from: idAt(api, a) });
    },
    async open(run) {
      const handle = runAt(api, run);
      await handle.state();
      return handle;
    },
  };
}

async function create(api: Api, job: Job, request: CreateRequest): Promise<EndedRun> {
  const target = targetOf(request);
  const origin = await originToResume(target, job, request);
  if (origin) await checkCanResume(runAt(api, origin.location), request);
  // A folder's rows name their files' paths, so a resume uploads to the same place.
  const upload_id = origin?.upload_id ?? randomUUID();
  const uploaded = await jobToSend(job, { api, uploadId: upload_id, signal: request.signal });
  const runId = await (origin
    ? resume(api, runAt(api, origin.location), request, { job: uploaded })
    : start(api, uploaded, request));
  const run = new RemoteRun(api, runId);
  if (target) await saveOrigin(target, { location: run.location, upload_id });
  const ended = await follow(api, runId, request);
  if (target) await downloadRun(api, run.path, target);
  return ended;
}

function targetOf({ out, artifact_path, dataset_name }: CreateRequest): Store | null {
  if (out !== undefined) return openStore(out);
  if (artifact_path === undefined && dataset_name === undefined) return null;
  return openStore(inside(artifact_path ?? DEFAULT_ARTIFACT_PATH, dataset_name ?? DEFAULT_DATASET_NAME));
}

/** Refuses a folder that the download would overwrite, unless it is the copy of a run that is to be resumed. */
async function originToResume(target: Store | null, job: Job, request: CreateRequest): Promise<Origin | null> {
  const resumes = job.resume !== 'never' || request.retry_failed;
  const found = target && (await findOrigin(target));
  if (found && resumes) return found;
  if (target && (found || (await holdsRun(target)))) {
    const advice = found
      ? 'set resume to go on with it, or choose another folder'
      : 'choose another folder for a remote run';
    throw new RunExistsError({ path: target.location, message: `already holds a run; ${advice}` });
  }
  if (job.resume === 'always' || request.retry_failed) {
    const message = 'needs, as out, the folder that a remote run was downloaded into; or resume the run by its URL';
    throw new InvalidJobError({ path: 'resume', message });
  }
  return null;
}

async function holdsRun(target: Store): Promise<boolean> {
  for (const prefix of ['_work/', 'parquet-files/']) {
    for await (const _file of target.list(prefix)) return true;
  }
  return false;
}

/** A deployment resumes a run as it began, and a caller who asks for a simulation must not be billed. */
async function checkCanResume(run: RemoteRun, { simulate = false }: CallOptions): Promise<void> {
  const { simulated } = await run.state();
  if (simulated === simulate) return;
  const message = `the run's replies are ${simulated ? 'simulated' : 'real'}. Start a new run in another folder.`;
  throw new ResumeMismatchError({ path: 'simulate', message });
}

async function start(api: Api, job: SentJob, { simulate }: CallOptions): Promise<string> {
  const call = { body: { ...job, resume: 'never' }, query: { simulate }, idempotencyKey: randomUUID() };
  return (await api.post('/runs', acceptedSchema, call)).run_id;
}

async function resume(
  api: Api,
  run: RemoteRun,
  { retry_failed, signal }: ResumeRequest,
  changes: Amendments | { job: SentJob },
): Promise<string> {
  const call = { body: { retry_failed, ...changes }, idempotencyKey: randomUUID() };
  for (;;) {
    try {
      return (await api.post(`${run.path}/resume`, acceptedSchema, call)).run_id;
    } catch (error) {
      // A large seed is compared with the run's over several requests.
      if (!(error instanceof FanmillError && error.code === 'checking_seed')) throw error;
      if (signal?.aborted) throw new FanmillError('cancelled', 'The request was cancelled.');
    }
  }
}

function follow(api: Api, run_id: string, request: ResumeRequest): Promise<EndedRun> {
  const run = new RemoteRun(api, run_id);
  request.onBegin?.({ run_id, location: run.location });
  return watch(run, request);
}

/** A deployment of an earlier release refuses a field that it doesn't know, so a newer one is sent only if it is used. */
async function jobToSend(job: Job, uploading: Uploading): Promise<SentJob> {
  const { reuse_from, refresh, ...rest } = await withSeedUploaded(await withRunId(uploading.api, job), uploading);
  return { ...rest, ...(reuse_from !== null && { reuse_from }), ...(refresh.length > 0 && { refresh }) };
}

/** A deployment knows the run to reuse by its id, and a caller may give its URL or the folder of its download. */
async function withRunId(api: Api, job: Job): Promise<Job> {
  if (job.reuse_from === null) return job;
  const origin = isAbsolute(job.reuse_from) ? await findOrigin(openStore(job.reuse_from)) : null;
  return { ...job, reuse_from: idAt(api, origin?.location ?? job.reuse_from) };
}

function runAt(api: Api, run: string): RemoteRun {
  return new RemoteRun(api, idAt(api, run));
}

/** A run by its id or URL. A URL of another deployment is refused, since this deployment's credentials would go to it. */
function idAt(api: Api, run: string): string {
  const id = run.startsWith(`${api.base}/runs/`) ? run.slice(`${api.base}/runs/`.length).replace(/\/$/, '') : run;
  if (/^[\w-]+$/.test(id)) return id;
  throw new InvalidJobError({ path: run, message: `is not the id or URL of a run at ${api.base}` });
}
