import { type Row, stringifyJson, type Value } from '#base';
import { leaves } from '../leaves.ts';
import type { Look, Style } from './terminal.ts';
import { padded, safe, shorten, widthOf } from '../text.ts';
import { wrap } from './wrap.ts';

const CELL_CHARACTERS = 2000;
const LABEL_WIDTH = 32;

interface RecordLook extends Look {
  accent: Style;
}

/** Records for reading: one line for each field, nested ones by their path, with long text wrapped beside its name. */
export function recordLines(records: Row[], look: RecordLook): string[] {
  const { paint, width } = look;
  const longest = longestLabel(records);
  return records.flatMap((record, index) => [
    paint('dim', `── record ${index + 1} of ${records.length} `.padEnd(width, '─')),
    ...fieldLines(record, look, longest),
    '',
  ]);
}

function longestLabel(records: Row[]): number {
  return records.flatMap(fieldsOf).reduce((widest, [label]) => Math.max(widest, widthOf(label)), 0);
}

function fieldsOf(record: Row): [label: string, value: Value][] {
  return Object.entries(record).flatMap(([name, value]) => leaves(name, value));
}

export function fieldLines(
  record: Row,
  { paint, width, accent }: RecordLook,
  longest = longestLabel([record]),
): string[] {
  const labelWidth = Math.min(longest, LABEL_WIDTH, Math.floor(width * 0.4));
  return fieldsOf(record).flatMap(([label, value]) => {
    const lines = wrap(textOf(value), width - labelWidth - 2);
    if (widthOf(label) > labelWidth) lines.unshift('');
    return lines.map((line, at) => {
      const text = value === null ? paint('dim', line) : line;
      return `${padded(at === 0 ? paint(accent, label) : '', labelWidth)}  ${text}`.trimEnd();
    });
  });
}

function textOf(value: Value): string {
  if (typeof value === 'string') return safe(shorten(value, CELL_CHARACTERS).replaceAll('\r\n', '\n'));
  return safe(shorten(stringifyJson(value), CELL_CHARACTERS / 8));
}
