import { withinCpuTime } from '#base';
import { toRegExp } from './document.ts';

const TIME_LIMIT_MS = 500;

export class PatternTooSlow extends Error {
  override readonly name = 'PatternTooSlow';
}

/** A schema's pattern, for text that a model wrote. A near miss can backtrack for ever: `test` then throws `PatternTooSlow`. */
export function timedPattern(pattern: string): { test(text: string): boolean; toString(): string } {
  const regex = toRegExp(pattern);
  return {
    test(text) {
      try {
        return withinCpuTime(TIME_LIMIT_MS, () => regex.test(text));
      } catch (error) {
        // The engine's stack can run out first.
        throw new PatternTooSlow(`has text on which the pattern ${pattern} takes too long to match`, { cause: error });
      }
    },
    // Ajv tells patterns apart by this.
    toString: () => String(regex),
  };
}
