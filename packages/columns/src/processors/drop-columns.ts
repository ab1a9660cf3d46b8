import { type Field, namesOf, pickCells, suggest } from '#base';
import type { Findings } from './findings.ts';
import type { Step } from './step.ts';

function segmentSource(segment: string): string {
  return segment.replace(/\[(!?)([^\]]+)\]|[^\w\s]/gu, (token: string, negated?: string, members?: string) => {
    if (members !== undefined) return `[${negated ? '^' : ''}${members.replace(/[\\^[]/g, '\\$&')}]`;
    return token === '?' ? '.' : `\\u{${(token.codePointAt(0) as number).toString(16)}}`;
  });
}

/**
 * A shell glob. Each middle segment matches at its first chance and is never retried, so time stays linear.
 * picomatch's patterns backtrack, and every job would have to load it, since compiling is synchronous.
 */
function globMatcher(glob: string): (name: string) => boolean {
  const [first, ...rest] = glob.split('*').map(segmentSource);
  const middle = rest.slice(0, -1).map((segment, index) => `(?=(.*?${segment}))(?:\\${index + 1})`);
  try {
    const form = new RegExp(`^${first}${middle.join('')}.*${rest.at(-1)}$`, 'su');
    return (name) => form.test(name);
  } catch {
    return () => false; // A backward range such as [z-a] matches nothing.
  }
}

/** The columns that `column_names` selects. `known` also holds those that an earlier step removed. */
export function namesToDrop(
  patterns: readonly string[],
  known: ReadonlySet<string>,
  path: string,
  findings: Findings,
): string[] {
  return patterns.flatMap((pattern, index) => {
    if (known.has(pattern)) return [pattern];
    const at = `${path}.column_names[${index}]`;
    if (!pattern.includes('*')) {
      findings.lackingColumn(at, `There is no column "${pattern}" to drop.${suggest(pattern, known)}`);
      return [];
    }
    const matches = [...known].filter(globMatcher(pattern));
    if (matches.length === 0) findings.idleGlob(at, pattern);
    return matches;
  });
}

export function dropStep(names: readonly string[], input: readonly Field[], preserve: boolean): Step {
  const dropped = input.filter(({ name }) => names.includes(name));
  const fields = input.filter((field) => !dropped.includes(field));
  if (!preserve || dropped.length === 0) return { fields };
  const columns = namesOf(dropped);
  return { fields, side: { name: null, fields: dropped, rowFrom: (row) => pickCells(row, columns) } };
}
