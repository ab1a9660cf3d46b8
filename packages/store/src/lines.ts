import { StringDecoder } from 'node:string_decoder';
import type { Store } from './contract/store.ts';

/**
 * The lines of an object from a byte offset on, without their `\n`. A last line that has no `\n` is given too:
 * in a log, it may have been cut short by a crash.
 */
export async function* readLines(store: Store, key: string, start = 0): AsyncGenerator<string> {
  const decoder = new StringDecoder('utf8');
  let unfinished = '';
  for await (const chunk of store.stream(key, start)) {
    const lines = decoder.write(chunk).split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() as string;
    yield* lines;
  }
  unfinished += decoder.end();
  if (unfinished) yield unfinished;
}

export function splitLines(body: Buffer): string[] {
  const lines = body.toString().split('\n');
  lines.pop(); // Empty, or a line that a crash cut short.
  return lines;
}

export function joinLines(lines: readonly string[]): string {
  return lines.length === 0 ? '' : `${lines.join('\n')}\n`;
}
