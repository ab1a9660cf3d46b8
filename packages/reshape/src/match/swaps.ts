import { editDistance } from '#base';

/**
 * Whether two texts are one frame with other words put in, as "the capital of France" and "the capital of Spain" are.
 * A true copy differs by slips, short forms, additions and order, and not by that alone.
 */
export function swapBetween(first: string, second: string): 'words' | 'numbers' | null {
  let a = first.split(' ');
  let b = second.split(' ');
  while (a.length > 0 && a[0] === b[0]) [a, b] = [a.slice(1), b.slice(1)];
  while (a.length > 0 && a.at(-1) === b.at(-1)) [a, b] = [a.slice(0, -1), b.slice(0, -1)];
  if (a.length === 0 || b.length === 0 || a.join('') === b.join('')) return null;
  if (a.length === b.length) [a, b] = [a.filter((word, at) => word !== b[at]), b.filter((word, at) => word !== a[at])];
  if ([...a, ...b].every((word) => /\d/.test(word)) && a.toSorted().join() !== b.toSorted().join()) return 'numbers';
  return a.some((word) => b.some((other) => isVariant(word, other))) ? null : 'words';
}

function isVariant(a: string, b: string): boolean {
  if (a === b) return true;
  if (/\d/.test(a + b)) return false;
  const [short, long] = a.length < b.length ? [a, b] : [b, a];
  const edits = editDistance(short, long);
  const isShortForm = short[0] === long[0] && edits === long.length - short.length;
  return isShortForm || edits <= long.length / 3;
}
