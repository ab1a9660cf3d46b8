import { join } from 'node:path';
import type { Result } from '#schema';
import { openStore } from '#store';
import type { RunHandle } from '../backend.ts';
import { exportToFile } from '../exporting/export.ts';
import type { Profile, Run } from '../sdk/run.ts';

/** What Python needs beside a run's files. */
export interface RunDescription {
  result: Result;
  location: string | null;
  /** A plain job has one. */
  stages: { seed_columns: string[]; profile: Profile | null }[];
}

export async function describeRun(run: Run, handle: RunHandle): Promise<RunDescription> {
  const { result, location } = run;
  const stages = (await handle.outline()).map(async ({ name, seed_columns }) => ({
    seed_columns,
    profile: await run.profile(result.stages.length > 0 ? name : undefined),
  }));
  return { result, location, stages: await Promise.all(stages) };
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
