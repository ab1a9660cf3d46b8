/** Chooses and flattens the columns of an export. */
import { type Field, type Row, setOwn, suggest, valueAt } from '#base';
import { InvalidJobError } from '#schema';
import type { Changes } from './changes.ts';

/** A column, or a field inside one, under its dotted name. */
export interface Picked extends Field {
  path: string[];
}

function childrenOf({ name, type, path }: Picked): Picked[] {
  if (type.kind !== 'struct') return [];
  return type.fields.map((field) => ({ ...field, name: `${name}.${field.name}`, path: [...path, field.name] }));
}

function whole(fields: readonly Field[]): Picked[] {
  return fields.map((field) => ({ ...field, path: [field.name] }));
}

/** `option` is what gave the name, for the problem. */
export function pickColumn(fields: readonly Field[], name: string, option: string): Picked {
  const all = whole(fields);
  for (const one of all) all.push(...childrenOf(one));
  const found = all.find((one) => one.name === name);
  if (found) return found;
  const names = all.map((one) => one.name);
  throw new InvalidJobError({ path: option, message: `there is no column "${name}".${suggest(name, names)}` });
}

export function pickColumns(
  fields: readonly Field[],
  { columns, flatten }: { columns: readonly string[] | undefined; flatten: boolean },
  changes: Changes,
): Picked[] {
  const chosen = columns ? [...new Set(columns)].map((name) => pickColumn(fields, name, 'columns')) : whole(fields);
  if (!flatten) return chosen;
  const leavesOf = (one: Picked): Picked[] => (childrenOf(one).length > 0 ? childrenOf(one).flatMap(leavesOf) : [one]);
  const owners = new Map(chosen.map(({ name, path }) => [name, path.join('\0')]));
  const flat = chosen.flatMap((one) => {
    const leaves = leavesOf(one);
    const clash = leaves.find(({ name, path }) => (owners.get(name) ?? path.join('\0')) !== path.join('\0'));
    if (clash)
      changes.tell(
        'not_flattened',
        one.name,
        `"${one.name}" is not flattened, since "${clash.name}" is another column's name.`,
      );
    else for (const { name, path } of leaves) owners.set(name, path.join('\0'));
    return clash ? [one] : leaves;
  });
  return [...new Map(flat.map((one) => [one.name, one])).values()];
}

export async function* pickedPages(pages: AsyncIterable<Row[]>, columns: readonly Picked[]): AsyncGenerator<Row[]> {
  // A writer reads only the fields that it is given.
  if (columns.every(({ path }) => path.length === 1)) return yield* pages;
  for await (const rows of pages) {
    yield rows.map((row) => {
      const picked: Row = {};
      for (const column of columns) setOwn(picked, column.name, valueAt(row, column.path));
      return picked;
    });
  }
}
