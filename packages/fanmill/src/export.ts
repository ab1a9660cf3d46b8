import { createWriteStream, existsSync, statSync } from 'node:fs';
import { basename, dirname, extname, resolve, sep } from 'node:path';
import { isRunFile } from '#run';
import { InvalidJobError } from '#schema';
import { openStore } from '#store';
import { type ExportFormat, exportRows } from '#tables';
import type { RunHandle } from './backend.ts';
import { checkFolder, isUrl } from './load/file.ts';

export const EXPORT_FORMATS = ['jsonl', 'csv', 'parquet'] as const satisfies ExportFormat[];

export interface ExportOptions {
  /** By default the one that the file's name ends in. */
  format?: ExportFormat;
  /** A stage of a workflow, in place of the run's data set. */
  stage?: string;
}

export async function exportChunks(
  handle: RunHandle,
  format: ExportFormat,
  stage?: string,
): Promise<AsyncIterable<Uint8Array | string>> {
  return exportRows(handle.rows(stage), await handle.fields(stage), format);
}

export async function exportToFile(handle: RunHandle, file: string, options: ExportOptions): Promise<void> {
  checkFolder(dirname(file));
  await writeWhole(handle, file, await exportChunks(handle, formatOf(file, options), options.stage));
}

type Placed = Pick<RunHandle, 'location'>;

function isFileOf({ location }: Placed, file: string): boolean {
  if (location === null) return false;
  const [folder, path] = [location, file].map((name) => (isUrl(name) ? name : resolve(name).replaceAll(sep, '/'))) as [
    string,
    string,
  ];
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

export function formatOf(file: string, { format }: ExportOptions): ExportFormat {
  const wanted = format ?? extname(file).slice(1).toLowerCase();
  const known = EXPORT_FORMATS.find((candidate) => candidate === wanted);
  if (known) return known;
  throw new InvalidJobError({ path: file, message: `needs a format: one of ${EXPORT_FORMATS.join(', ')}` });
}
