import { type Context, createContext, Script } from 'node:vm';
import { toRegExp } from './document.ts';

const TIME_LIMIT_MS = 500;

export class PatternTooSlow extends Error {
  override readonly name = 'PatternTooSlow';
}

let shared: { context: Context; script: Script } | undefined;

/**
 * A schema's pattern, for text that a model wrote. A near miss can backtrack for ever, and only a script's timeout can
 * stop a running regular expression. `test` then throws `PatternTooSlow`.
 */
export function timedPattern(pattern: string): { test(text: string): boolean; toString(): string } {
  const regex = toRegExp(pattern);
  return {
    test(text) {
      const { context, script } = (shared ??= { context: createContext(), script: new Script('regex.test(text)') });
      try {
        return script.runInContext(Object.assign(context, { regex, text }), { timeout: TIME_LIMIT_MS }) as boolean;
      } catch (error) {
        // The engine's stack can run out first.
        throw new PatternTooSlow(`has text on which the pattern ${pattern} takes too long to match`, { cause: error });
      }
    },
    // Ajv tells patterns apart by this.
    toString: () => String(regex),
  };
}
