import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { sum } from '#base';
import { passagesOf } from '../../packages/reshape/src/text/passages.ts';
import { characterRuler } from '../../packages/reshape/src/text/ruler.ts';
import { verdict } from '../lambda/table.ts';
import { median, ROOT } from '../measure.ts';
import { langChainSplitter } from './peers.ts';

type Span = [start: number, end: number];
type Paragraph = { context: string; qas: { answers: { text: string; answer_start: number }[] }[] };

const SIZES = [
  [250, 0],
  [500, 0],
  [1000, 0],
  [2000, 0],
  [500, 100],
  [1000, 200],
] as const;
/** Between an article's paragraphs: as they are written, and as text comes out of a PDF or a web page. */
const LAYOUTS = { Paragraphs: '\n\n', 'One line': ' ' };

const cut = (text: string, size: number, overlap: number) => [...passagesOf(text, characterRuler(text), size, overlap)];

/** Each article of XQuAD, in each of its languages, is one document. */
export async function spansKept(data: string): Promise<string[][]> {
  const folder = join(data, 'xquad');
  const articles = readdirSync(folder)
    .filter((name) => /^xquad\.\w+\.json$/.test(name))
    .flatMap((name): { paragraphs: Paragraph[] }[] => JSON.parse(readFileSync(join(folder, name), 'utf8')).data);
  const table = [['Layout', 'Size, overlap', 'Answers whole', "LangChain's", 'Chunks', "LangChain's", 'Met']];
  for (const [layout, gap] of Object.entries(LAYOUTS)) {
    const documents = articles.map(({ paragraphs }) => documentOf(paragraphs, gap));
    const answers = sum(documents, ({ spans }) => spans.length);
    for (const [size, overlap] of SIZES) {
      const split = langChainSplitter(size, overlap);
      const [ours, theirs] = [
        { whole: 0, chunks: 0 },
        { whole: 0, chunks: 0 },
      ];
      for (const { text, spans } of documents) {
        const score = (total: typeof ours, chunks: string[]): void => {
          const places = placesOf(chunks, text, overlap);
          total.chunks += chunks.length;
          total.whole += spans.filter(([start, end]) => places.some(([from, to]) => from <= start && end <= to)).length;
        };
        score(
          ours,
          cut(text, size, overlap).map((passage) => passage.text),
        );
        score(theirs, await split(text));
      }
      const shares = [ours, theirs].map(({ whole }) => `${((100 * whole) / answers).toFixed(2)}%`);
      const met = ours.whole > theirs.whole && ours.chunks <= theirs.chunks;
      table.push([layout, `${size}, ${overlap}`, ...shares, String(ours.chunks), String(theirs.chunks), verdict(met)]);
    }
  }
  return table;
}

function documentOf(paragraphs: Paragraph[], gap: string): { text: string; spans: Span[] } {
  let text = '';
  const spans: Span[] = [];
  for (const { context, qas } of paragraphs) {
    for (const answer of qas.flatMap(({ answers }) => answers)) {
      const start = text.length + Array.from(context).slice(0, answer.answer_start).join('').length;
      spans.push([start + answer.text.search(/\S/), start + answer.text.trimEnd().length]);
    }
    text += context + gap;
  }
  return { text, spans };
}

function placesOf(chunks: string[], text: string, overlap: number): Span[] {
  let from = 0;
  return chunks.map((chunk) => {
    const start = text.indexOf(chunk, from);
    if (start < 0) throw new Error('A chunk is not in its text.');
    from = Math.max(start + 1, start + chunk.length - overlap - 1);
    return [start, start + chunk.length];
  });
}

/** Over the project's own manual and the texts of its example, in this process. */
export async function chunkSpeed(): Promise<string[][]> {
  const read = (folder: string): string[] =>
    readdirSync(join(ROOT, folder))
      .filter((name) => /\.(md|txt)$/.test(name))
      .map((name) => readFileSync(join(ROOT, folder, name), 'utf8'));
  const prose = read('examples/documents/texts').join('\n\n').repeat(4);
  const corpora = { Markdown: read('docs'), 'Short paragraphs': [prose], 'One line': [prose.replace(/\s+/g, ' ')] };
  const table = [['Text', 'chunk', 'LangChain', 'Result', 'Target', 'Met']];
  const split = langChainSplitter(1000, 200);
  for (const [name, texts] of Object.entries(corpora)) {
    const length = sum(texts, (text) => text.length);
    const repeats = Math.ceil(10e6 / length);
    const speed = async (chunk: (text: string) => unknown): Promise<number> => {
      const before = process.cpuUsage();
      for (let repeat = 0; repeat < repeats; repeat++) for (const text of texts) await chunk(text);
      const { user, system } = process.cpuUsage(before);
      return (length * repeats) / (user + system);
    };
    const rounds: [number, number][] = [];
    for (let round = 0; round < 5; round++)
      rounds.push([await speed((text) => cut(text, 1000, 200)), await speed(split)]);
    const [ours, theirs] = [median(rounds.map(([one]) => one)), median(rounds.map(([, other]) => other))];
    const speeds = [ours, theirs].map((one) => `${one.toFixed(0)} MB/s`);
    table.push([name, ...speeds, `${(ours / theirs).toFixed(1)}×`, '≥ 2×', verdict(ours >= 2 * theirs)]);
  }
  return table;
}
