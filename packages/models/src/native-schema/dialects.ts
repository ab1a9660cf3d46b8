import type { SchemaDialect } from './closed-schema.ts';

/** llama.cpp unrolls a bound into its grammar, and fails on a large one. */
const LARGEST_COUNT = 1_000;
const CLASS_OF_ESCAPE = { d: '0-9', w: 'A-Za-z0-9_' };

/** OpenAI's strict mode, less what llama.cpp, Ollama or vLLM would refuse, so that one form serves them all. */
export const OPENAI_DIALECT: SchemaDialect = {
  requiresAll: true,
  allowsRecursion: true,
  constraint(keyword, value) {
    if (keyword === 'pattern') return typeof value === 'string' ? simplePattern(value) : undefined;
    const isCount = keyword.endsWith('Items') || keyword.endsWith('Length');
    return typeof value === 'number' && !(isCount && value > LARGEST_COUNT) ? value : undefined;
  },
};

/** Anthropic and Bedrock answer 400 to nearly every bound. */
export const ANTHROPIC_DIALECT: SchemaDialect = {
  requiresAll: false,
  allowsRecursion: false,
  constraint: (keyword, value) => (keyword === 'minItems' && Number(value) > 0 ? 1 : undefined),
};

/**
 * A pattern of literals, classes, plain groups and counts, anchored at both ends. A dot or a negated class is left
 * out, since in a grammar it also matches the quote that ends the string.
 */
function simplePattern(pattern: string): string | undefined {
  const spelt = pattern.replace(/\[(?:\\.|[^\]])*\]|\\./g, (token) => {
    const listed = token.replace(/\\(.)/g, (escape, char) =>
      char === 'd' || char === 'w' ? CLASS_OF_ESCAPE[char as 'd' | 'w'] : escape,
    );
    return listed === token || token.startsWith('[') ? listed : `[${listed}]`;
  });
  const outsideClasses = spelt.replace(/\\[.()[\]{}|*+?]|\[[^^\]\\"][^\]\\"]*\]/g, 'x');
  const isSimple = /^\^[^\\.[\]^$"]*\$$/.test(outsideClasses) && !/[(*+?}]\?|\d{4}\}/.test(outsideClasses);
  return isSimple ? spelt : undefined;
}
