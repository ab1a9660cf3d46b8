/** Short stand-ins for values, which are equal only if the values are. */
import { hash } from 'node:crypto';
import { stringifyJson, type Value } from '#base';
import { imagePaths } from '#columns';

const LONGEST_PLAIN_MARK = 32;

export type ReadImage = (path: string) => Promise<Uint8Array | null>;

export function digestOf(content: string | Uint8Array): string {
  return hash('sha256', content, 'base64url').slice(0, 24);
}

export function markOf(value: unknown): string {
  const text = stringifyJson(value);
  return text.length <= LONGEST_PLAIN_MARK ? text : `#${digestOf(text)}`;
}

export function isSame(a: Value | undefined, b: Value | undefined): boolean {
  return a === b || (typeof a === typeof b && typeof a !== 'string' && stringifyJson(a) === stringifyJson(b));
}

/** The mark of a cell that is sent as media: a file counts by its content, and not by its name. */
export async function mediaMarkOf(value: Value, readImage: ReadImage): Promise<string> {
  let unnamed = stringifyJson(value);
  const contents: string[] = [];
  for (const path of imagePaths(value)) {
    const bytes = await readImage(path);
    contents.push(bytes ? digestOf(bytes) : 'missing');
    unnamed = unnamed.replace(JSON.stringify(path), '""');
  }
  return markOf([unnamed, ...contents]);
}

/** By column, the media marks of those that the row has. */
export async function mediaMarksOf(
  row: Readonly<Record<string, Value>>,
  columns: readonly string[],
  readImage: ReadImage,
): Promise<Record<string, string>> {
  const present = columns.filter((name) => Object.hasOwn(row, name));
  const marks = present.map(async (name) => [name, await mediaMarkOf(row[name] as Value, readImage)] as const);
  return Object.fromEntries(await Promise.all(marks));
}
