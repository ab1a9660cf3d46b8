import { sum } from '#base';
import { grouped } from '../text.ts';
import { type Content, html, type Markup } from './html.ts';

/** A share in percent, which never rounds to none or all unless it is so. */
export function percent(part: number, whole: number): string {
  const share = whole === 0 ? 0 : (100 * part) / whole;
  if (share > 0 && share < 0.1) return '<0.1%';
  return share > 99.9 && share < 100 ? '>99.9%' : `${Number(share.toFixed(1))}%`;
}

/** A cell that is aligned as a number. */
export class Figure {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

export type Cell = Content | Figure;

function isFigure(cell: Cell | undefined): cell is number | Figure {
  return typeof cell === 'number' || cell instanceof Figure;
}

export function headRow(heads: readonly string[], isNumeric: (index: number) => boolean): Markup {
  const cells = heads.map((head, index) => html`<th scope="col"${isNumeric(index) && html` class="n"`}>${head}</th>`);
  return html`<thead><tr>${cells}</tr></thead>`;
}

/** On a narrow screen each row becomes a block, whose cells take their labels from `data-label`. */
export function table(label: string, heads: readonly string[], rows: Cell[][]): Markup {
  const cellOf = (cell: Cell, index: number): Markup => {
    if (!isFigure(cell)) return html`<td data-label="${heads[index] ?? ''}">${cell}</td>`;
    return html`<td data-label="${heads[index] ?? ''}" class="n">${cell instanceof Figure ? cell.text : grouped(cell)}</td>`;
  };
  const body = rows.map((row) => html`<tr>${row.map(cellOf)}</tr>`);
  const head = headRow(heads, (index) => isFigure(rows[0]?.[index]));
  return html`<table aria-label="${label}">${head}<tbody>${body}</tbody></table>`;
}

const LEAST_VISIBLE_PERCENT = 0.6;

/** Shares of a whole, side by side, each coloured by its class. The figures must also be given as text. */
export function bar(parts: (readonly [colour: string, count: number])[], whole: number): Markup {
  const present = parts.filter(([, count]) => count > 0);
  const widths = present.map(([, count]) => Math.max(LEAST_VISIBLE_PERCENT, (100 * count) / whole));
  const scale = Math.min(1, 100 / sum(widths, Number));
  let start = 0;
  const rectangles = present.map(([colour], index) => {
    const [x, width] = [start, (widths[index] as number) * scale];
    start += width;
    return html`<rect class="${colour}" x="${x.toFixed(2)}%" width="${width.toFixed(2)}%" height="100%"/>`;
  });
  return html`<svg class="bar" aria-hidden="true">${rectangles}</svg>`;
}

/** One share as a bar, with its percentage beside it. */
export function meter(colour: string, part: number, whole: number): Markup {
  return html`<span class="meter">${bar([[colour, part]], whole)}<span>${percent(part, whole)}</span></span>`;
}

/** Something that opens on a click. */
export function folded(summary: Content, body: Content): Markup {
  return html`<details class="folded"><summary>${summary}</summary>${body}</details>`;
}

export function note(text: Content): Markup {
  return html`<p class="note">${text}</p>`;
}

/** One part for each stage that has any, under the stage's name in a workflow. Null if no stage has. */
export function byStage<T extends { name: string | undefined }>(stages: T[], part: (stage: T) => Content): Content {
  const parts = stages.flatMap((stage) => {
    const body = part(stage);
    return body === null ? [] : [html`${stage.name !== undefined && html`<h3>${stage.name}</h3>`}${body}`];
  });
  return parts.length > 0 ? parts : null;
}
