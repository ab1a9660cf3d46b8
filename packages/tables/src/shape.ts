import {
  BOOL,
  type FieldType,
  FLOAT,
  getOwn,
  INT,
  JSON_TEXT,
  listOf,
  type Row,
  setOwn,
  STRING,
  sum,
  type Value,
  WholeFloat,
} from '#base';

/** The kinds of value that a column can have held, as bits. */
export const Seen = {
  text: 1,
  bool: 2,
  /** An integer that a float holds exactly. */
  small: 4,
  int64: 8,
  /** An integer past the signed 64 bits and within the unsigned. */
  uint64: 16,
  negative: 32,
  float: 64,
  list: 128,
  struct: 256,
  other: 512,
  date: 1024,
  /** `9,5` */
  comma: 2048,
  /** `1,234` */
  commaOrThousands: 4096,
  /** `1.234` */
  pointOrThousands: 8192,
  /** `1,234.5` or `1 234,5` */
  grouped: 16384,
  /** `1e-05`, which takes no side on the decimal mark. */
  exponent: 32768,
  /** A comma in a file that commas also divide, where `1,2` may well be a list. */
  amongCommas: 65536,
  /** `1.234,5` or `1.234.567` */
  pointGrouped: 2 ** 17,
  /** Like `1.234` in a file that semicolons divide, as they do where decimals take commas. */
  amongSemicolons: 2 ** 18,
} as const;

export const SMALL_INTEGERS = Seen.small | Seen.negative;

/** All that has been seen at one place in a table's rows. Plain JSON, and small however many rows it covers. */
export interface Shape {
  seen: number;
  /** Its place among its siblings, which an object's keys would not keep for a name like `2024`. */
  order: number;
  /** How many members it has. */
  width: number;
  /** How many objects it has held, and how many of its parent's objects had it as a key. */
  objects?: number;
  present?: number;
  members?: Record<string, Shape>;
  item?: Shape;
  /** The type that the file itself states. */
  declared?: FieldType;
  /** A column under an empty header. */
  unnamed?: boolean;
  /** How many of a grid column's cells are plain text, against those that could have another type. */
  tally?: { typed: number; texts: number; firstText: string };
  /** How many of a workbook column's cells were stored in each way. */
  stored?: Record<string, number>;
  /** The place of a grid's last row, if it looks like a row of totals. */
  totalsAt?: string | null;
}

/** An object with more keys than this is a map, not a struct. */
const STRUCT_WIDTH = 128;

export function emptyShape(order = 0): Shape {
  return { seen: 0, order, width: 0 };
}

export function memberOf(parent: Shape, name: string): Shape {
  parent.members ??= {};
  let member = getOwn(parent.members, name);
  if (!member) setOwn(parent.members, name, (member = emptyShape(parent.width++)));
  return member;
}

export function membersOf(parent: Shape): [string, Shape][] {
  return Object.entries(parent.members ?? {}).sort(([, a], [, b]) => a.order - b.order);
}

export function observeRow(shape: Shape, row: Row): void {
  shape.objects = (shape.objects ?? 0) + 1;
  for (const name of Object.keys(row)) {
    const member = memberOf(shape, name);
    member.present = (member.present ?? 0) + 1;
    observe(member, row[name] as Value);
  }
}

function observe(shape: Shape, value: Value): void {
  if (value === null) return;
  if (typeof value === 'string') shape.seen |= Seen.text;
  else if (typeof value === 'boolean') shape.seen |= Seen.bool;
  else if (typeof value === 'bigint') shape.seen |= integerKind(value);
  else if (Number.isSafeInteger(value)) shape.seen |= (value as number) < 0 ? SMALL_INTEGERS : Seen.small;
  else if (typeof value === 'number' || value instanceof WholeFloat) shape.seen |= Seen.float;
  else if (Array.isArray(value)) {
    shape.seen |= Seen.list;
    for (const item of value) observe((shape.item ??= emptyShape()), item);
  } else {
    shape.seen |= Seen.struct;
    if (shape.width <= STRUCT_WIDTH) observeRow(shape, value);
    if (shape.width > STRUCT_WIDTH) delete shape.members;
  }
}

export function integerKind(value: bigint): number {
  const sign = value < 0n ? Seen.negative : 0;
  if (Number.isSafeInteger(Number(value))) return Seen.small | sign;
  if (value === BigInt.asIntN(64, value)) return Seen.int64 | sign;
  return value === BigInt.asUintN(64, value) ? Seen.uint64 : Seen.other;
}

export function isWithin(seen: number, allowed: number): boolean {
  return (seen & ~allowed) === 0;
}

/** The type of a column that held only booleans, or only integers that fit one 64-bit type. */
export function exactType(seen: number): FieldType | undefined {
  if (seen === 0) return STRING;
  if (seen === Seen.bool) return BOOL;
  if (isWithin(seen, SMALL_INTEGERS | Seen.int64)) return INT;
  return isWithin(seen, Seen.small | Seen.int64 | Seen.uint64) ? { kind: 'uint' } : undefined;
}

/** The narrowest type that loses none of the observed values. */
export function valueType(shape: Shape): FieldType {
  const { seen } = shape;
  if (seen === Seen.text) return STRING;
  if (seen === Seen.list) return listOf(valueType(shape.item ?? emptyShape()));
  if (seen === Seen.struct && shape.members) {
    return { kind: 'struct', fields: membersOf(shape).map(([name, member]) => ({ name, type: valueType(member) })) };
  }
  return exactType(seen) ?? (isWithin(seen, SMALL_INTEGERS | Seen.float) ? FLOAT : JSON_TEXT);
}

/** How many keys the objects at or under a place gain as nulls, when each takes on the keys of the others. */
export function absentKeys(shape: Shape): number {
  if (shape.seen === Seen.list) return shape.item ? absentKeys(shape.item) : 0;
  if (shape.seen !== Seen.struct) return 0;
  return sum(membersOf(shape), ([, member]) => (shape.objects ?? 0) - (member.present ?? 0) + absentKeys(member));
}
