/** The lines that a map asks for: one file for each batch and group. */
import type { Line } from '#models';
import type { Store } from '#store';
import { encodeCheckedLines, readCheckedLines } from '../records/checked.ts';
import { IF_ABSENT } from '../records/io.ts';
import { padded } from '../records/layout.ts';
import { type Backlog, type ProviderJob, type Span, type Wave, waveKey } from '../records/wave.ts';

/** A line, and the call of a cell that it stands for. */
export interface Ask extends Line {
  row: number;
  column: string;
  alias: string;
  /** The digest of the request, and how often the cell had asked it before. */
  key: string;
  nth: number;
  earlierCalls: number;
  hasTools: boolean;
}

export interface PlacedAsk extends Ask {
  batch: number;
  /** Its number in its file. */
  index: number;
}

export interface AskPlace {
  store: Store;
  round: string;
  wave: Pick<Wave, 'generation' | 'number'>;
}

/** The first try's file stands, so a line's number means the same to every reader. */
export async function writeAsks({ store, round, wave }: AskPlace, batch: number, asks: Ask[]): Promise<void> {
  const inOrder = asks.toSorted((a, b) => a.row - b.row || a.column.localeCompare(b.column, 'en'));
  for (const group of new Set(asks.map((ask) => ask.group))) {
    // JSON holds no raw tab, and the body is left as it is rather than quoted again.
    const lines = inOrder.flatMap(({ body, ...ask }) => (ask.group === group ? `${JSON.stringify(ask)}\t${body}` : []));
    await store.put(waveKey(round, wave, `asks/${group}/${padded(batch)}`), encodeCheckedLines(lines), IF_ABSENT);
  }
}

/** All that the map asked for, by group. */
export async function listAsks({ store, round, wave }: AskPlace): Promise<Backlog[]> {
  const spansOf = new Map<string, Span[]>();
  for await (const { key } of store.list(waveKey(round, wave, 'asks/'))) {
    const [group = '', batch] = key.split('/').slice(-2);
    const spans = spansOf.get(group) ?? [];
    spans.push({ batch: Number(batch), from: 0, to: null });
    spansOf.set(group, spans);
  }
  return Array.from(spansOf, ([group, spans]) => ({ group, spans, most_lines: null, refusals: 0, not_before: 0 }));
}

export async function* readAsks(
  { store, round, wave }: AskPlace,
  { group, spans }: Backlog,
): AsyncGenerator<PlacedAsk> {
  for (const { batch, from, to } of spans) {
    const lines = await readCheckedLines(store, waveKey(round, wave, `asks/${group}/${padded(batch)}`));
    for (const [offset, line] of lines.slice(from, to ?? undefined).entries()) {
      const tab = line.indexOf('\t');
      yield { ...(JSON.parse(line.slice(0, tab)) as Ask), body: line.slice(tab + 1), batch, index: from + offset };
    }
  }
}

/** A line's `custom_id`. */
export function lineId(jobKey: string, { batch, index }: Pick<PlacedAsk, 'batch' | 'index'>): string {
  return `${jobKey}-${batch}-${index}`;
}

export function batchOfLine(id: string): number {
  return Number(id.split('-').at(-2));
}

export function lineIdsOf({ key, backlog }: ProviderJob): string[] {
  return backlog.spans.flatMap(({ batch, from, to }) =>
    Array.from({ length: (to ?? from) - from }, (_, offset) => lineId(key, { batch, index: from + offset })),
  );
}
