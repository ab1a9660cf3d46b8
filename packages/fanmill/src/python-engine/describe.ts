import { join } from 'node:path';
import type { Field } from '#base';
import type { Result } from '#schema';
import { openStore } from '#store';
import type { RunHandle } from '../backend.ts';
import { exportToFile } from '../export.ts';
import type { Profile, Run } from '../run.ts';

/** What Python needs beside a data set's files. Only the fields tell JSON text from other text. */
interface Described {
  fields: Field[];
  seed_columns: string[];
  profile: Profile | null;
}

export interface RunDescription extends Described {
  result: Result;
  location: string | null;
}

export async function describeRun(run: Run, handle: RunHandle): Promise<RunDescription> {
  const [fields, profile, outline] = await Promise.all([run.fields(), run.profile(), handle.outline()]);
  return { result: run.result, location: run.location, fields, profile, seed_columns: outline[0]?.seed_columns ?? [] };
}

/** Lays a preview out as a run's folder is, so that Python reads both in one way. */
export async function savePreview(handle: RunHandle, folder: string): Promise<void> {
  await exportToFile(handle, join(folder, 'parquet-files', 'batch_00000.parquet'), {});
  if (!handle.store) return;
  const store = openStore(folder);
  for await (const file of handle.files()) {
    if (/^(?:processors-files|images)\//.test(file.path)) await store.put(file.path, await file.read());
  }
}
