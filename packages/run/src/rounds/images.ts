import { forEachParallel, type Row, stringifyJson } from '#base';
import { type Job, stagesOf } from '#schema';
import type { Store } from '#store';
import { stageFolder } from '../job/paths.ts';
import { MEDIA } from '../records/layout.ts';
import { GENERATED_IMAGE } from '../records/media.ts';

/**
 * Copies the images that these rows name, from this stage or an earlier one, into the stage's folder, and for the last
 * stage the run's. A plugin or a processor can move a path into any column, at any depth.
 */
export async function publishImages(store: Store, job: Job, index: number, rows: Row[]): Promise<void> {
  const stages = stagesOf(job).slice(0, index + 1);
  const folders = new Set([stageFolder(job, index), ...(index === stagesOf(job).length - 1 ? [''] : [])]);
  if (!stages.some(({ config }) => config.columns.some(({ column_type }) => column_type === 'image'))) return;
  const paths = new Set(rows.flatMap((row) => stringifyJson(row).match(GENERATED_IMAGE) ?? []));
  await forEachParallel(paths, 16, async (path) => {
    if (!(await store.stat(MEDIA + path))) return; // A seed can hold the paths of another run.
    for (const folder of folders) await store.copy(MEDIA + path, folder + path);
  });
}
