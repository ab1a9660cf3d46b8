import { ByteWriter, type ColumnSource, ParquetWriter, type SchemaElement } from 'hyparquet-writer';
import { type Field, type FieldType, getOwn, type Row, setOwn, stringifyJson, type Value, WholeFloat } from '#base';
import { dateDays, decimalUnscaled, timestampTicks, timeTicks } from './scalars.ts';
import { containsType, isStoredAsJson, PARQUET_UNITS } from './storage.ts';

type Annotation = Omit<SchemaElement, 'name'>;

const TEXT: Annotation = { type: 'BYTE_ARRAY', converted_type: 'UTF8', logical_type: { type: 'STRING' } };
const GLANCE = 128;
const SIMPLE = {
  string: TEXT,
  json: TEXT,
  int: { type: 'INT64' },
  // The writer's encoding of the matching logical type is one that DuckDB refuses.
  uint: { type: 'INT64', converted_type: 'UINT_64' },
  float: { type: 'DOUBLE' },
  bool: { type: 'BOOLEAN' },
  date: { type: 'INT32', converted_type: 'DATE', logical_type: { type: 'DATE' } },
  binary: { type: 'BYTE_ARRAY' },
} satisfies Record<string, Annotation>;

/** Encodes a file one row group at a time. Each call returns the bytes that it adds. */
export class ParquetEncoder {
  readonly #fields: readonly Field[];
  readonly #bytes = new ByteWriter(2 ** 16);
  readonly #writer: ParquetWriter;

  constructor(fields: readonly Field[]) {
    this.#fields = fields;
    const schema = [{ name: 'schema', num_children: fields.length }, ...fields.flatMap(schemaOf)];
    // To Parquet, JSON text is text like any other. This tells a reader, such as the Python package, where to parse it.
    const withJson = fields.filter(({ type }) => containsType(type, isStoredAsJson));
    const kvMetadata =
      withJson.length > 0 ? [{ key: 'fanmill.json_fields', value: JSON.stringify(withJson) }] : undefined;
    // hysnappy 1.1 compresses three times as fast as the writer, but its bytes depend on what it compressed before.
    this.#writer = new ParquetWriter({
      writer: this.#bytes,
      schema,
      kvMetadata,
      statistics: false,
      createdBy: 'fanmill',
    });
  }

  async rowGroup(rows: readonly Row[]): Promise<Uint8Array> {
    // The writer counts rows by their first column.
    if (this.#fields.length === 0) this.#writer.num_rows += BigInt(rows.length);
    const columnData = this.#fields.map((field) => columnOf(rows, field));
    await this.#writer.write({ columnData, rowGroupSize: Math.max(1, rows.length) });
    return this.#drain();
  }

  async footer(): Promise<Uint8Array> {
    await this.#writer.finish();
    return this.#drain();
  }

  #drain(): Uint8Array {
    const bytes = new Uint8Array(this.#bytes.getBuffer());
    this.#bytes.index = 0;
    return bytes;
  }
}

function schemaOf({ name, type }: Field): SchemaElement[] {
  const element = (annotation: Annotation): SchemaElement => ({ name, repetition_type: 'OPTIONAL', ...annotation });
  switch (type.kind) {
    case 'list':
      return [
        element({ converted_type: 'LIST', logical_type: { type: 'LIST' }, num_children: 1 }),
        { name: 'list', repetition_type: 'REPEATED', num_children: 1 },
        ...schemaOf({ name: 'element', type: type.item }),
      ];
    case 'struct':
      if (isStoredAsJson(type)) return [element(TEXT)];
      return [element({ num_children: type.fields.length }), ...type.fields.flatMap(schemaOf)];
    case 'time':
    case 'timestamp': {
      const clock = { isAdjustedToUTC: type.utc, unit: PARQUET_UNITS[type.unit] };
      if (type.kind === 'timestamp') return [element({ type: 'INT64', logical_type: { type: 'TIMESTAMP', ...clock } })];
      return [element({ type: type.unit === 'ms' ? 'INT32' : 'INT64', logical_type: { type: 'TIME', ...clock } })];
    }
    case 'decimal': {
      const digits = { precision: type.precision, scale: type.scale };
      const size = {
        type: 'FIXED_LEN_BYTE_ARRAY',
        type_length: Math.ceil((type.precision * Math.log2(10) + 1) / 8),
      } as const;
      return [element({ ...size, ...digits, converted_type: 'DECIMAL', logical_type: { type: 'DECIMAL', ...digits } })];
    }
    default:
      return [element(SIMPLE[type.kind])];
  }
}

function columnOf(rows: readonly Row[], { name, type }: Field): ColumnSource {
  const data = rows.map((row) => encode(getOwn(row, name), type));
  const column = { name, data, offsetIndex: false };
  // The writer's dictionary would take -0.0 for 0.0.
  if (containsType(type, ({ kind }) => kind === 'float')) return { ...column, encoding: 'PLAIN' };
  if ((type.kind !== 'string' && type.kind !== 'json') || !isVaried(data)) return column;
  // Buffer's pooled encoder is several times as fast as the writer's TextEncoder.
  return {
    ...column,
    encoding: 'PLAIN',
    data: data.map((text) => (text === null ? null : Buffer.from(text as string))),
  };
}

/** Too varied for a dictionary. A start without a repeat spares hashing the rest. */
function isVaried(data: unknown[]): boolean {
  return new Set(data.slice(0, GLANCE)).size === GLANCE || new Set(data).size > data.length / 2;
}

function encode(value: Value | undefined, type: FieldType): unknown {
  if (value === null || value === undefined) return null;
  switch (type.kind) {
    case 'string':
    case 'bool':
      return value;
    case 'json':
      return stringifyJson(value);
    case 'int':
    case 'uint':
      return BigInt(value instanceof WholeFloat ? value.value : (value as number));
    case 'float':
      return value instanceof WholeFloat ? value.value : Number(value);
    case 'date':
      return dateDays(value as string);
    case 'time': {
      const ticks = timeTicks(value as string, type.unit);
      return type.unit === 'ms' ? Number(ticks) : ticks;
    }
    case 'timestamp':
      return timestampTicks(value as string, type.unit);
    case 'decimal':
      return decimalUnscaled(value as string, type.scale);
    case 'binary':
      return Buffer.from(value as string, 'base64');
    case 'list':
      return (value as Value[]).map((item) => encode(item, type.item));
    case 'struct':
      return isStoredAsJson(type) ? '{}' : encodeStruct(value as Row, type.fields);
  }
}

function encodeStruct(row: Row, fields: readonly Field[]): Record<string, unknown> {
  const struct: Record<string, unknown> = {};
  for (const { name, type } of fields) setOwn(struct, name, encode(getOwn(row, name), type));
  return struct;
}
