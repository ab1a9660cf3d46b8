import { range } from '#base';
import { type Condition, FolderStore, type StoredObject } from '#store';
import { encodeChecked } from '../../packages/run/src/records/checked.ts';
import { batchKey, DATA_SET, markerKey, parseBatchKey, publishedKey } from '../../packages/run/src/records/layout.ts';
import type { Marker } from '../../packages/run/src/records/marker.ts';
import type { Ranges } from '../../packages/run/src/records/ranges.ts';

export interface MappedRound {
  round: string;
  batches: number;
  batchRows: number;
  /** The first batch's. */
  marker: Marker;
  /** The batches before this one have published their parts. */
  published: number;
}

/** A folder in which every batch seems to have ended as the first did. Their files are made up when they are asked for. */
export class MappedStore extends FolderStore {
  mapped: MappedRound | undefined;
  /** The batches whose parts have been copied to the data set since. */
  readonly copied = new Set<number>();

  override async get(key: string): ReturnType<FolderStore['get']> {
    const batch = this.#batchOf(key, 'markers');
    if (!this.mapped || batch === undefined) return super.get(key);
    return { body: Buffer.from(encodeChecked(markerOf(this.mapped, batch))), tag: 'made up' };
  }

  override async stat(key: string): ReturnType<FolderStore['stat']> {
    return this.#batchOf(key, 'parts') === undefined ? super.stat(key) : { size: this.#partBytes, tag: 'made up' };
  }

  override async copy(from: string, to: string, condition?: Condition): Promise<boolean> {
    const batch = this.#batchOf(from, 'parts');
    if (batch === undefined) return super.copy(from, to, condition);
    this.copied.add(batch);
    return true;
  }

  override async *list(prefix: string, after?: string): AsyncIterable<StoredObject> {
    const { mapped } = this;
    if (mapped && prefix === batchKey(mapped.round, 'markers')) {
      for (const batch of range(0, mapped.batches)) yield { key: markerKey(mapped.round, batch, 1), size: 1 };
    } else if (mapped && prefix.startsWith(DATA_SET)) {
      for (const batch of range(0, mapped.batches)) {
        if (batch < mapped.published || this.copied.has(batch)) {
          yield { key: publishedKey(DATA_SET, batch, mapped.batches), size: this.#partBytes };
        }
      }
    } else yield* super.list(prefix, after);
  }

  get #partBytes(): number {
    return this.mapped?.marker.parts[0]?.bytes ?? 0;
  }

  #batchOf(key: string, folder: 'markers' | 'parts'): number | undefined {
    return this.mapped && key.startsWith(batchKey(this.mapped.round, folder)) ? parseBatchKey(key)?.batch : undefined;
  }
}

function markerOf({ round, batchRows, marker }: MappedRound, batch: number): Marker {
  const offset = batch * batchRows;
  const moved = (runs: Ranges): Ranges => runs.map(([first, length]) => [first + offset, length]);
  return {
    ...marker,
    settled: moved(marker.settled),
    failures: marker.failures.map((failure) => ({ ...failure, seed_row_index: failure.seed_row_index + offset })),
    parts: marker.parts.map(
      (part) =>
        part && {
          ...part,
          key: part.key.replace(batchKey(round, 'parts', 0), batchKey(round, 'parts', batch)),
          span: [part.span[0] + offset, part.span[1] + offset],
          positions: moved(part.positions),
        },
    ),
  };
}
