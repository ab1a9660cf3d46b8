import { collect, mapOrdered, type Row } from '#base';
import type { Store } from '#store';
import { STORE_WIDTH } from '../records/marker.ts';
import { readPart } from '../records/parts.ts';
import { type Output, type OutputPart, partsOf, positionsIn, spanIn } from './output.ts';

/** Finds an output's rows by their position in the stage. Positions must rise, and each part is read at most once. */
export async function outputFinder(
  store: Store,
  output: Output,
): Promise<(position: number) => Promise<Row | undefined>> {
  const withSpan = async (one: OutputPart) => ({ one, span: await spanIn(store, output, one) });
  const waiting = await collect(mapOrdered(await partsOf(store, output), STORE_WIDTH, withSpan));
  waiting.sort((a, b) => b.span[0] - a.span[0]);
  let open: { last: number; rows: Map<number, Row> }[] = [];

  async function byPosition(one: OutputPart): Promise<Map<number, Row>> {
    const [rows, positions] = await Promise.all([
      readPart(store, one.part.key, one.part, output.fields),
      positionsIn(store, output, one),
    ]);
    return new Map(positions.map((position, at) => [position, rows[at] as Row]));
  }

  return async (position) => {
    open = open.filter(({ last }) => last >= position);
    for (let next = waiting.at(-1); next && next.span[0] <= position; next = waiting.at(-1)) {
      waiting.pop();
      if (next.span[1] >= position) open.push({ last: next.span[1], rows: await byPosition(next.one) });
    }
    return open.find(({ rows }) => rows.has(position))?.rows.get(position);
  };
}
