import { float, integer, type Value, WholeFloat } from './value.ts';

const NEEDS_CARE = /(?:^|[[,:\s])-?(?:\d{16}|\d+(?:\.0+(?!\d)|\.\d{16}|(?:\.\d+)?[eE])|\d{8,}\.|NaN|Infinity)/;
const TOKENS =
  /"[^"\\]*(?:\\.[^"\\]*)*"|(?<![\w.+-])(?:-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|NaN|-?Infinity)(?![\w.]|\s*:)/g;
const TAG = `${Math.random().toString(36)}${Math.random().toString(36)}:`;

/** Reads the text of a JSON number as Python does: a point or an exponent makes a float, and integers are exact. */
export function parseNumber(text: string): number | bigint | WholeFloat {
  if (!/^-?\d+$/.test(text)) return float(Number(text));
  return text.length < 16 ? Number(text) + 0 : integer(BigInt(text));
}

/** `JSON.parse` that keeps `2.0` apart from `2` and large integers exact, and reads `NaN` and `Infinity`. */
export function parseJson(text: string): Value {
  if (!NEEDS_CARE.test(text)) return JSON.parse(text) as Value;
  // Node 20's reviver can't see source text, so such numbers pass through the native parser as tagged strings.
  let tagged = false;
  const marked = text.replace(TOKENS, (token) => {
    if (token[0] === '"' || !NEEDS_CARE.test(token) || hasFraction(Number(token))) return token;
    tagged = true;
    return `"${TAG}${token}"`;
  });
  if (!tagged) return JSON.parse(text) as Value;
  try {
    return JSON.parse(marked, reviveNumber) as Value;
  } catch (error) {
    JSON.parse(text); // Prefer the complaint about the text as the user wrote it.
    throw error;
  }
}

function hasFraction(number: number): boolean {
  return Number.isFinite(number) && !Number.isInteger(number);
}

function reviveNumber(_key: string, value: unknown): unknown {
  return typeof value === 'string' && value.startsWith(TAG) ? parseNumber(value.slice(TAG.length)) : value;
}

export interface JsonOptions {
  indent?: number;
  /** Write `NaN` and the infinities as null, for readers other than `parseJson`. */
  strict?: boolean;
}

/** The inverse of `parseJson`. Keys whose value is undefined are left out. */
export function stringifyJson(value: unknown, { indent = 0, strict = false }: JsonOptions = {}): string {
  if (isNative(value)) return JSON.stringify(value, null, indent) ?? 'null';
  return write(value, ' '.repeat(indent), indent ? '\n' : '', strict);
}

/** Text as it is, and any other value as JSON. */
export function asText(value: unknown): string {
  return typeof value === 'string' ? value : stringifyJson(value);
}

/** Whether `JSON.stringify` and `JSON.parse` alone would give the value back. */
export function isNative(value: unknown): boolean {
  if (typeof value === 'number') return Number.isFinite(value);
  if (typeof value !== 'object' || value === null) return typeof value !== 'bigint';
  if (value instanceof WholeFloat) return false;
  if (Array.isArray(value)) return value.every(isNative);
  for (const key in value) if (!isNative((value as Record<string, unknown>)[key])) return false;
  return true;
}

function write(value: unknown, step: string, margin: string, strict: boolean): string {
  if (typeof value === 'bigint') return String(value);
  if (typeof value === 'number') return strict && !Number.isFinite(value) ? 'null' : String(value);
  if (typeof value !== 'object' || value === null) return JSON.stringify(value) ?? 'null';
  if (value instanceof WholeFloat) {
    const digits = Object.is(value.value, -0) ? '-0' : String(value.value);
    return digits.includes('e') ? digits : `${digits}.0`;
  }
  const inner = margin + step;
  const isList = Array.isArray(value);
  const items = isList
    ? value.map((item) => write(item, step, inner, strict))
    : Object.entries(value)
        .filter(([, item]) => item !== undefined)
        .map(([key, item]) => `${JSON.stringify(key)}:${step && ' '}${write(item, step, inner, strict)}`);
  const body = items.length === 0 ? '' : inner + items.join(`,${inner}`) + margin;
  return isList ? `[${body}]` : `{${body}}`;
}
