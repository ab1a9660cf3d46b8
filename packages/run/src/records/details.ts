/** What `explain` shows of a lost row. It may hold anything, so it is kept apart from markers and failure records. */
import * as z from 'zod';
import { clipped, isClipped, isRow, mapValues, type Row, stringifyJson, type Value } from '#base';
import { type CellDetail, cellDetail } from '#schema';
import type { Store } from '#store';
import { encodeCheckedLines, readCheckedLines } from './checked.ts';
import { decode, unlessDamaged } from './io.ts';
import type { Marker } from './marker.ts';

const rowDetailSchema = cellDetail.extend({
  /** The cells that the stage had made. */
  cells: z.custom<Row>(isRow),
});
export type RowDetail = z.output<typeof rowDetailSchema>;

const lineSchema = z.object({ row: z.int(), generation: z.int(), detail: rowDetailSchema });
export type DatedDetail = z.output<typeof lineSchema>;

/** The most characters that one row's detail takes, as JSON. */
export const DETAIL_SIZE = 64_000;
/** Each is tried in turn, until the whole fits. */
const CUTS = [
  { characters: 32_000, replies: 24, cells: 500 },
  { characters: 8_000, replies: 24, cells: 500 },
  { characters: 2_000, replies: 12, cells: 200 },
  { characters: 500, replies: 6, cells: 50 },
  { characters: 120, replies: 2, cells: 10 },
];

export async function writeDetails(store: Store, key: string, details: DatedDetail[]): Promise<void> {
  await store.put(key, encodeCheckedLines(details.map((line) => stringifyJson(line))));
}

/** Null for a row whose batch was lost, for a failure that an older version recorded, and if the file is damaged. */
export async function findDetail(
  store: Store,
  marker: Marker,
  row: number,
  generation: number,
): Promise<RowDetail | null> {
  for (const key of marker.details.toReversed()) {
    const line = (await unlessDamaged(readCheckedLines(store, key)))?.find((text) =>
      text.startsWith(`{"row":${row},"generation":${generation},`),
    );
    if (line) return decode(store, key, line, lineSchema).detail;
  }
  return null;
}

/** By position, the cells that a batch's failed rows had, but for any that were shortened. */
export async function wholeCellsOf(store: Store, marker: Marker): Promise<Map<number, Row>> {
  const failedIn = new Map(marker.failures.map(({ seed_row_index, generation }) => [seed_row_index, generation]));
  const found = new Map<number, Row>();
  for (const key of marker.details) {
    for (const line of (await unlessDamaged(readCheckedLines(store, key))) ?? []) {
      const { row, generation, detail } = decode(store, key, line, lineSchema);
      const whole = Object.entries(detail.cells).filter(([, cell]) => !isClipped(stringifyJson(cell)));
      if (failedIn.get(row) === generation) found.set(row, Object.fromEntries(whole));
    }
  }
  return found;
}

/** Hides keys with `mask`, and then shortens the longest texts until the whole is within `size`. */
export function fitted(detail: RowDetail, size: number, mask: (text: string) => string = (text) => text): RowDetail {
  let fit = detail;
  for (const { characters, replies, cells } of CUTS) {
    const text = (whole: string): string => clipped(mask(whole), characters);
    const kept = Object.fromEntries(Object.entries(detail.cells).slice(-cells));
    const { cells: _, ...told } = { ...detail, ...(detail.replies && { replies: detail.replies.slice(-replies) }) };
    fit = {
      ...(mapTexts(told as Value, text) as CellDetail),
      cells: mapValues(kept, (cell) => {
        const json = typeof cell === 'string' ? '' : stringifyJson(cell);
        return json.length > characters ? text(json) : mapTexts(cell, text);
      }),
    };
    if (stringifyJson(fit).length <= size) break;
  }
  return fit;
}

function mapTexts(value: Value, map: (text: string) => string): Value {
  if (typeof value === 'string') return map(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, map));
  return isRow(value) ? mapValues(value, (item) => mapTexts(item, map)) : value;
}
