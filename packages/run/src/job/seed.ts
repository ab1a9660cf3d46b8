/** Reads the job's own seed: its types, its snapshot, its ids and its images. */
import { forEachParallel, getOwn, namesOf, type PlainValue, type Row, suggest } from '#base';
import { imagePaths, referencedNames } from '#columns';
import { InvalidJobError, type Job, namesIn, type SeedSource, type Stage, stagesOf } from '#schema';
import type { Store } from '#store';
import { openSeed, type Table, type TableProfile } from '#tables';
import type { Runtime } from '../contract.ts';
import { seedImageKey } from '../records/media.ts';
import type { StageInput } from '../records/state.ts';
import type { Checkpoints } from '../rows/checkpoints.ts';
import { checkIds } from '../rows/ids.ts';
import { inputRows } from '../rows/order.ts';
import { encodeLine, type LinePage, type Snapshot, type SnapshotProgress, writeSnapshot } from '../rows/snapshot.ts';
import { pathIn } from './paths.ts';

export interface Seed {
  table: Table;
  profile: TableProfile;
  idColumn: string | null;
}

export function seedSourceOf(job: Job): SeedSource | null {
  return stagesOf(job)[0]?.config.seed_config?.source ?? null;
}

export function generatedNames(stages: Stage[]): string[] {
  const columns = stages.flatMap(({ config }) => config.columns);
  return columns.filter(({ column_type }) => column_type !== 'seed-dataset').map(({ name }) => name);
}

/** The first pass over the seed. It writes nothing but checkpoints. */
export async function inspectSeed(
  job: Job,
  source: SeedSource,
  runtime: Runtime,
  checkpoints: Checkpoints,
  signal?: AbortSignal,
): Promise<Seed> {
  const idColumn = job.seed_id_column;
  const stages = stagesOf(job);
  const made = new Set(generatedNames(stages));
  const steps = stages.flatMap(({ reshape }) => reshape ?? []);
  for (const step of steps) if ('as' in step) made.add(step.as);
  const named = [
    ...steps.flatMap(namesIn),
    ...stages.flatMap(({ config }) => referencedNames(config, runtime.plugins)),
  ];
  const path = pathIn(job, 0, 'config.seed_config.source');
  const wanted = named.filter((name) => !made.has(name));
  const seed = await inspectTable(source, { path, idColumn, wanted, signal }, runtime, checkpoints);
  if (idColumn !== null) checkIdField(seed, idColumn);
  return { ...seed, idColumn };
}

/** Opens any table that a job names, and finds its types. Its ids are not checked. */
export async function inspectTable(
  source: SeedSource,
  options: Pick<Parameters<typeof openSeed>[1], 'path' | 'idColumn' | 'wanted' | 'signal'>,
  runtime: Runtime,
  checkpoints: Checkpoints,
): Promise<Seed> {
  const table = await openSeed(source, {
    ...options,
    env: runtime.env,
    clock: runtime.clock,
    onNotice: (message) => runtime.onEvent?.({ type: 'notice', message }),
    openStore: (location) => runtime.openStore(location),
  });
  const profile = await checkpoints.run<PlainValue, TableProfile>('inspect', async ({ saved, checkpoint }) => {
    for (let from = saved; ; ) {
      const inspection = await table.inspect({ checkpoint: from, shouldPause: checkpoints.isDue });
      if (inspection.done) return inspection.profile;
      from = inspection.checkpoint;
      await checkpoint(() => inspection.checkpoint);
    }
  });
  if (profile.rowCount === 0)
    throw new InvalidJobError({ path: table.name, message: 'has no rows. A seed needs at least one.' });
  return { table, profile, idColumn: null };
}

/** The version of the rules that seeds are read by. */
export const READING = 2;

/** A run that version 0.1 began goes on with its copy of a seed that is now read otherwise, as the two can't be compared. */
export function olderCopyNote({ table, profile }: Seed, stored: StageInput): string | null {
  if (stored.reading !== undefined || !profile.revised || inputRows(stored) !== profile.rowCount) return null;
  return `${table.name} is now read otherwise than when the run began, so the run goes on with its own copy. Start a new run to read it afresh.`;
}

function checkIdField({ table, profile: { fields } }: Seed, idColumn: string): void {
  const kind = fields.find(({ name }) => name === idColumn)?.type.kind;
  if (kind && kind !== 'list' && kind !== 'struct') return;
  const message = kind
    ? `"${idColumn}" in ${table.name} holds a ${kind}. Name a column of text or numbers.`
    : `${table.name} has no column "${idColumn}".${suggest(idColumn, namesOf(fields))}`;
  throw new InvalidJobError({ path: 'seed_id_column', message });
}

/** Where a generation copies the tables that its job names. */
export interface CopyPlace {
  store: Store;
  runtime: Runtime;
  checkpoints: Checkpoints;
  generation: number;
  /** Go on with the copies that the run has, since their sources may be gone. */
  keep: boolean;
}

interface CopyOptions {
  /** Null only takes the digest, and checks nothing. */
  store: Store | null;
  prefix: string;
  checkpoints: Checkpoints;
  /** A digest depends on this, so it has to be that of any copy that this one is compared with. */
  chunkRows?: number | undefined;
  /** The columns whose cells may name images, which are then copied too. */
  images?: { columns: string[]; runtime: Runtime };
  /** Rows that will never be used keep only their ids. */
  isUsed?: ((row: number) => boolean) | undefined;
}

interface Cursor {
  at: PlainValue;
  row: number;
}

/** The second pass: copies the seed into the run, so that nothing that happens to the file can change the run. */
export async function copySeed(seed: Seed, options: CopyOptions): Promise<StageInput> {
  const { table, profile, idColumn } = seed;
  const { store, prefix, checkpoints, isUsed = () => true } = options;
  async function* read(from: Cursor | undefined): AsyncGenerator<LinePage<Cursor>> {
    let first = from?.row ?? 0;
    for await (const { rows, cursor } of table.read(profile, from?.at)) {
      if (store) await copyImages(store, table, rows, first, options);
      const lines = rows.map((row, offset) => {
        const index = first + offset;
        const seed_record_id = idColumn === null ? null : (getOwn(row, idColumn) ?? null);
        const head = { from: index, source_row_index: index, seed_record_id };
        return encodeLine(head, row, isUsed(index) ? profile.fields : []);
      });
      yield { lines, cursor: { at: cursor, row: first } };
      first += rows.length;
    }
  }
  const { segment, digest } = await checkpoints.run<SnapshotProgress<Cursor>, Snapshot>('seed', (resumption) =>
    writeSnapshot({ store, prefix, read, chunkRows: options.chunkRows, ...resumption }),
  );
  if (segment.rows !== profile.rowCount) {
    const message = 'changed while it was being read. Start again when it is complete.';
    throw new InvalidJobError({ path: table.name, message });
  }
  if (store && idColumn !== null) await checkIds(store, checkpoints, segment, { seed: table.name, column: idColumn });
  return { fields: profile.fields, segments: [segment], version: digest, shuffled: {} };
}

async function copyImages(store: Store, table: Table, rows: Row[], first: number, options: CopyOptions): Promise<void> {
  const { images, isUsed = () => true } = options;
  if (!images?.columns.length) return;
  const named = new Map<string, string>();
  rows.forEach((row, offset) => {
    for (const column of isUsed(first + offset) ? images.columns : []) {
      for (const path of imagePaths(getOwn(row, column) ?? null))
        named.set(path, `row ${first + offset + 1}, column "${column}"`);
    }
  });
  await forEachParallel(named, 8, async ([path, place]) => {
    if (await store.stat(seedImageKey(path))) return;
    const bytes = (await table.readBeside(path)) ?? (await images.runtime.readLocalImage?.(path));
    if (bytes) return store.put(seedImageKey(path), bytes);
    const message = `the image ${JSON.stringify(path)} can't be found. Give its path from the seed's folder, without "..".`;
    throw new InvalidJobError({ path: `${table.name}, ${place}`, message });
  });
}
