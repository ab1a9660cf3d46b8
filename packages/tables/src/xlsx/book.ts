/** What a workbook's sheets share: their names, their texts and their number formats. */
import { posix } from 'node:path';
import type { SeedFile } from '../format.ts';
import { Archive, decodeXml, type XmlVisitor } from './archive.ts';
import { type Shown, shownBy } from './number-formats.ts';

export interface Book {
  archive: Archive;
  /** Each sheet's part, by the sheet's name. */
  sheets: Map<string, string>;
  texts: string[];
  /** By a cell's style. */
  shown: Shown[];
  from1904: boolean;
  /** Its writer left the formulas for a spreadsheet program to work out. */
  awaitsCalculation: boolean;
}

interface Link {
  id: string;
  type: string;
  path: string;
}

export async function openBook(file: SeedFile): Promise<Book> {
  const archive = await Archive.open(file);
  const main = (await linksOf(archive, '')).find(({ type }) => type === 'officeDocument')?.path ?? 'xl/workbook.xml';
  const links = await linksOf(archive, main);
  const part = (wanted: string): string[] =>
    [links.find(({ type }) => type === wanted)?.path ?? `xl/${wanted}.xml`].filter((path) => archive.has(path));
  const book: Book = { archive, sheets: new Map(), texts: [], shown: [], from1904: false, awaitsCalculation: false };
  await archive.visit(main, {
    open(name, attributes) {
      if (name === 'workbookPr') book.from1904 ||= isTrue(attributes().date1904);
      if (name === 'calcPr') book.awaitsCalculation = isTrue(attributes().fullCalcOnLoad);
      if (name !== 'sheet') return;
      const [, id] = Object.entries(attributes()).find(([key]) => key.endsWith(':id')) ?? [];
      const link = links.find((one) => one.id === id && one.type === 'worksheet');
      if (link) book.sheets.set(decodeXml(attributes().name ?? ''), link.path);
    },
  });
  for (const path of part('styles')) await archive.visit(path, styleReader(book.shown));
  for (const path of part('sharedStrings')) await archive.visit(path, sharedTextReader(book.texts));
  return book;
}

export function isTrue(attribute: string | undefined): boolean {
  return attribute === '1' || attribute === 'true';
}

async function linksOf(archive: Archive, part: string): Promise<Link[]> {
  const folder = posix.dirname(part);
  const path = posix.join(folder, '_rels', `${posix.basename(part)}.rels`);
  const links: Link[] = [];
  if (!archive.has(path)) return links;
  await archive.visit(path, {
    open(_name, attributes) {
      const { Id: id, Type = '', Target = '' } = attributes();
      if (id) links.push({ id, type: posix.basename(Type), path: posix.resolve('/', folder, Target).slice(1) });
    },
  });
  return links;
}

function styleReader(shown: Shown[]): XmlVisitor {
  const codes = new Map<number, string>();
  let list = '';
  return {
    open(name, attributes) {
      if (name === 'numFmts' || name === 'cellXfs') list = name;
      const id = Number(attributes().numFmtId ?? 0);
      if (list === 'numFmts' && name === 'numFmt') codes.set(id, decodeXml(attributes().formatCode ?? ''));
      if (list === 'cellXfs' && name === 'xf') shown.push(shownBy(id, codes.get(id)));
    },
    close(name) {
      if (name === list) list = '';
    },
  };
}

/** Gathers the text of a cell from its runs, without the phonetic guides that Japanese text has beside them. */
export class CellText implements XmlVisitor {
  #text = '';
  #inText = false;
  #inGuide = false;

  open(name: string): void {
    if (name === 'rPh') this.#inGuide = true;
    this.#inText = (name === 't' || name === 'v') && !this.#inGuide;
  }

  text(text: string): void {
    if (this.#inText) this.#text += text;
  }

  close(name: string): void {
    if (name === 'rPh') this.#inGuide = false;
    this.#inText = false;
  }

  take(): string {
    const text = this.#text;
    this.#text = '';
    if (!text.includes('_x')) return text;
    return text.replace(/_x([\dA-Fa-f]{4})_/g, (_, code: string) => String.fromCharCode(Number.parseInt(code, 16)));
  }
}

function sharedTextReader(texts: string[]): XmlVisitor {
  const cell = new CellText();
  return {
    open: (name) => cell.open(name),
    text: (text) => cell.text(text),
    close: (name) => (name === 'si' ? texts.push(cell.take()) : cell.close(name)),
  };
}
