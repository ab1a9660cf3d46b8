import { createWriteStream, existsSync, statSync } from 'node:fs';
import { basename, dirname, resolve, sep } from 'node:path';
import type { Field, Row } from '#base';
import { isRunFile } from '#run';
import { InvalidJobError, parseWith } from '#schema';
import { openStore } from '#store';
import { Changes, type ExportFormat, exportRows, pickColumn, pickColumns, pickedPages } from '#tables';
import type { RunHandle } from '../backend.ts';
import { type Exported, type ExportOptions, formatOf, optionsSchema, unknownOptions } from './options.ts';
import { splitBy } from './split.ts';
import { checkFolder, isUrl } from '../load/file.ts';

type Chunks = AsyncIterable<Uint8Array | string>;

interface Table {
  fields: Field[];
  pages: () => AsyncIterable<Row[]>;
  /** Columns that no choice leaves out. */
  kept?: string[];
}

/** The warnings in `changes` are complete once the chunks have been read. */
export async function exportChunks(
  handle: RunHandle,
  format: ExportFormat,
  options: ExportOptions,
  changes: Changes,
): Promise<Chunks> {
  const table = await tableOf(handle, options, changes);
  return writerOf(table, format, options, changes)(table.pages());
}

export async function exportToFile(handle: RunHandle, file: string, options: ExportOptions): Promise<Exported> {
  checkFolder(dirname(file));
  const [format, changes] = [formatOf(file, options), new Changes()];
  const table = await tableOf(handle, options, changes);
  const write = writerOf(table, format, options, changes);
  const shares =
    options.split_by === undefined
      ? [{ file, pages: table.pages }]
      : await splitBy(pickColumn(table.fields, options.split_by, 'split_by'), table.pages, file);
  for (const share of shares) await writeWhole(handle, share.file, write(share.pages()));
  return { files: shares.map((share) => share.file), warnings: [...unknownOptions(options), ...changes.warnings] };
}

async function tableOf(handle: RunHandle, options: ExportOptions, changes: Changes): Promise<Table> {
  parseWith(optionsSchema, options);
  const { stage, processor } = options;
  const { details } = handle;
  if (!options.account && processor === undefined)
    return { fields: await handle.fields(stage), pages: () => handle.rows(stage) };
  if (!details || (options.account && handle.location === null)) {
    const message = 'needs a stored run, and not a preview';
    throw new InvalidJobError({ path: options.account ? 'account' : 'processor', message });
  }
  if (processor !== undefined)
    return { fields: await details.fields(stage, processor), pages: () => details.rows(stage, processor) };
  const { accountTable } = await import('./account.ts');
  return accountTable(await details.seedFields(), await handle.fields(stage), () => details.account(stage), changes);
}

function writerOf(
  { fields, kept = [] }: Table,
  format: ExportFormat,
  { columns, flatten = format === 'xlsx', raw }: ExportOptions,
  changes: Changes,
): (pages: AsyncIterable<Row[]>) => Chunks {
  const picked = pickColumns(fields, { columns: columns && [...columns, ...kept], flatten }, changes);
  return (pages) => exportRows(pickedPages(pages, picked), picked, format, { raw, changes });
}

type Placed = Pick<RunHandle, 'location'>;

function isFileOf({ location }: Placed, file: string): boolean {
  if (location === null) return false;
  const inFull = (name: string): string => (isUrl(name) ? name : resolve(name).replaceAll(sep, '/'));
  const [folder, path] = [inFull(location), inFull(file)];
  return path.startsWith(`${folder}/`) && isRunFile(path.slice(folder.length + 1));
}

export function checkOutside(run: Placed, file: string): void {
  if (!isFileOf(run, file)) return;
  throw new InvalidJobError({ path: file, message: "would stand among the run's own files; choose another place" });
}

/** Writes something made from a run, on disk or under `s3://`. The file appears whole or not at all. */
export async function writeWhole(run: Placed, file: string, chunks: AsyncIterable<Uint8Array | string>): Promise<void> {
  checkOutside(run, file);
  const existing = existsSync(file) ? statSync(file) : undefined;
  if (existing?.isDirectory()) throw new InvalidJobError({ path: file, message: 'is a folder; name a file to write' });
  if (!existing || existing.isFile()) return openStore(dirname(file)).putStream(basename(file), chunks);
  // A pipe or device must be written to, not replaced.
  const { pipeline } = await import('node:stream/promises');
  await pipeline(chunks, createWriteStream(file));
}
