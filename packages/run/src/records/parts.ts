import type { Field, Row } from '#base';
import type { Store } from '#store';
import { readParquet } from '#tables';
import { fingerprintOf, readFingerprinted } from './checked.ts';
import type { MarkedPart, Part } from './marker.ts';
import { toRanges } from './ranges.ts';

export async function readPart(store: Store, key: string, part: Part, fields: readonly Field[]): Promise<Row[]> {
  return readParquet(await readFingerprinted(store, key, part), fields);
}

export async function putPart(
  store: Store,
  key: string,
  body: Uint8Array,
  positions: number[],
  replaces: boolean,
): Promise<MarkedPart> {
  await store.put(key, body);
  const span: [number, number] = [positions[0] as number, positions.at(-1) as number];
  return { key, rows: positions.length, ...fingerprintOf(body), replaces, span, positions: toRanges(positions) };
}
