/** A row's cells as a worksheet's XML. */
import { type Field, stringifyJson, type Value, WholeFloat } from '#base';
import { type CellValue, cellValueOf, isExact } from '../xlsx/cell-values.ts';
import type { Changes } from './changes.ts';

/** The number format of each style, in the order of their indices. The header's is bold too. */
export const STYLES = {
  general: 'General',
  header: '@',
  text: '@',
  whole: '0',
  date: 'yyyy-mm-dd',
  timestamp: 'yyyy-mm-dd hh:mm:ss',
  time: 'hh:mm:ss',
  duration: '[h]:mm:ss',
};
type Style = keyof typeof STYLES;

const STYLE_ATTRIBUTES = Object.fromEntries(
  Object.keys(STYLES).map((style, at) => [style, at === 0 ? '' : ` s="${at}"`]),
);
const MOST_CHARACTERS = 32_767;
const CUT_MARK = '[cut]';
/** Excel would take these for a number or formula once the cell is edited, unless its format is text. */
const MISTAKABLE = /^[\d=+\-@.].{0,254}$/s;
// oxlint-disable-next-line no-control-regex -- XML can't hold them.
const ESCAPED = /[&<>\r\0-\x08\v\f\x0e-\x1f\ufffe\uffff]|_(?=x[\dA-Fa-f]{4}_)/g;
const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '\r': '&#13;' };

/** Makes what follows a cell's address: its attributes, its content and its end. `row` is for warnings. */
export type CellWriter = (value: NonNullable<Value>, row: number) => string;

export function cellWriter({ name, type, stored_as }: Field, changes: Changes): CellWriter {
  const text: CellWriter = (value, row) => {
    const written = typeof value === 'string' ? value : stringifyJson(value, { strict: true });
    if (written.length > MOST_CHARACTERS) changes.add('cut', name, row);
    return textCell(written);
  };
  const typed = (held: CellValue | undefined, written: string, row: number): string => {
    if (held) return valueCell(held);
    changes.add('kept_as_text', name, row);
    return textCell(written);
  };
  const moment: CellWriter = (value, row) => {
    const written = value as string;
    const [, toMillisecond = '', rest = ''] = /^(.*?(?:\.\d{1,3})?)((?<=\.\d{3})\d*)?Z?$/.exec(written) ?? [];
    const held = cellValueOf(toMillisecond);
    if (held && /[1-9]/.test(rest)) changes.add('rounded', name, row);
    return typed(held && type.kind === 'time' ? { ...held, kind: 'time' } : held, written, row);
  };
  if (stored_as === 'text')
    return (value) => textCell(String(value instanceof WholeFloat ? value.value : (value as string)));
  if (type.kind === 'date' || type.kind === 'time' || type.kind === 'timestamp') return moment;
  if (type.kind === 'decimal') {
    return (value, row) => {
      const digits = (value as string)
        .replace(/(\.\d*?)0+$/, '$1')
        .replace(/\D/g, '')
        .replace(/^0+/, '');
      return typed(digits.length <= 15 ? { kind: 'number', number: Number(value) } : undefined, value as string, row);
    };
  }
  return (value, row) => {
    const plain = value instanceof WholeFloat ? value.value : value;
    if (typeof plain === 'boolean') return valueCell({ kind: 'bool', number: Number(plain) });
    if (typeof plain === 'number' || typeof plain === 'bigint') {
      const number = Number(plain);
      const isHeld = Number.isFinite(number) && (value instanceof WholeFloat || isExact(number));
      return typed(isHeld ? { kind: 'number', number } : undefined, String(plain), row);
    }
    const held = stored_as === 'values' && cellValueOf(plain as string);
    return held ? valueCell(held) : text(value, row);
  };
}

function valueCell({ kind, number }: CellValue): string {
  if (kind === 'bool') return ` t="b"><v>${number}</v></c>`;
  // The general format would show a long id as 1.23E+11.
  const style: Style = kind !== 'number' ? kind : Number.isInteger(number) && isExact(number) ? 'whole' : 'general';
  return `${STYLE_ATTRIBUTES[style]}><v>${number}</v></c>`;
}

/** A text cell is never run, whatever it begins with. */
export function textCell(text: string, style: Style = MISTAKABLE.test(text) ? 'text' : 'general'): string {
  const fitting =
    text.length <= MOST_CHARACTERS
      ? text
      : text.slice(0, MOST_CHARACTERS - CUT_MARK.length).replace(/[\ud800-\udbff]$/, '') + CUT_MARK;
  const escaped = fitting.replace(
    ESCAPED,
    (sign) => ENTITIES[sign] ?? `_x${sign.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}_`,
  );
  return `${STYLE_ATTRIBUTES[style]} t="inlineStr"><is><t xml:space="preserve">${escaped}</t></is></c>`;
}
