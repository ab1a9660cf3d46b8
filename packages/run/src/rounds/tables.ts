/** Turns a batch's finished rows into parts, together with the rows that earlier generations committed. */
import { counted, forEachParallel, type PlainValue, type Row, stringifyJson } from '#base';
import { type OutputRows, sketchRows } from '#columns';
import { Halt, stagesOf } from '#schema';
import type { Store } from '#store';
import { writeParquet } from '#tables';
import { stageFolder } from '../job/paths.ts';
import { MEDIA } from '../records/layout.ts';
import type { Marker } from '../records/marker.ts';
import { GENERATED_IMAGE } from '../records/media.ts';
import { putPart, readPart } from '../records/parts.ts';
import { fromRanges } from '../records/ranges.ts';
import type { WorkRow } from '../records/work-row.ts';
import { alteredCells } from './altered.ts';
import type { BatchTry, StageView } from './kind.ts';
import { partPrefix } from './round.ts';

/** Runs the processors over the new rows, and writes each table. Earlier rows stay if `keeps` says so. */
export async function writeTables(
  batch: BatchTry,
  done: WorkRow[],
  keeps: (position: number) => boolean = () => true,
): Promise<Pick<Marker, 'parts' | 'sketch' | 'altered'>> {
  const { context, prior, view } = batch;
  const { store } = context;
  const { pipeline, config, stage } = await batch.compiled();
  const tables = done.length > 0 ? await pipeline.run(done.map(({ values }) => values)) : [];
  const survivors = tables[0]?.sources ?? [];
  if (view.policy.gate && survivors.length !== done.length) {
    throw new Halt(
      'processor_failed',
      `The processors removed ${counted(done.length - survivors.length, 'accepted row')}, and must keep them all. ` +
        'Filter with the predicate, or in output_processors.',
    );
  }
  const produced = survivors.map((source) => (done[source] as WorkRow).values);
  let sketch: PlainValue = prior.sketch;
  const parts: Marker['parts'] = [];
  for (const [table, { fields }] of pipeline.tables.entries()) {
    const earlier = prior.parts[table] ?? null;
    const added: OutputRows = tables[table] ?? { rows: [], sources: [] };
    const earlierPositions = earlier ? fromRanges(earlier.positions) : [];
    if (added.rows.length === 0 && earlierPositions.every(keeps)) {
      parts.push(earlier);
      continue;
    }
    let { rows } = added;
    let positions = added.sources.map((source) => (done[source] as WorkRow).position);
    if (earlier) {
      const earlierRows = await readPart(store, earlier.key, earlier, fields);
      const all = [
        ...pair(earlierPositions, earlierRows).filter(([position]) => keeps(position)),
        ...pair(positions, rows),
      ];
      all.sort(([a], [b]) => a - b);
      [positions, rows] = [all.map(([position]) => position), all.map(([, row]) => row)];
    }
    if (table === 0) {
      const fresh = earlier && new Map(done.map(({ position, values }) => [position, values]));
      const generated = fresh ? rows.map((row, at) => fresh.get(positions[at] as number) ?? row) : produced;
      sketch = sketchRows(config.columns, fields, rows, positions, stage.config.profilers, generated);
    }
    const key = `${partPrefix(batch)}.${table}.part`;
    const body = rows.length > 0 && (await writeParquet(rows, fields));
    parts.push(body ? await putPart(store, key, body, positions, prior.generation > 0) : null);
  }
  await publishImages(store, view, produced);
  return { parts, sketch, ...(pipeline.filters && { altered: alteredCells(pipeline, config, prior, done, tables) }) };
}

function pair(positions: number[], rows: Row[]): [number, Row][] {
  return positions.map((position, at) => [position, rows[at] as Row]);
}

/**
 * Copies the images that these rows name, from this stage or an earlier one, into the stage's folder, and for the last
 * stage the run's. A plugin or a processor can move a path into any column, at any depth.
 */
async function publishImages(store: Store, { job, index }: StageView, rows: Row[]): Promise<void> {
  const stages = stagesOf(job).slice(0, index + 1);
  const folders = new Set([stageFolder(job, index), ...(index === stagesOf(job).length - 1 ? [''] : [])]);
  if (!stages.some(({ config }) => config.columns.some(({ column_type }) => column_type === 'image'))) return;
  const paths = new Set(rows.flatMap((row) => stringifyJson(row).match(GENERATED_IMAGE) ?? []));
  await forEachParallel(paths, 16, async (path) => {
    if (!(await store.stat(MEDIA + path))) return; // A seed can hold the paths of another run.
    for (const folder of folders) await store.copy(MEDIA + path, folder + path);
  });
}
