import { forEachParallel, range } from '#base';
import { StoreError } from '#schema';
import type { Store } from '#store';
import { encodeCheckedLines } from '../records/checked.ts';
import type { Segment, StageInput } from '../records/state.ts';
import { BUCKET_BYTES, regroup } from './buckets.ts';
import type { Checkpoints } from './checkpoints.ts';
import type { Order } from './order.ts';
import { bytesPerRow, fitsInMemory } from './sequence.ts';
import { chunkCount, chunkKey, readChunk } from './snapshot.ts';

/** So few rows are cheaper to fetch one by one, whatever the size of the seed. */
const FEW_ROWS = 200;

/** The passes that must be written out before positions `start..end` can be read in good time. */
export function passesToShuffle(input: StageInput, order: Order, start: number, end: number): number[] {
  if (!order.shuffle || end - start <= FEW_ROWS || fitsInMemory(input, order)) return [];
  return [...range(order.passAt(start), order.passAt(end - 1) + 1)].filter((pass) => !input.shuffled[pass]);
}

/** Writes one pass over the selected rows in its shuffled order. */
export async function writeShuffledPass(
  store: Store,
  checkpoints: Checkpoints,
  { input, order, pass, prefix }: { input: StageInput; order: Order; pass: number; prefix: string },
): Promise<Segment> {
  const rowBytes = bytesPerRow(input);
  const { chunk_rows } = input.segments[0] as Segment;
  const shuffled: Segment = { prefix, rows: order.size, chunk_rows, bytes: Math.round(rowBytes * order.size) };
  const bucketRows = chunk_rows * Math.max(1, Math.floor(BUCKET_BYTES / (rowBytes + 64) / chunk_rows));
  const permutation = order.permutation(pass);
  const sources = selectedChunks(input, order);
  await regroup(store, checkpoints, {
    name: prefix.slice(prefix.lastIndexOf('/') + 1),
    scratch: `${prefix}-buckets`,
    buckets: Math.ceil(order.size / bucketRows),
    sources: sources.length,
    async scatter(source) {
      const { segment, chunk, firstRow } = sources[source] as SelectedChunk;
      return (await readChunk(store, segment, chunk)).flatMap((line, offset): [number, string][] => {
        const row = firstRow + offset - order.first;
        if (row < 0 || row >= order.size) return [];
        const place = permutation.placeOf(row);
        return [[Math.floor(place / bucketRows), `${place % bucketRows}\t${line}`]];
      });
    },
    async gather(bucket, lines) {
      // An overlapping try that has finished removes the scratch files; its chunks must not be overwritten.
      if (lines.length !== Math.min(bucketRows, order.size - bucket * bucketRows)) {
        throw new StoreError('Another try of the plan has finished this shuffle.');
      }
      const placed = Array.from<string>({ length: lines.length });
      for (const line of lines) placed[Number.parseInt(line, 10)] = line.slice(line.indexOf('\t') + 1);
      await forEachParallel(range(0, Math.ceil(placed.length / chunk_rows)), 8, (chunk) =>
        store.put(
          chunkKey(shuffled, (bucket * bucketRows) / chunk_rows + chunk),
          encodeCheckedLines(placed.slice(chunk * chunk_rows, (chunk + 1) * chunk_rows)),
        ),
      );
    },
  });
  return shuffled;
}

interface SelectedChunk {
  segment: Segment;
  chunk: number;
  firstRow: number;
}

function selectedChunks(input: StageInput, order: Order): SelectedChunk[] {
  const chunks: SelectedChunk[] = [];
  let rowsBefore = 0;
  for (const segment of input.segments) {
    for (const chunk of range(0, chunkCount(segment))) {
      const firstRow = rowsBefore + chunk * segment.chunk_rows;
      const overlaps = firstRow < order.first + order.size && firstRow + segment.chunk_rows > order.first;
      if (overlaps) chunks.push({ segment, chunk, firstRow });
    }
    rowsBefore += segment.rows;
  }
  return chunks;
}
