import { hash } from 'node:crypto';
import { posix } from 'node:path';
import { Readable } from 'node:stream';
import { forEachParallel, fromPlain, getOwn } from '#base';
import { imagePaths } from '#columns';
import {
  againstOf,
  type Config,
  FanmillError,
  InvalidJobError,
  type Job,
  mapAgainst,
  parseWith,
  type ReviewInput,
  reviewSchema,
  type SeedSource,
  type Stage,
  stagesOf,
} from '#schema';
import { type FilesPage, MOST_UPLOAD_BYTES, uploadLinkSchema } from '#service';
import { openStore, type Store, type StoredObject } from '#store';
import { openSeed, seedFiles } from '#tables';
import type { Api } from './api.ts';
import { exchange, type Reply } from './wire.ts';

export const TRANSFERS_AT_ONCE = 6;

export interface Uploading {
  api: Api;
  /** Names the folder that the files go to. */
  uploadId: string;
  signal?: AbortSignal;
}

/** The job as a deployment can run it: a seed that lies on this machine is uploaded, and the job points at the copy. */
export async function withSeedUploaded(job: Job, uploading: Uploading): Promise<Job> {
  const given = stagesOf(job)[0]?.config.seed_config;
  const path = `${'stages' in job ? 'stages[0].' : ''}config.seed_config.source`;
  const seed = given ? { ...given, source: await uploadSeed(given.source, job, uploading, path) } : null;
  // A later stage reads the one before it, whatever seed its config names.
  const seeded = <T extends { config: Config }>(holder: T, index: number): T => ({
    ...holder,
    config: { ...holder.config, seed_config: index === 0 ? seed : null },
  });
  if (!('stages' in job)) return seeded(job, 0);
  const stages = job.stages.map((stage, index) => withAgainstUploaded(seeded(stage, index), index, uploading));
  return withOverridesUploaded({ ...job, stages: await Promise.all(stages) }, uploading);
}

/** For a workflow, or for what a resume says of one. */
export async function withOverridesUploaded<T extends ReviewInput>(holder: T, uploading: Uploading): Promise<T> {
  const given = parseWith(
    reviewSchema.shape.stage_output_overrides,
    holder.stage_output_overrides,
    'stage_output_overrides',
  );
  if (!given) return holder;
  const copies = Object.entries(given).map(async ([name, source]) => {
    const path = `stage_output_overrides.${name}`;
    return [name, await uploadSeed(source, null, apartFor(path, uploading), path)];
  });
  return { ...holder, stage_output_overrides: Object.fromEntries(await Promise.all(copies)) };
}

/** Each table goes to a folder of its own, where no glob of another finds it. */
function apartFor(table: string, uploading: Uploading): Uploading {
  const digits = hash('sha256', `${uploading.uploadId} ${table}`).slice(0, 12);
  return { ...uploading, uploadId: uploading.uploadId.slice(0, -digits.length) + digits };
}

async function withAgainstUploaded(stage: Stage, index: number, uploading: Uploading): Promise<Stage> {
  const copies = new Map<number, SeedSource>();
  for (const [step, source] of againstOf(stage)) {
    const apart = apartFor(`${index} ${step}`, uploading);
    copies.set(step, await uploadSeed(source, null, apart, `stages[${index}].reshape[${step}].against`));
  }
  return mapAgainst(stage, (source, step) => copies.get(step) ?? source);
}

/** With the `job`, the images that its columns read go along. */
async function uploadSeed(
  source: SeedSource,
  job: Job | null,
  uploading: Uploading,
  path: string,
): Promise<SeedSource> {
  if (source.seed_type === 'df') return { ...source, df: source.df.map((row) => fromPlain(row) as object) };
  if (source.seed_type === 'hf' || source.path.includes('://')) return source;
  const { folder, files, pattern } = await seedFiles(source, { path, openStore });
  const tooLarge = files.find(({ size }) => size > MOST_UPLOAD_BYTES);
  if (tooLarge) {
    const message = `${tooLarge.key} is over the 5 GiB that can be uploaded. Split it, or put it under one of the deployment's seed prefixes.`;
    throw new InvalidJobError({ path: `${path}.path`, message });
  }
  const images = job && source.seed_type === 'local' ? await imagesBeside(source, job, path, folder) : [];
  let remoteFolder = '';
  await forEachParallel([...files, ...images], TRANSFERS_AT_ONCE, async (file) => {
    remoteFolder = (await uploadFile(folder, file, uploading)).slice(0, -file.key.length);
  });
  return { ...source, path: remoteFolder + pattern };
}

/** The images that the seed's cells name from its own folder. The deployment reports those that are not there. */
async function imagesBeside(
  source: SeedSource,
  job: Job,
  path: string,
  folder: Pick<Store, 'stat'>,
): Promise<StoredObject[]> {
  const columns = stagesOf(job)
    .flatMap(({ config }) => config.columns)
    .flatMap((column) => ('multi_modal_context' in column ? (column.multi_modal_context ?? []) : []))
    .map(({ column_name }) => column_name);
  if (columns.length === 0) return [];
  const table = await openSeed(source, { path, idColumn: null, env: {}, openStore });
  const inspection = await table.inspect();
  const keys = new Set<string>();
  for await (const { rows } of inspection.done ? table.read(inspection.profile) : []) {
    const paths = rows.flatMap((row) => columns.flatMap((column) => imagePaths(getOwn(row, column) ?? null)));
    for (const named of paths) keys.add(posix.normalize(named));
  }
  const images: StoredObject[] = [];
  for (const key of keys) {
    const found = /^(?:\.\.)?\/|[\\:\0]/.test(key) ? null : await folder.stat(key);
    if (found) images.push({ key, size: found.size });
  }
  return images;
}

async function uploadFile(
  folder: Pick<Store, 'stream'>,
  { key, size }: StoredObject,
  uploading: Uploading,
): Promise<string> {
  const { api, uploadId, signal } = uploading;
  const link = await api.post('/uploads', uploadLinkSchema, { body: { filename: key, upload_id: uploadId }, signal });
  const headers = { 'content-length': String(size) };
  const prepare = async () => ({ method: 'PUT', headers, body: Readable.from(folder.stream(key)) });
  await exchange(new URL(link.url), prepare, async (reply) => (await accepted(reply, `upload ${key}`)).dump(), {
    signal,
  });
  return link.seed_path;
}

export function download<T>(file: FilesPage['files'][number], read: (body: Reply['body']) => Promise<T>): Promise<T> {
  const prepare = async () => ({ method: 'GET' });
  return exchange(new URL(file.url), prepare, async (reply) => read(await accepted(reply, `download ${file.path}`)));
}

async function accepted({ statusCode, body }: Reply, action: string): Promise<Reply['body']> {
  if (statusCode < 300) return body;
  await body.dump();
  throw new FanmillError('remote_failed', `Could not ${action}: the link answered with HTTP ${statusCode}.`);
}
