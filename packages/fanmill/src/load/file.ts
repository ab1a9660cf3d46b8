import { closeSync, existsSync, openSync, readSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { bytesUpTo, messageOf, type Value } from '#base';
import { checkDocumentSize, InvalidJobError, LIMITS, parseDocument, type Problem } from '#schema';

const FILE_FAULTS: Record<string, string> = {
  ENOENT: 'does not exist',
  ENOTDIR: 'does not exist',
  EISDIR: 'is a folder, not a file',
  EACCES: 'may not be read by this user',
};

/** Reads a JSON or YAML file, or a pipe. */
export function readDocument(path: string, note?: (message: string) => void): Promise<Value> {
  return parseDocument(readUpTo(path, LIMITS.jobBytes + 1), path, note);
}

/** `readFile` has no limit, and a pipe has no size to check first. */
function readUpTo(path: string, limit: number): Uint8Array {
  const bytes = Buffer.allocUnsafeSlow(limit);
  let descriptor: number | undefined;
  try {
    descriptor = openSync(expandHome(path), 'r');
    let size = 0;
    for (let read = 1; read > 0 && size < limit; size += read)
      read = readSync(descriptor, bytes, size, limit - size, null);
    return bytes.subarray(0, size);
  } catch (error) {
    const fault = FILE_FAULTS[(error as NodeJS.ErrnoException).code ?? ''];
    throw new InvalidJobError({ path, message: fault ?? `can't be read: ${messageOf(error)}` });
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

const DOWNLOAD_TIMEOUT_MS = 10_000;

/** Downloads a JSON or YAML document. A link to its page on GitHub or Hugging Face stands for the file itself. */
export async function downloadDocument(url: string, note?: (message: string) => void): Promise<Value> {
  const name = url.replace(/[?#].*/, '');
  const raw = url
    .replace(/^https:\/\/github\.com\/([^/]+\/[^/]+)\/blob\//, 'https://raw.githubusercontent.com/$1/')
    .replace(/^(https:\/\/huggingface\.co\/.+?)\/blob\//, '$1/raw/');
  let bytes: Buffer | null;
  try {
    const response = await fetch(raw, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS) });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    bytes = await bytesUpTo(response.body, LIMITS.jobBytes);
  } catch (error) {
    const cause = (error as Error).cause ?? error;
    throw new InvalidJobError({ path: name, message: `can't be downloaded: ${messageOf(cause)}` });
  }
  checkDocumentSize(bytes?.length ?? Infinity, name);
  return parseDocument(bytes as Buffer, name, note);
}

/** Runs the user's module, and gives its default export, or else its named ones. */
export async function importModule(path: string): Promise<unknown> {
  const absolute = resolve(expandHome(path));
  if (!existsSync(absolute)) throw new InvalidJobError({ path, message: 'does not exist' });
  try {
    const exported = (await import(pathToFileURL(absolute).href)) as Record<string, unknown>;
    return exported.default ?? { ...exported };
  } catch (error) {
    if (error instanceof InvalidJobError) throw inFile(error, () => path);
    const unknownType = (error as NodeJS.ErrnoException | null)?.code === 'ERR_UNKNOWN_FILE_EXTENSION';
    const message = unknownType
      ? 'must be a JavaScript module; TypeScript needs Node 22.18 or later, or NODE_OPTIONS="--import tsx"'
      : `could not be loaded: ${messageOf(error)}`;
    throw new InvalidJobError({ path, message });
  }
}

export function isUrl(location: string): boolean {
  return /^[a-z][a-z\d+]+:\/\//i.test(location);
}

export function isWebUrl(location: string): boolean {
  return /^https?:\/\//i.test(location);
}

/** Makes a path or glob absolute, from the first folder in which it finds something, or else from the first. */
export function locate(path: string, folders: readonly string[]): string {
  if (isUrl(path)) return path;
  const expanded = expandHome(path);
  const fixedPart = /[*?]/.test(expanded) ? dirname(expanded.replace(/[*?].*/s, '*')) : expanded;
  const folder = folders.find((candidate) => existsSync(resolve(candidate, fixedPart))) ?? folders[0];
  return resolve(folder ?? '.', expanded);
}

/** Refuses a local folder that could not be made, because a file stands in its place or in that of a parent. */
export function checkFolder(folder: string): void {
  if (isUrl(folder)) return;
  let existing = resolve(folder);
  while (!existsSync(existing) && dirname(existing) !== existing) existing = dirname(existing);
  if (statSync(existing, { throwIfNoEntry: false })?.isDirectory() === false) {
    throw new InvalidJobError({ path: existing, message: 'is a file, where a folder is needed' });
  }
}

function expandHome(path: string): string {
  return /^~[/\\]/.test(path) ? join(homedir(), path.slice(2)) : path;
}

/** Adds to an error's problems the files that hold their fields. Any other error is returned as it is. */
export function inFile(error: unknown, fileOf: (problem: Problem) => string | undefined): unknown {
  if (!(error instanceof InvalidJobError) || error.constructor !== InvalidJobError) return error;
  const problems = error.problems.map((problem) => {
    const file = problem.file ?? fileOf(problem);
    return file === undefined ? problem : { file, ...problem };
  });
  return new InvalidJobError(problems);
}
