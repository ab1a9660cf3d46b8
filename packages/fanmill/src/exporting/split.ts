import { extname } from 'node:path';
import { asText, counted, type Row, stringifyJson, valueAt } from '#base';
import { InvalidJobError } from '#schema';
import type { Picked } from '#tables';

const MOST_LABELS = 100;
const LONGEST_LABEL = 60;

export interface Share {
  file: string;
  pages: () => AsyncIterable<Row[]>;
}

/** The rows of each label, with a file's name for them. Each share is a pass of its own, so that memory stays flat. */
export async function splitBy(column: Picked, pages: Share['pages'], file: string): Promise<Share[]> {
  const refuse = (message: string): InvalidJobError => new InvalidJobError({ path: 'split_by', message });
  const labelOf = (row: Row): string => stringifyJson(valueAt(row, column.path));
  const labels = new Map<string, string>();
  for await (const rows of pages()) {
    for (const row of rows) labels.set(labelOf(row), asText(valueAt(row, column.path)));
    if (labels.size > MOST_LABELS)
      throw refuse(`"${column.name}" has more than ${counted(MOST_LABELS, 'label')}; name a column with fewer`);
  }
  if (labels.size === 0) throw refuse('there are no rows to split');
  const ending = extname(file);
  // Some disks ignore letter case.
  const taken = new Set<string>();
  return [...labels].map(([label, text]) => {
    const safe =
      text
        .slice(0, LONGEST_LABEL)
        .normalize()
        .replace(/[^\p{L}\p{M}\p{N}_-]+/gu, '_') || 'empty';
    let name = safe;
    for (let nth = 2; taken.has(name.toLowerCase()); nth++) name = `${safe}-${nth}`;
    taken.add(name.toLowerCase());
    return {
      file: `${file.slice(0, file.length - ending.length)}.${name}${ending}`,
      async *pages() {
        for await (const rows of pages()) yield rows.filter((row) => labelOf(row) === label);
      },
    };
  });
}
