/** A long list of rows to search by id. The rows lie in the page as JSON, and its script shows a few at a time. */
import { counted } from '#base';
import type { TerminalFailure } from '#schema';
import { grouped, oneLine } from '../text.ts';
import { dataBlock, html, type Markup } from './html.ts';
import { headRow, note } from './widgets.ts';

const MOST_LISTED = 250_000;
const LONGEST_ID = 300;

type Identity = Pick<TerminalFailure, 'seed_row_index' | 'source_row_index' | 'seed_record_id' | 'file_row'>;

export interface FinderOptions<T> {
  /** What the rows are, in the plural. */
  noun: string;
  /** The command that lists every one. */
  command: string;
  /** What the list can be narrowed by. */
  groupOf(item: T): string;
  /** The cells that follow the row's identity, by heading. */
  detailsOf(item: T): Record<string, string>;
}

/** Null if there is no item. */
export async function finder<T extends Identity>(
  items: AsyncIterable<T>,
  options: FinderOptions<T>,
): Promise<Markup | null> {
  const groups = new Numbering();
  const details = new Numbering();
  const rows: [id: string | null, row: number, sourceRow: number | null, group: number, details: number][] = [];
  let detailHeads: string[] | undefined;
  let isCut = false;
  let hasFileRows = false;
  for await (const item of items) {
    isCut = rows.length === MOST_LISTED;
    if (isCut) break;
    const cells = options.detailsOf(item);
    detailHeads ??= Object.keys(cells);
    hasFileRows ||= item.file_row !== undefined;
    rows.push([
      item.seed_record_id === null ? null : oneLine(item.seed_record_id, LONGEST_ID),
      item.seed_row_index,
      item.file_row ?? item.source_row_index,
      groups.numberOf(options.groupOf(item)),
      details.numberOf(JSON.stringify(Object.values(cells))),
    ]);
  }
  if (!detailHeads) return null;

  const identity = ['Id', 'Row', hasFileRows ? 'Row in the file' : 'Source row'];
  const hasIds = rows.some(([id]) => id !== null);
  const isReordered = rows.some(([, row, sourceRow]) => sourceRow !== null && sourceRow !== row);
  const shown = [...(hasIds ? [0] : []), 1, ...(isReordered ? [2] : [])];
  const heads = [...shown.map((place) => identity[place] as string), ...detailHeads];
  const data = {
    rows,
    shown,
    details: details.keys.map((key) => (JSON.parse(key) as string[]).map((cell) => oneLine(cell))),
  };
  const command = html`<code>${options.command}</code>`;
  return html`<div class="finder">${controls(options.noun, hasIds, groups.keys)}
${isCut && note(html`Only the first ${grouped(MOST_LISTED)} are in this page. ${command} lists them all.`)}
<noscript>${note(html`Listing the ${counted(rows.length, 'row')} needs JavaScript. ${command} lists them too.`)}</noscript>
<table aria-label="${options.noun}">${headRow(heads, (index) => (shown[index] ?? 0) > 0)}<tbody></tbody></table>
<button type="button" hidden>Show more</button>${dataBlock(data)}</div>`;
}

function controls(noun: string, hasIds: boolean, groups: string[]): Markup {
  const choices = groups.map((group, number) => html`<option value="${number}">${oneLine(group, 70)}</option>`);
  return html`<div class="controls" role="search" aria-label="${noun}">
<label>Search by ${hasIds && 'id or '}row number<input type="search" autocomplete="off" spellcheck="false"></label>
<label${groups.length < 2 && html` hidden`}>Cause<select><option value="">Any</option>${choices}</select></label>
<output aria-live="polite"></output></div>`;
}

/** Gives each distinct text a number, so that what many rows share is stored once. */
class Numbering {
  readonly #numbers = new Map<string, number>();

  get keys(): string[] {
    return [...this.#numbers.keys()];
  }

  numberOf(key: string): number {
    const number = this.#numbers.get(key) ?? this.#numbers.size;
    this.#numbers.set(key, number);
    return number;
  }
}
