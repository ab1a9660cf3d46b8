/** The cell, or the field inside one, that a score holds against labels. */
import { type Field, type FieldType, type Row, suggest, type Value, valueAt } from '#base';
import { declaredValues } from '#columns';
import { InvalidJobError, type Stage } from '#schema';

export interface Prediction {
  read(row: Row): Value;
  /** Its classes, if its type or its column's config lists them. */
  classes: Value[] | null;
  isBoolean: boolean;
}

interface Leaf {
  name: string;
  path: [column: string, ...keys: string[]];
  type: FieldType;
}

/** `name` is a column, or a path such as `review.useful.score`. `stages` are those up to the one that is scored. */
export function predictionAt(name: string, fields: readonly Field[], stages: readonly Stage[]): Prediction {
  const leaves = fields.flatMap((field) => leavesOf([field.name], field.type));
  const leaf =
    leaves.find((one) => one.name === name) ??
    leaves.find((one) => one.type.kind === 'json' && name.startsWith(`${one.name}.`));
  if (!leaf || leaf.type.kind === 'list') throw new InvalidJobError({ path: name, message: refusal(name, leaves) });
  const path = [...leaf.path, ...name.slice(leaf.name.length).split('.').slice(1)];
  const config = stages.flatMap(({ config }) => config.columns).findLast((column) => column.name === path[0]);
  const isBoolean = leaf.type.kind === 'bool';
  return {
    read: (row) => valueAt(row, path),
    classes: isBoolean ? [true, false] : config ? declaredValues(config, path.slice(1)) : null,
    isBoolean,
  };
}

function leavesOf(path: Leaf['path'], type: FieldType): Leaf[] {
  if (type.kind !== 'struct') return [{ name: path.join('.'), path, type }];
  return type.fields.flatMap((field) => leavesOf([...path, field.name], field.type));
}

function refusal(name: string, leaves: Leaf[]): string {
  const names = leaves.map((leaf) => leaf.name);
  if (names.includes(name)) return 'is a list. A score needs one value for each row.';
  const inside = names.filter((one) => one.startsWith(`${name}.`));
  if (inside.length > 0) return `is a struct. Name one of its fields: ${inside.slice(0, 20).join(', ')}.`;
  return `is not in the run's data set.${suggest(name, names)}`;
}
