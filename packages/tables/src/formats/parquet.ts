import { isDeepStrictEqual } from 'node:util';
import { type FieldType, JSON_TEXT, messageOf, type Row, STRING, sum } from '#base';
import { FanmillError, LIMITS } from '#schema';
import { isTooDeep, mebibytes, TOO_DEEP } from '../cells.ts';
import { badSeed, type Format, type SeedFile } from '../format.ts';
import { ParquetFile } from '../parquet/read.ts';
import { containsType } from '../parquet/storage.ts';
import { memberOf, Seen } from '../shape.ts';
import { conformTo, oversizedCell, pagesOf } from '../values.ts';

/** The first pass reads only footers. A position's offset is a row of the file. */
export const format: Format<null> = {
  options: [],

  detect: async () => null,

  async *survey(file, _layout, table, _settings, from) {
    if (from) return;
    const { columns, groups } = await open(file);
    if (groups.some((group) => group.unpackedBytes > LIMITS.unpackedBytes)) {
      throw badSeed(
        file.name,
        `A row group unpacks to more than the limit of ${mebibytes(LIMITS.unpackedBytes)}. Write the file with smaller row groups.`,
      );
    }
    for (const [index, { name, type, untyped }] of columns.entries()) {
      if (columns.findIndex((other) => other.name === name) < index)
        throw badSeed(file.name, `Two columns are named "${name}". Rename one.`);
      if (depthOf(type) > LIMITS.nesting) throw badSeed(file.name, `The column "${name}" ${TOO_DEEP}`);
      const shape = memberOf(table, name);
      if (untyped) continue;
      if (shape.declared && !isDeepStrictEqual(shape.declared, type)) shape.seen = Seen.other;
      shape.declared = type;
    }
    const count = sum(groups, (group) => group.rowCount);
    yield { count, end: { offset: count, line: count + 1 } };
  },

  settle: (columns, { note }) =>
    columns.map(({ name, source, shape }) => {
      if (shape.seen !== Seen.other) return { name, source, type: shape.declared ?? STRING };
      note(`The column "${name}" has different types in different files, so it is stored as JSON text.`);
      return { name, source, type: JSON_TEXT };
    }),

  async *read(file, _layout, columns, from) {
    const parquet = await open(file);
    const names = parquet.columns.map(({ name }) => name);
    const mayNest = parquet.columns.some(({ type }) => containsType(type, ({ kind }) => kind === 'json'));
    try {
      for await (const run of parquet.runs(names, from?.offset)) {
        const rowAt = (at: number): Row => conformTo(columns, checked(run.rowAt(at), mayNest, file, at));
        for (const [rows, offset] of pagesOf(rowAt, run.start, run.end))
          yield { rows, start: { offset, line: offset + 1 } };
      }
    } catch (error) {
      throw unreadable(file, error);
    }
  },
};

function depthOf(type: FieldType): number {
  if (type.kind === 'list') return 1 + depthOf(type.item);
  return type.kind === 'struct' ? 1 + Math.max(...type.fields.map((field) => depthOf(field.type))) : 0;
}

function checked(row: Row, mayNest: boolean, file: SeedFile, index: number): Row {
  const problem = mayNest && isTooDeep(row, LIMITS.nesting + 1) ? `A cell ${TOO_DEEP}` : oversizedCell(row);
  if (problem) throw badSeed(`${file.name}, row ${index + 1}`, problem);
  return row;
}

async function open(file: SeedFile): Promise<ParquetFile> {
  try {
    return await ParquetFile.open(file);
  } catch (error) {
    throw unreadable(file, error);
  }
}

function unreadable(file: SeedFile, error: unknown): unknown {
  if (error instanceof FanmillError) return error;
  return badSeed(file.name, `The file can't be read as Parquet (${messageOf(error)}). It may be damaged or cut short.`);
}
