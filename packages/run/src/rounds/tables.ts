/** Turns a batch's finished rows into parts, together with the rows that earlier generations committed. */
import { counted, type PlainValue, type Row } from '#base';
import { type OutputRows, sketchRows } from '#columns';
import { Halt } from '#schema';
import { writeParquet } from '#tables';
import type { Marker } from '../records/marker.ts';
import { putPart, readPart } from '../records/parts.ts';
import { fromRanges } from '../records/ranges.ts';
import type { WorkRow } from '../records/work-row.ts';
import { alteredCells } from './altered.ts';
import { publishImages } from './images.ts';
import type { BatchTry } from './kind.ts';
import { partPrefix } from './round.ts';

/** Runs the processors over the new rows, and writes each table. Earlier rows stay if `keeps` says so. */
export async function writeTables(
  batch: BatchTry,
  done: WorkRow[],
  keeps: (position: number) => boolean = () => true,
): Promise<Pick<Marker, 'parts' | 'sketch' | 'altered'>> {
  const {
    context: { store, job },
    prior,
    view,
  } = batch;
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
      const fresh = new Map(done.map(({ position, values }) => [position, values]));
      const generated = rows.map((row, at) => fresh.get(positions[at] as number) ?? row);
      sketch = sketchRows(config.columns, fields, rows, positions, stage.config.profilers, generated);
    }
    const key = `${partPrefix(batch)}.${table}.part`;
    parts.push(
      rows.length === 0
        ? null
        : await putPart(store, key, await writeParquet(rows, fields), positions, prior.generation > 0),
    );
  }
  const produced = survivors.map((source) => (done[source] as WorkRow).values);
  await publishImages(store, job, view.index, produced);
  return { parts, sketch, ...(pipeline.filters && { altered: alteredCells(pipeline, config, prior, done, tables) }) };
}

function pair(positions: number[], rows: Row[]): [number, Row][] {
  return positions.map((position, at) => [position, rows[at] as Row]);
}
