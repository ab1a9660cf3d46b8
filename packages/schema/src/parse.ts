import type * as z from 'zod';
import { isRow, suggest, WholeFloat } from '#base';
import { InvalidJobError, type Problem } from './errors.ts';

type Issue = z.core.$ZodIssue;
type RawIssue = z.core.$ZodRawIssue;

/** Checks a value against a schema. Throws an `InvalidJobError` that lists every problem, each under its field path. */
export function parseWith<T>(schema: z.ZodType<T>, value: unknown, pathPrefix = ''): T {
  // Each schema is used once or twice in a process, so compiling it would cost more than it saves.
  const parsed = schema.safeParse(value, { error: describe, jitless: true });
  if (parsed.success) return parsed.data;
  throw new InvalidJobError(parsed.error.issues.flatMap((issue) => problemsOf(issue, pathPrefix)));
}

function joinPath(prefix: string, keys: readonly PropertyKey[]): string {
  return keys.reduce<string>((path, key) => {
    if (typeof key === 'string' && /^[A-Za-z_]\w*$/.test(key)) return path ? `${path}.${key}` : key;
    return `${path}[${JSON.stringify(key)}]`;
  }, prefix);
}

function problemsOf(issue: Issue, prefix: string): Problem[] {
  const path = joinPath(prefix, issue.path);
  if (issue.code === 'unrecognized_keys') {
    const known = issue.message.split(' ').filter(Boolean);
    return issue.keys.map((key) => ({
      path: joinPath(path, [key]),
      message: `is not a known key.${suggest(key, known)}`,
    }));
  }
  if (issue.code === 'invalid_union' && issue.errors.length > 0) {
    const closest = issue.errors.reduce((best, branch) => (distance(branch) < distance(best) ? branch : best));
    return closest.flatMap((inner) => problemsOf(inner, path));
  }
  return [{ path, message: issue.message }];
}

/** How far a value is from one branch of a union. The wrong type altogether is farthest, then foreign keys. */
function distance(issues: Issue[]): number {
  return issues.reduce((sum, issue) => {
    if (issue.code === 'invalid_type' && issue.path.length === 0) return sum + 1000;
    return sum + (issue.code === 'unrecognized_keys' ? 10 * issue.keys.length : 1);
  }, 0);
}

const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  int: 'a whole number',
  number: 'a number',
  boolean: 'true or false',
  array: 'a list',
  tuple: 'a list',
  object: 'a map of keys to values',
  record: 'a map of keys to values',
};

/** Messages quote a value only where it picks among names, since others may be keys or cells. */
function describe(issue: RawIssue): string | undefined {
  switch (issue.code) {
    case 'unrecognized_keys':
      // Only here is the schema at hand. `problemsOf` turns its keys into one suggestion for each unknown key.
      return ` ${Object.keys((issue.inst as z.ZodObject | undefined)?.shape ?? {}).join(' ')}`;
    case 'invalid_type':
      return describeType(issue.expected, issue.input);
    case 'invalid_value':
      return describeChoice(issue.input, issue.values);
    case 'invalid_union':
      return describeTag(issue);
    case 'too_small':
      if (Number(issue.minimum) === 1 && issue.origin !== 'number') return 'must not be empty';
      return describeBound(issue.origin, issue.inclusive === false ? 'above' : 'at least', issue.minimum);
    case 'too_big':
      return describeBound(issue.origin, issue.inclusive === false ? 'below' : 'at most', issue.maximum);
    default:
      return undefined;
  }
}

function describeType(expected: string, input: unknown): string {
  const wanted = TYPE_NAMES[expected] ?? expected;
  if (input === undefined) return `is missing; it takes ${wanted}`;
  const isScalar = ['number', 'bigint', 'boolean'].includes(typeof input) || input instanceof WholeFloat;
  if (expected === 'string' && isScalar) return 'must be text; put it in quotes';
  if (expected === 'string' && isRow(input)) return 'must be text; in YAML, put text that begins with "{{" in quotes';
  return `must be ${wanted}`;
}

function describeChoice(input: unknown, values: readonly unknown[]): string {
  const choices = values.map(String);
  if (input === undefined) return `is missing; it takes one of: ${choices.join(', ')}`;
  if (typeof input !== 'string') return `must be one of: ${choices.join(', ')}`;
  return `${JSON.stringify(input.slice(0, 80))} is not a known value.${suggest(input, choices)}`;
}

/** Data Designer's plugins add values to these tags. */
const INSTEAD_OF_A_PYTHON_PLUGIN: Record<string, string> = {
  column_type: 'use "custom", with a JavaScript generator_function that you pass with --plugin',
  processor_type: 'use "custom", with a JavaScript processor_function that you pass with --plugin',
  seed_type: 'save its rows to a file, and use "local"',
};

function describeTag(issue: RawIssue): string | undefined {
  const { discriminator, input, inst } = issue;
  if (typeof discriminator !== 'string' || !isRow(input)) return undefined;
  const tags = (inst as z.ZodDiscriminatedUnion)._zod.propValues[discriminator];
  const message = describeChoice(input[discriminator], [...(tags ?? [])]);
  const instead = message.includes(' Known: ') && INSTEAD_OF_A_PYTHON_PLUGIN[discriminator];
  return instead ? `${message} A Python plugin can't run from a saved config: ${instead}.` : message;
}

function describeBound(origin: string, relation: string, bound: number | bigint): string {
  if (origin === 'string') return `must have ${relation} ${bound} characters`;
  return origin === 'array' ? `must have ${relation} ${bound} items` : `must be ${relation} ${bound}`;
}
