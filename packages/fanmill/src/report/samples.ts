import { clipped, counted, type Row, stringifyJson, type Value, WholeFloat } from '#base';
import { leaves } from '../leaves.ts';
import { grouped, oneLine } from '../text.ts';
import type { StageFacts } from './facts.ts';
import { type Content, html, type Markup } from './html.ts';
import { byStage, folded, note } from './widgets.ts';

/** A cell past either of these is folded away behind its start. */
const SHORT_CHARACTERS = 400;
const SHORT_LINES = 6;
const LONGEST_TEXT = 8000;
/** A list of this many numbers is taken for a vector. */
const SHORTEST_VECTOR = 16;
const NUMBERS_SHOWN = 64;
const MOST_FIELDS = 300;

export function samplesSection(stages: StageFacts[]): Content {
  return byStage(stages, ({ samples, counts }) => {
    if (samples instanceof Error) return note(`The rows can't be read: ${samples.message}`);
    if (samples.length === 0) return null;
    const titled = samples.map((row, index) => ({ title: String(index + 1), row }));
    const lead =
      samples.length < counts.produced && note(`The first ${samples.length} of ${counted(counts.produced, 'row')}.`);
    return [lead, records(titled, 1)];
  });
}

/** Rows that each fold out into their fields, nested ones by their path. The first `open` of them start unfolded. */
export function records(rows: { title: string; row: Row }[], open: number): Markup {
  const items = rows.map(({ title, row }, index) => {
    const fields = Object.entries(row).flatMap(([name, value]) => leaves(name, value));
    // The first field tends to name the row, and the last ones to be what the run made of it.
    const glimpse = [...fields.slice(0, 1), ...fields.slice(1).slice(-5)].map(
      ([, value]) => vectorName(value) ?? oneLine(value, 60),
    );
    const lines = fields.slice(0, MOST_FIELDS).map(([path, value]) => html`<dt>${path}</dt><dd>${cellOf(value)}</dd>`);
    const more = fields.length > MOST_FIELDS && note(`And ${counted(fields.length - MOST_FIELDS, 'more field')}.`);
    return html`<details${index < open && html` open`}><summary><b>${title}</b> ${glimpse.join(' · ')}</summary><dl>${lines}</dl>${more}</details>`;
  });
  return html`<div class="records">${items}</div>`;
}

function cellOf(value: Value): Content {
  const vector = vectorName(value);
  if (vector) {
    const numbers = (value as Value[]).flat();
    const start = numbers.slice(0, NUMBERS_SHOWN).map((number) => stringifyJson(number));
    return folded(vector, literal(start.join(', ') + (numbers.length > NUMBERS_SHOWN ? ', …' : '')));
  }
  const isText = typeof value === 'string' && value !== '';
  const text = isText ? value.replaceAll('\r\n', '\n') : stringifyJson(value);
  const whole = isText ? clipped(text, LONGEST_TEXT) : literal(clipped(text, LONGEST_TEXT));
  if (text.length <= SHORT_CHARACTERS && text.split('\n').length <= SHORT_LINES) return whole;
  const start = text.slice(0, SHORT_CHARACTERS).replace(/\s+/g, ' ');
  return folded(
    html`<span class="note">${grouped(text.length)} characters</span> <span class="start">${oneLine(start, 200)}</span>`,
    whole,
  );
}

function literal(text: string): Markup {
  return html`<span class="literal">${text}</span>`;
}

/** `1 vector of 768 numbers`, or null for what is neither one nor a list of them. */
function vectorName(value: Value): string | null {
  const isVector = (item: Value): item is Value[] =>
    Array.isArray(item) &&
    item.length >= SHORTEST_VECTOR &&
    item.every((one) => typeof one === 'number' || one instanceof WholeFloat);
  const vectors = isVector(value) ? [value] : value;
  if (!Array.isArray(vectors) || !vectors[0] || !vectors.every(isVector)) return null;
  return `${counted(vectors.length, 'vector')} of ${counted((vectors[0] as Value[]).length, 'number')}`;
}
