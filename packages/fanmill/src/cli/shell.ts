import { basename, dirname } from 'node:path';
import type { Command } from 'commander';
import { fromHere, safe } from '../text.ts';

/** A command line that runs this program again, the way that it was started. It is safe to print and to paste. */
export function commandLine(...args: string[]): string {
  return [...programWords(), ...args].map(quoted).join(' ');
}

function programWords(): string[] {
  const script = process.argv[1] ?? '';
  if (basename(script) !== 'fanmill') return ['node', fromHere(script)];
  return basename(dirname(script)) === '.bin' ? ['npx', 'fanmill'] : ['fanmill'];
}

/** The flags that a command was given, under their long names, but for those left out by attribute name. */
export function givenFlags(command: Command, leftOut: readonly string[] = []): string[] {
  const words = command.options.flatMap((option) => {
    const name = option.attributeName();
    const value = command.getOptionValue(name) as string | number | boolean | string[];
    if (leftOut.includes(name) || command.getOptionValueSource(name) !== 'cli') return [];
    if (typeof value === 'boolean') return value === option.negate ? [] : [option.long as string];
    return [value].flat().flatMap((item) => [option.long as string, String(item)]);
  });
  return command.optsWithGlobals().json ? [...words, '--json'] : words;
}

function quoted(word: string): string {
  if (process.platform === 'win32')
    return /^[\w@+=:./\\-]+$/.test(word) ? word : `"${safe(word).replaceAll('"', '""')}"`;
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  if (safe(word) === word && !word.includes('\n')) return `'${word.replaceAll("'", "'\\''")}'`;
  return `$'${safe(word.replace(/['\\]/g, '\\$&')).replaceAll('\n', '\\n')}'`;
}
