import type { SchemaElement } from 'hyparquet';
import {
  BOOL,
  FLOAT,
  type FieldType,
  float,
  INT,
  integer,
  JSON_TEXT,
  parseJson,
  STRING,
  type TimeUnit,
  type Value,
} from '#base';
import { dateText, decimalText, timestampText, timeText } from './scalars.ts';

/** How one node of a file's schema is read. */
export interface Decoder {
  type: FieldType;
  /** Takes what the library made of a value that is not null. */
  decode(stored: never): Value;
  /** The only annotation that the library gets to see, since it rounds decimals and times. */
  annotation?: Pick<SchemaElement, 'converted_type' | 'logical_type'>;
}

const UNITS = { MILLIS: 'ms', MICROS: 'us', NANOS: 'ns' } as const;
const AS_TEXT = { converted_type: 'UTF8' } as const;
const same = (value: Value): Value => value;
const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
/** The text of a large page comes as bytes. */
const text = (stored: string | Uint8Array): string =>
  typeof stored === 'string' ? stored : asBuffer(stored).toString();

export function leafDecoder(element: SchemaElement): Decoder {
  const { logical_type: logical, converted_type: converted } = element;
  const label = logical?.type ?? converted;
  switch (label) {
    case 'STRING':
    case 'UTF8':
    case 'ENUM':
      return { type: STRING, decode: text, annotation: AS_TEXT };
    case 'JSON':
      return { type: JSON_TEXT, decode: (stored) => parseJson(text(stored)), annotation: AS_TEXT };
    case 'NULL':
      return { type: STRING, decode: () => null };
    case 'UUID':
      return { type: STRING, decode: same, annotation: { logical_type: { type: label } } };
    case 'FLOAT16':
      return { type: FLOAT, decode: float, annotation: { logical_type: { type: label } } };
    case 'DATE':
      return { type: { kind: 'date' }, decode: dateText };
    case 'INTERVAL':
      return { type: STRING, decode: durationText };
    case 'DECIMAL': {
      const { precision = 38, scale = 0 } = logical?.type === 'DECIMAL' ? logical : element;
      return { type: { kind: 'decimal', precision, scale }, decode: (stored) => decimalText(stored, scale) };
    }
  }
  if (logical?.type === 'TIME' || logical?.type === 'TIMESTAMP') {
    return clockDecoder(logical.type, UNITS[logical.unit], logical.isAdjustedToUTC);
  }
  const [kind, unit] = converted?.split('_') ?? [];
  if (kind === 'TIME' || kind === 'TIMESTAMP') return clockDecoder(kind, unit === 'MILLIS' ? 'ms' : 'us', true);
  return physicalDecoder(element, logical?.type === 'INTEGER' ? !logical.isSigned : kind === 'UINT');
}

function clockDecoder(kind: 'TIME' | 'TIMESTAMP', unit: TimeUnit, utc: boolean): Decoder {
  const type = { kind: kind === 'TIME' ? 'time' : 'timestamp', unit, utc } as const;
  const toText = kind === 'TIME' ? timeText : timestampText;
  return { type, decode: (ticks: number | bigint) => toText(BigInt(ticks), type) };
}

function physicalDecoder({ type }: SchemaElement, unsigned: boolean): Decoder {
  switch (type) {
    case 'BOOLEAN':
      return { type: BOOL, decode: Boolean };
    case 'INT32':
      return { type: INT, decode: unsigned ? (bits: number) => bits >>> 0 : same };
    case 'INT64':
      if (!unsigned) return { type: INT, decode: integer };
      return { type: { kind: 'uint' }, decode: (bits: bigint) => integer(BigInt.asUintN(64, bits)) };
    case 'INT96': {
      // Spark writes microseconds here, and dates such as 9999-12-31 that 64 bits of nanoseconds can't hold.
      const micros = { kind: 'timestamp', unit: 'us', utc: false } as const;
      return { type: micros, decode: (nanos: bigint) => timestampText(nanos / 1000n, micros) };
    }
    case 'FLOAT':
    case 'DOUBLE':
      return { type: FLOAT, decode: float };
    default:
      return { type: { kind: 'binary' }, decode: (bytes: Uint8Array) => asBuffer(bytes).toString('base64') };
  }
}

function durationText(stored: Uint8Array): string {
  const bytes = Buffer.from(stored);
  return `P${bytes.readUInt32LE(0)}M${bytes.readUInt32LE(4)}DT${bytes.readUInt32LE(8) / 1000}S`;
}
