import { collect, mapOrdered } from '#base';
import { stagesOf } from '#schema';
import type { Store } from '#store';
import type { Closer } from '../context/context.ts';
import { stageFolder } from '../job/paths.ts';
import { readInvocation } from '../records/invocation.ts';
import { unlessDamaged } from '../records/io.ts';
import { batchKey, DATA_SET, publishedKey } from '../records/layout.ts';
import { type Marker, NO_MARKER, scanMarkers, STORE_WIDTH, voidMarker } from '../records/marker.ts';
import { countRanges } from '../records/ranges.ts';
import { batchCount, batchSize, type Round } from '../records/state.ts';
import { readFailures, readIndex, readProfile } from '../records/tally.ts';
import type { StageView } from '../rounds/kind.ts';
import { type Output, outputOf, partsOf, tablesOf } from '../rounds/output.ts';
import { kindOf } from '../rounds/stage-view.ts';
import { mendPublished, mendWithSpare, NO_REPAIRS, type Repairs } from './part.ts';

export interface RoundReport extends Repairs {
  /** The rows that its markers have ended. */
  ended: number;
  /** A file whose rows can be neither restored nor made again. */
  lost: string | null;
}

type Place = { from: number; report: RoundReport };

/** Mends the parts of a round, and voids the marker of each batch whose rows must be made again. */
export function mendRound(context: Closer, view: StageView, round: Round): Promise<RoundReport> {
  const { store, generation, closing } = context;
  // Only the rows of a round that publishes may be made again. Later rounds have read those of any other.
  const { publishes } = kindOf(view, round);
  return closing.run<Place, RoundReport>(`mend/${round.id}`, async ({ saved, checkpoint }) => {
    const report = saved?.report ?? { ...NO_REPAIRS, ended: 0, lost: null };
    const check = { store, generation, wasPublished: view.stored.published_by > 0, repairs: report };
    const tables = tablesOf(view.stored);
    const keysOf = await publishedKeys(store, view);
    const remake = (batch: number, marker: Marker, rows: number): Promise<Marker> => {
      report.remade += rows;
      report.republish = true;
      return voidMarker(store, round.id, batch, marker);
    };
    const markers = scanMarkers(store, round, {
      from: saved?.from,
      upTo: generation - 1,
      async replaceDamaged(batch, stored, error) {
        if (!publishes) throw error;
        return remake(batch, { ...NO_MARKER, generation: stored }, batchSize(round, batch));
      },
      async settle(batch, marker) {
        for (const [table, part] of marker.parts.entries()) {
          if (!part) continue;
          if (!publishes) {
            if (!(await mendWithSpare(check, part))) report.lost ??= part.key;
          } else if (!(await mendPublished(check, part, keysOf(tables[table] as Output, batch)))) {
            return remake(batch, marker, countRanges(marker.settled));
          }
        }
        return marker;
      },
    });
    for await (const { batch, marker } of markers) {
      report.ended += countRanges(marker.settled) + marker.failures.length;
      await checkpoint(() => ({ from: batch + 1, report }));
    }
    // A marker that has been deleted shows only as rows that the tally has and the markers lack.
    const missing = Math.max(0, endedIn(round) - report.ended - report.remade);
    if (publishes) report.remade += missing;
    else if (missing > 0) report.lost ??= batchKey(round.id, 'markers');
    return report;
  });
}

/** Whether a closed round's tally, and the files that reduce made with it, still hold. */
export async function isCounted(store: Store, round: Round, { ended }: RoundReport): Promise<boolean> {
  if (ended !== endedIn(round)) return false;
  return (await unlessDamaged(readProfile(store, round))) !== undefined && hasIntactLists(store, round);
}

/** Whether a closed round's index and failures can be read to their ends. */
export async function hasIntactLists(store: Store, round: Round): Promise<boolean> {
  const read = async (): Promise<boolean> => {
    await readIndex(store, round);
    for await (const _ of readFailures(store, round));
    return true;
  };
  return (await unlessDamaged(read())) ?? false;
}

/** Mends the rows that a callback picked. False if it has to pick them again. */
export async function mendPicked(context: Closer, view: StageView, repairs: Repairs): Promise<boolean> {
  const { store, generation } = context;
  const output = outputOf(view);
  const keysOf = await publishedKeys(store, view);
  const check = { store, generation, wasPublished: view.stored.published_by > 0, repairs };
  const parts = await unlessDamaged(partsOf(store, output));
  const mended = await collect(
    mapOrdered(parts ?? [], STORE_WIDTH, ({ part, batch }) => mendPublished(check, part, keysOf(output, batch))),
  );
  return parts !== undefined && mended.every(Boolean);
}

function endedIn({ tally }: Round): number {
  return tally.settled + tally.failed;
}

/** A workflow's last output is published twice: in its stage's folder, and as the run's data set. */
async function publishedKeys(store: Store, view: StageView): Promise<(output: Output, batch: number) => string[]> {
  const { job, state } = view;
  const folder = stageFolder(job, view.index);
  // The files are those of the generation before, which may have paused at an earlier stage.
  const before = folder === '' ? undefined : await unlessDamaged(readInvocation(store, state.verified));
  const isLast = folder !== '' && view.index === stagesOf(before?.job ?? job).length - 1;
  return (output, batch) => {
    const isDataSet = isLast && outputOf(view).folder === output.folder;
    const folders = [folder + output.folder, ...(isDataSet ? [DATA_SET] : [])];
    return folders.map((one) => publishedKey(one, batch, batchCount(output.round as Round)));
  };
}
