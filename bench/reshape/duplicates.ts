/** How well `near` does with no settings, on sets that others have labelled. */
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Fanmill, type Run } from '#fanmill';
import { SCRATCH } from '../measure.ts';
import { type Match, runPython } from './peers.ts';

/**
 * The first row of each cluster comes before all the others, so a row is rightly removed if and only if it `isCopy`.
 * A set that `marksAll` does not say which is the first, and is scored by the rows that are found to be in a cluster.
 */
type Labelled = { text: string; isCopy: boolean; marksAll?: boolean }[];

export async function duplicatesFound(data: string): Promise<string[][]> {
  const sets: Record<string, Labelled> = {
    'Restaurants: name, address, city': magellan(data, 'Fodors-Zagats', ['name', 'addr', 'city']),
    'Restaurants, with phone and cuisine': magellan(data, 'Fodors-Zagats', ['name', 'addr', 'city', 'phone', 'type']),
    'Papers: title, authors, year': magellan(data, 'DBLP-ACM', ['title', 'authors', 'year']),
    'Abstracts, with titles': ['copper', 'tafenoquine'].flatMap((name) => abstracts(data, name)),
    'Questions on one subject': questions(data),
  };
  const table = [['Set', 'Rows', 'Copies', 'near', 'text-dedup, sample settings', 'text-dedup, tuned']];
  mkdirSync(SCRATCH, { recursive: true });
  for (const [name, rows] of Object.entries(sets)) {
    const file = join(SCRATCH, 'labelled.jsonl');
    writeFileSync(file, rows.map(({ text }) => `${JSON.stringify({ text })}\n`).join(''));
    const stages = [{ name: 'distinct', reshape: { type: 'dedup', columns: ['text'], method: 'near' } as const }];
    const run = await new Fanmill().create({ stages }, { seed: file, out: join(SCRATCH, `run-${table.length}`) });
    const found = [
      await matchesOf(run),
      ...['text-dedup-sample', 'text-dedup-tuned'].map((tool) => runPython(tool, file).matches),
    ];
    const copies = rows.filter(({ isCopy }) => isCopy).length;
    table.push([name, String(rows.length), String(copies), ...found.map((matches) => scored(rows, matches))]);
  }
  return table;
}

export async function matchesOf(run: Run): Promise<Match[]> {
  return (await run.filtered()).map(
    ({ source_row_index, kept }) => [source_row_index, kept?.source_row_index] as Match,
  );
}

export function scored(rows: Omit<Labelled[number], 'text'>[], matches: Match[]): string {
  const removed = rows[0]?.marksAll ? [...new Set(matches.flat())] : matches.map(([row]) => row);
  const right = removed.filter((row) => rows[row]?.isCopy).length;
  const percent = (whole: number): string => `${((100 * right) / Math.max(1, whole)).toFixed(1)}%`;
  return `P ${percent(removed.length)}, R ${percent(rows.filter(({ isCopy }) => isCopy).length)}`;
}

/** Every record of the labelled pairs. Rows with the same text are copies too, since nothing could tell them apart. */
function magellan(data: string, name: string, columns: string[]): Labelled {
  const textOf = (record: string): string => {
    const cells = new Map(
      Array.from(record.matchAll(/COL (\S+) VAL (.*?)(?= ?COL |$)/g), ([, key, cell]) => [key, cell]),
    );
    return columns.map((column) => cells.get(column)).join(' ');
  };
  const parents = new Map<string, string>();
  const root = (text: string): string => (parents.has(text) ? root(parents.get(text) as string) : text);
  const records = new Set<string>();
  for (const part of ['train', 'valid', 'test']) {
    const lines = readFileSync(join(data, `ditto/data/er_magellan/Structured/${name}/${part}.txt`), 'utf8').split('\n');
    for (const [left = '', right = '', label] of lines.filter(Boolean).map((line) => line.split('\t'))) {
      records.add(left.trim()).add(right.trim());
      const [a, b] = [root(textOf(left.trim())), root(textOf(right.trim()))];
      if (label === '1' && a !== b) parents.set(b, a);
    }
  }
  return firstsFirst([...records].map(textOf), root);
}

/** Every record of a cluster has the caption "Duplicate". */
function abstracts(data: string, name: string): Labelled {
  const records = readFileSync(join(data, `dedupe-sweep/test/data/${name}.xml`), 'utf8')
    .split('<record>')
    .slice(1);
  const field = (record: string, tag: string): string =>
    (new RegExp(`<${tag}>(.*?)</${tag}>`, 's').exec(record)?.[1] ?? '').replace(/<[^>]*>|&[#\w]+;/g, ' ').trim();
  return records
    .filter((record) => field(record, 'abstract'))
    .map((record) => ({
      text: `${field(record, 'title')} ${field(record, 'abstract')}`,
      isCopy: field(record, 'caption') === 'Duplicate',
      marksAll: true,
    }));
}

/** XQuAD's English questions. Two that have the same answer in the same paragraph count as copies. */
function questions(data: string): Labelled {
  type Paragraph = { context: string; qas: { question: string; answers: { text: string }[] }[] };
  const articles: { paragraphs: Paragraph[] }[] = JSON.parse(
    readFileSync(join(data, 'xquad/xquad.en.json'), 'utf8'),
  ).data;
  const asked = articles
    .flatMap(({ paragraphs }) => paragraphs)
    .flatMap(({ context, qas }) => qas.map(({ question, answers }) => [question, context + answers[0]?.text] as const));
  const answerOf = new Map(asked);
  return firstsFirst(
    asked.map(([question]) => question),
    (question) => answerOf.get(question) as string,
  );
}

function firstsFirst(texts: string[], clusterOf: (text: string) => string): Labelled {
  const seen = new Set<string>();
  return texts
    .map((text) => ({ text, isCopy: seen.size === seen.add(clusterOf(text)).size }))
    .sort((a, b) => Number(a.isCopy) - Number(b.isCopy));
}
