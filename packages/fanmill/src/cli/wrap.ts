// This library takes 14 ms to load, so the modules that use it are imported when they have something to print.
import { wrapAnsi } from 'fast-wrap-ansi';
import { indented } from '../text.ts';

/** Breaks safe text into lines of at most `width` columns, between words where it can. */
export function wrap(text: string, width: number): string[] {
  return text
    .replaceAll('\t', '  ')
    .split('\n')
    .flatMap((line) => {
      // Indentation, as of code, is kept on every line that it wraps to.
      const margin = ' '.repeat(Math.min(line.length - line.trimStart().length, width >> 1));
      return indented(wrapAnsi(line, width - margin.length, { hard: true }).split('\n'), margin);
    });
}
