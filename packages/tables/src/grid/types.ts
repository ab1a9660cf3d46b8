import { counted, FLOAT, type FieldType, INT, STRING } from '#base';
import { badSeed, type Column, type NamedShape, type Settings } from '../format.ts';
import { listedColumns } from '../names.ts';
import { exactType, isWithin, Seen, SMALL_INTEGERS } from '../shape.ts';

const EITHER = SMALL_INTEGERS | Seen.exponent;
const POINTS = Seen.float | Seen.pointOrThousands | Seen.amongSemicolons;
const THOUSANDS = Seen.pointOrThousands | Seen.pointGrouped | Seen.amongSemicolons;
const GROUPED = Seen.grouped | Seen.pointGrouped;
const COMMAS = Seen.comma | Seen.commaOrThousands | Seen.amongCommas;

/** The decimal marks that some column of the table uses beyond doubt. */
interface Marks {
  point: boolean;
  comma: boolean;
  /** Some column's commas may be decimal, though they may also divide a list. */
  perhapsComma: boolean;
}

/** Types the columns of a grid of text, from the kinds of all their cells. */
export function settleGrid(columns: NamedShape[], settings: Settings, tableName: string): Column[] {
  const asText = listedColumns(columns, 'text_columns', settings.options, tableName);
  const marks = columns
    .filter((column) => !asText.has(column) && column.name !== settings.idColumn)
    .map(({ shape }) => shape.seen);
  const tableMarks = {
    point: marks.some((seen) => seen & Seen.float && isWithin(seen, EITHER | POINTS)),
    comma: marks.some((seen) => seen & Seen.comma && isWithin(seen, (EITHER | COMMAS | THOUSANDS) & ~Seen.amongCommas)),
    perhapsComma: marks.some(
      (seen) => seen & (Seen.comma | Seen.pointGrouped) && isWithin(seen, EITHER | COMMAS | THOUSANDS),
    ),
  };
  return columns.map((column) => {
    const { name, source, shape } = column;
    const typed = (type: FieldType): Column => ({ name, source, type });
    if (asText.has(column)) return typed(STRING);
    if (shape.seen === Seen.date) return typed({ kind: 'date' });
    const exact = exactType(shape.seen);
    if (name === settings.idColumn) return typed(exact && exact.kind !== 'bool' ? exact : STRING);
    noteStrayText(column, settings);
    if (pointsGroup(column, tableMarks, settings, tableName)) {
      return { ...typed(shape.seen & (COMMAS | Seen.pointGrouped) ? FLOAT : INT), pointsGroup: true };
    }
    return typed(exact ?? (isFloat(column, tableMarks, settings, tableName) ? FLOAT : STRING));
  });
}

/** One `n/a`, or a row of units under the header, turns a whole column to text. */
function noteStrayText({ name, shape: { tally } }: NamedShape, { note }: Settings): void {
  if (!tally || tally.texts === 0 || tally.texts * 4 > tally.typed) return;
  note(
    `The column "${name}" is kept as text because of ${counted(tally.texts, 'cell')} unlike the rest, first at ${tally.firstText}.`,
  );
}

/** Where the file's decimals take commas, its points divide thousands. */
function pointsGroup(
  { name, shape: { seen } }: NamedShape,
  table: Marks,
  settings: Settings,
  tableName: string,
): boolean {
  const { decimal } = settings.options;
  if (!(seen & THOUSANDS) || !isWithin(seen, SMALL_INTEGERS | THOUSANDS | COMMAS)) return false;
  if (decimal ? decimal === '.' : !table.comma) return false;
  if (decimal === undefined && table.point) {
    throw badSeed(
      tableName,
      `The file has both decimal commas and decimal points, so numbers like 1.500 in the column "${name}" can be read two ways. Set read_options.decimal to "," if the points mark thousands, or else to ".".`,
    );
  }
  if (decimal === undefined) {
    settings.note(
      `The file's decimals take commas, so in the column "${name}" 1.500 is read as 1500. If that is wrong, set read_options.decimal to ".", or add the column to read_options.text_columns.`,
    );
  }
  settings.revise();
  return true;
}

function isFloat(
  { name, shape: { seen, stored } }: NamedShape,
  table: Marks,
  { options: { decimal }, note }: Settings,
  tableName: string,
): boolean {
  const keptAsText = (why: string): false => {
    note(`The column "${name}" is kept as text, since ${why}.`);
    return false;
  };
  if (isWithin(seen, EITHER)) return true;
  if (!isWithin(seen, EITHER | POINTS | COMMAS | GROUPED)) return false;
  if (seen & GROUPED) return keptAsText('its numbers have thousands separators');
  if (seen & POINTS && seen & COMMAS) return keptAsText('it mixes decimal points and commas');
  if (decimal) return (decimal === ',') === Boolean(seen & COMMAS);
  if (seen & POINTS) {
    // A workbook's own numbers leave no doubt, and those typed in as text do.
    const isDoubtful = stored ? stored.text : seen & Seen.amongSemicolons || table.perhapsComma;
    if (isDoubtful && !table.point) {
      note(
        `In the column "${name}" 1.500 is read as 1.5. If its points mark thousands, set read_options.decimal to ",".`,
      );
    }
    return true;
  }
  const isDecimal = !(seen & Seen.amongCommas) && (seen & Seen.comma || (table.comma && !table.point));
  if (isDecimal) {
    note(`The column "${name}" is read with decimal commas. To keep it as text, add it to read_options.text_columns.`);
    return true;
  }
  if (seen & Seen.amongCommas || table.point) {
    return keptAsText(
      'its commas may mark thousands or lists. If they are decimal commas, set read_options.decimal to ","',
    );
  }
  throw badSeed(
    tableName,
    `The column "${name}" has numbers like 1,234, whose comma may mark decimals or thousands. Set read_options.decimal to "," to read decimals, or to "." to keep the text.`,
  );
}
