import { suggest } from '#base';
import type { ReadOptions } from '#schema';
import { badSeed, type NamedShape, type Settings } from './format.ts';
import { membersOf, type Shape } from './shape.ts';

/** What two spellings of one name have in common. */
export function fold(name: string): string {
  return name.normalize('NFKC').toLowerCase().replace(/[\s_]/g, '');
}

/** The table's columns, spelt as the job spells them wherever that is beyond doubt. */
export function nameColumns(table: Shape, { wanted, note }: Settings): NamedShape[] {
  const columns = membersOf(table)
    .filter(([, shape]) => !shape.unnamed || shape.seen !== 0)
    .map(([source, shape]) => ({ name: source, source, shape }));
  for (const name of wanted) {
    const [match, rival] = columns.filter(({ source }) => fold(source) === fold(name));
    if (!match || rival || wanted.includes(match.name)) continue;
    match.name = name;
    note(`The column "${match.source}" is read as "${name}", as the job spells it.`);
  }
  return columns;
}

/** The columns that a read option lists. */
export function listedColumns(
  columns: NamedShape[],
  option: 'text_columns' | 'json_columns',
  options: ReadOptions,
  tableName: string,
): Set<NamedShape> {
  const names = columns.map(({ name }) => name);
  const listed = (options[option] ?? []).map((name) => {
    const column = columns.find((one) => one.name === name) ?? columns.find((one) => fold(one.name) === fold(name));
    if (column) return column;
    throw badSeed(tableName, `read_options.${option} names "${name}", which is not a column.${suggest(name, names)}`);
  });
  return new Set(listed);
}
