import { existsSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isRow, type Row, type Value } from '#base';
import {
  againstOf,
  allStagesOf,
  asJobDocument,
  InvalidJobError,
  type Job,
  mapOverridePaths,
  parseJob,
  plainJobSchema,
  REVIEW_FIELDS,
  stagesOf,
  withSeed,
} from '#schema';
import type { JobOverrides, JobSource } from '../options.ts';
import { downloadDocument, importModule, inFile, isUrl, isWebUrl, locate, readDocument } from './file.ts';

export interface LoadedJob {
  /** Checked, with its configs inline and its local paths absolute. */
  job: Job;
  /** What had to be guessed of its files. */
  notes: string[];
  /** Adds, to an error's problems, the file that each field came from. */
  explain(error: unknown): unknown;
}

/** The file behind each field path, the most specific first. A field that an option set has none. */
type Origins = [path: string, file: string | undefined][];

/** Reads a job and the configs that it names, and lays the caller's options over it. */
export async function loadJob(source: JobSource, overrides: JobOverrides = {}): Promise<LoadedJob> {
  const file = source instanceof URL ? pathOf(source) : typeof source === 'string' ? source : undefined;
  const origins: Origins = ['stages', ...REVIEW_FIELDS, ...Object.keys(plainJobSchema.shape)].map((key) => [key, file]);
  const fileOf = (path: string): string | undefined =>
    origins.find(([field]) => path.startsWith(field) && /^(?:$|[.[])/.test(path.slice(field.length)))?.[1];
  const notes: string[] = [];
  const given = file === undefined ? source : await readJobFile(file, notes);

  const document = attributed(
    () => ({ ...asJobDocument(given) }),
    () => file,
  );
  const holders = stageHolders(document);
  for (const [prefix, holder] of holders) {
    if (typeof holder.config !== 'string') continue;
    const path = nearer(locate(holder.config, foldersOf(file)));
    holder.config = (await readJobFile(path, notes)) as Value;
    origins.unshift([`${prefix}config`, path]);
  }
  for (const path of applyOverrides(document, holders[0] ?? ['', {}], overrides)) origins.unshift([path, undefined]);

  const isKnown = (path: string): boolean => origins.some(([field]) => path.startsWith(field));
  const job = attributed(
    () => parseJob(document),
    (path) => (isKnown(path) ? fileOf(path) : file),
  );
  for (const [index, { config }] of stagesOf(job).entries()) {
    const seed = config.seed_config?.source;
    if (!seed || seed.seed_type === 'df' || seed.seed_type === 'hf') continue;
    const seedFile = fileOf(`${holders[index]?.[0]}config.seed_config.source`);
    seed.path = locate(seed.path, seedFile === undefined ? [] : foldersOf(seedFile, file));
  }
  for (const [, source] of allStagesOf(job).flatMap(againstOf)) {
    if (source.seed_type !== 'df' && source.seed_type !== 'hf') source.path = locate(source.path, foldersOf(file));
  }
  if ('stages' in job && job.stage_output_overrides) {
    const folders = foldersOf(fileOf('stage_output_overrides'));
    job.stage_output_overrides = mapOverridePaths(job.stage_output_overrides, (path) => locate(path, folders));
  }
  const reuseFile = fileOf('reuse_from');
  if (job.reuse_from !== null) job.reuse_from = locateRun(job.reuse_from, foldersOf(reuseFile));
  return { job, notes, explain: (error) => inFile(error, ({ path }) => fileOf(path)) };
}

function attributed<T>(step: () => T, fileOf: (path: string) => string | undefined): T {
  try {
    return step();
  } catch (error) {
    throw inFile(error, ({ path }) => fileOf(path));
  }
}

function pathOf(url: URL): string {
  return url.protocol === 'file:' ? fileURLToPath(url) : url.href;
}

function readJobFile(file: string, notes: string[]): Promise<unknown> {
  const note = (message: string): void => void notes.push(message);
  if (isWebUrl(file)) return downloadDocument(file, note);
  if (/\.[cm]?[jt]s$/i.test(file)) return importModule(file);
  if (!/\.py$/i.test(file)) return readDocument(file, note);
  const message =
    'is Python: run it with the fanmill package, or save the config with `builder.write_config("job.yaml")` and pass that';
  throw new InvalidJobError({ path: file, message });
}

/** Where a relative path is looked for: beside each file, then in the working directory. */
function foldersOf(...files: (string | undefined)[]): string[] {
  const local = files.filter((file): file is string => file !== undefined && !isUrl(file));
  return [...local.map((file) => dirname(locate(file, []))), resolve()];
}

/** The id of a remote run stays as it is. */
function locateRun(run: string, folders: string[]): string {
  const path = locate(run, folders);
  return /^\d{8}-\d{6}-[0-9a-f]+$/.test(run) && !existsSync(path) ? run : path;
}

/** The shorter way to name a file in a message. */
function nearer(path: string): string {
  const fromHere = isUrl(path) ? path : relative('.', path);
  return fromHere.startsWith('..') ? path : fromHere;
}

/** The maps that hold a `config`, with their path prefixes. They are copies, so the caller's job stays as it is. */
function stageHolders(document: Row): [prefix: string, holder: Row][] {
  if (!Array.isArray(document.stages)) return [['', document]];
  const stages = document.stages.map((stage) => (isRow(stage) ? { ...stage } : stage));
  document.stages = stages;
  return stages.map((stage, index) => [`stages[${index}].`, isRow(stage) ? stage : {}]);
}

/** Returns the paths of the fields that it set. */
function applyOverrides(document: Row, [prefix, first]: [string, Row], overrides: JobOverrides): string[] {
  const { seed, num_records, run_config: given, budget, wait_for_provider, ...settings } = overrides;
  const run_config = wait_for_provider === undefined ? given : { ...given, wait_for_provider };
  const paths: string[] = [];
  const set = (target: Row, at: string, values: object): Row => {
    for (const [key, value] of Object.entries(values)) {
      if (value === undefined) continue;
      target[key] = value as Value;
      paths.push(at + key);
    }
    return target;
  };
  set(document, '', settings);
  set(first, prefix, { num_records });
  for (const [key, values] of Object.entries({ run_config, budget })) {
    if (values) document[key] = set(isRow(document[key]) ? { ...document[key] } : {}, `${key}.`, values);
  }
  const seeded = seed === undefined ? first : withSeed(first, seed);
  if (seeded !== first) {
    Object.assign(first, seeded);
    paths.push(`${prefix}config.seed_config.source`);
  }
  return paths;
}
