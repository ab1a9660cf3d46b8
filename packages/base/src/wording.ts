/** The known name closest to a misspelt one, if any is close enough to be what was meant. Never the name itself. */
export function nearest(name: string, known: Iterable<string>): string | undefined {
  const typed = name.slice(0, 100).trim().toLowerCase();
  let best: string | undefined;
  let bestDistance = Math.max(2, Math.floor(typed.length / 2)) + 1;
  for (const candidate of known) {
    if (candidate === name) continue;
    const distance = editDistance(typed, candidate.slice(0, 100).toLowerCase());
    if (distance < bestDistance) [best, bestDistance] = [candidate, distance];
  }
  return best;
}

/** A closing sentence for an unknown name, with its leading space: the nearest known name, or else the choices. */
export function suggest(name: string, known: Iterable<string>): string {
  const names = [...known].filter((candidate) => candidate !== name);
  const closest = nearest(name, names);
  if (closest !== undefined) return ` Did you mean "${closest}"?`;
  if (names.length === 0) return '';
  return ` Known: ${names.slice(0, 20).join(', ')}${names.length > 20 ? ', …' : ''}.`;
}

/** `1 row`, `2,000 rows`. */
export function counted(count: number, singular: string, plural = `${singular}s`): string {
  return `${String(count).replace(/\B(?=(\d{3})+$)/g, ',')} ${count === 1 ? singular : plural}`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function editDistance(a: string, b: string): number {
  let above = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 0; i < a.length; i++) {
    const current = [i + 1];
    for (let j = 0; j < b.length; j++) {
      const replace = (above[j] as number) + (a[i] === b[j] ? 0 : 1);
      current.push(Math.min(replace, (above[j + 1] as number) + 1, (current[j] as number) + 1));
    }
    above = current;
  }
  return above[b.length] as number;
}

/** A long text's start and end, with a note between them of how much is left out. */
export function clipped(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const head = text.slice(0, Math.ceil(limit * 0.6)).replace(/[\ud800-\udbff]$/, '');
  const tail = text.slice(-Math.floor(limit * 0.4)).replace(/^[\udc00-\udfff]/, '');
  return `${head} [… ${counted(text.length - head.length - tail.length, 'character')} left out …] ${tail}`;
}

/** Whether some of the text is the work of `clipped`. */
export function isClipped(text: string): boolean {
  return text.includes(' left out …] ');
}
