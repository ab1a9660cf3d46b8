import { counted, firstRepeat } from '#base';
import { LIMITS } from '#schema';
import { badLine, badSeed, type SeedFile, type Settings } from '../format.ts';
import { fold } from '../names.ts';
import { Seen } from '../shape.ts';
import type { Numbered } from '../text/scan.ts';
import { TOO_MANY_COLUMNS } from '../values.ts';
import { cellKind } from './cell-kinds.ts';

export type GridRow = Numbered<string[]>;

export interface Header {
  line: number;
  /** Trimmed. An empty one is a column without a name. */
  names: string[];
  /** The most cells that a row may have: more than the names where every row ends in a delimiter. */
  width: number;
}

/** Rows looked at to find the header and the delimiter. */
export const SAMPLE_ROWS = 200;
const TITLE_ROWS = 30;

/** The second is the end-of-file mark of DOS. */
function isEmpty(cell: string): boolean {
  return cell.trim() === '' || cell === '\x1a';
}

export function isBlank(cells: string[]): boolean {
  return cells.every(isEmpty);
}

function filled({ value }: GridRow): number {
  return value.filter((cell) => !isEmpty(cell)).length;
}

export function namesWanted({ value }: GridRow, wanted: readonly string[]): number {
  const folded = new Set(wanted.map(fold));
  return new Set(
    value
      .filter((cell) => cell.length < 1000)
      .map(fold)
      .filter((cell) => folded.has(cell)),
  ).size;
}

/** The row that is most likely the header, among the first rows that are not blank. */
export function likelyHeader(rows: GridRow[], { options, wanted }: Settings): GridRow | undefined {
  if (options.header_row !== undefined) return rows.find(({ line }) => line === options.header_row);
  const width = Math.max(...rows.map(filled));
  const candidates = rows.slice(0, TITLE_ROWS);
  const byShape = candidates.find((_, index) => !isTitle(rows, index, width)) ?? rows[0];
  if (!byShape || namesWanted(byShape, wanted) > 0) return byShape;
  const couldBe = (row: GridRow): boolean => width === 1 || row.line < byShape.line || filled(row) > filled(byShape);
  return candidates.find((row) => namesWanted(row, wanted) > 0 && couldBe(row)) ?? byShape;
}

function isTitle(rows: GridRow[], index: number, width: number): boolean {
  const row = rows[index] as GridRow;
  const count = filled(row);
  if (count === width) return /^#\s/.test(row.value[0] ?? '');
  // An index column has no name.
  if (count === width - 1 && row.value[0] === '' && row.value.length >= width) return false;
  if (count === 1) return true;
  // Merged cells that group the columns leave gaps, and the names follow them.
  const [next, data] = rows.slice(index + 1, index + 3);
  const namesFollow = next && data && filled(next) === width && looksLikeHeader(next) && !looksLikeHeader(data);
  if (namesFollow && row.value.length >= width) return true;
  // Lines such as `Exported,2025-01-01` are told from a header by the empty line that follows them.
  const gap = rows.findIndex((above, at) => at >= index && (rows[at + 1]?.line ?? 0) > above.line + 1);
  const [block, below] = [rows.slice(index, gap + 1), rows[gap + 1]];
  if (gap < 0 || gap >= TITLE_ROWS || !below || !looksLikeHeader(below)) return false;
  return block.every((above) => filled(above) < filled(below));
}

function looksLikeHeader({ value }: GridRow): boolean {
  return value.every((cell) => isEmpty(cell) || cellKind(cell.trim()) === Seen.text);
}

export function findHeader(file: SeedFile, rows: GridRow[], settings: Settings): Header {
  const { header_row } = settings.options;
  const row = likelyHeader(rows, settings);
  if (!row) {
    throw badSeed(
      file.name,
      header_row ? `read_options.header_row is ${header_row}, but no row begins on that line.` : 'The file is empty.',
    );
  }
  const names = row.value.map((cell) => cell.trim());
  const isCertain = header_row !== undefined || namesWanted(row, settings.wanted) > 0;
  const above = rows.indexOf(row);
  // Years make good names for columns, but other numbers are more likely data.
  const hasData = !looksLikeHeader({ ...row, value: names.filter((name) => !/^(?:19|20)\d\d$/.test(name)) });
  if (!isCertain && hasData) {
    const advice = 'Add a row of column names, or set read_options.header_row to the line that has them.';
    if (above > 0) throw badLine(file, row.line, `It is unclear whether this is the header. ${advice}`);
    settings.note(`${file.name}: line ${row.line} is read as the header, though it looks like data. ${advice}`);
  }
  if (above > 0 && header_row === undefined) {
    settings.note(
      `${file.name}: the header is on line ${row.line}, and the ${counted(above, 'row')} above it ${above === 1 ? 'is' : 'are'} not read. read_options.header_row chooses another line.`,
    );
  }
  checkNames(file, row.line, names.filter(Boolean));
  const widths = rows.slice(above + 1).map(({ value }) => value.length);
  return { line: row.line, names, width: Math.max(names.length, widths.length > 0 ? Math.min(...widths) : 0) };
}

function checkNames(file: SeedFile, line: number, names: string[]): void {
  if (names.length > LIMITS.columns) throw badLine(file, line, TOO_MANY_COLUMNS);
  const repeated = firstRepeat(names);
  if (repeated === undefined) return;
  throw badLine(
    file,
    line,
    `Two columns are named "${repeated.slice(0, 100)}". Rename one, or set read_options.header_row if this is not the header.`,
  );
}
