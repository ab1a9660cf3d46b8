import { getOwn } from '#base';
import type { ReadOptions } from '#schema';
import { bytesOf } from '../byte-source.ts';
import { badSeed, type Format, type SeedFile } from '../format.ts';

const FORMATS = {
  csv: () => import('./csv.ts'),
  json: () => import('./json.ts'),
  parquet: () => import('./parquet.ts'),
  xlsx: () => import('./xlsx.ts'),
};

export type FormatName = keyof typeof FORMATS;

const ENDINGS: Record<string, FormatName> = {
  csv: 'csv',
  tsv: 'csv',
  tab: 'csv',
  psv: 'csv',
  txt: 'csv',
  json: 'json',
  jsonl: 'json',
  ndjson: 'json',
  parquet: 'parquet',
  pq: 'parquet',
  xlsx: 'xlsx',
  xlsm: 'xlsx',
};

export async function loadFormat(name: FormatName): Promise<Format> {
  return (await FORMATS[name]()).format;
}

/** By the option, else the file's first bytes, else the ending of its name. */
export async function chooseFormat(file: SeedFile, { format }: ReadOptions): Promise<FormatName> {
  if (format) return format === 'jsonl' ? 'json' : format;
  const head = (await bytesOf(file, 0, 64)).toString('latin1');
  if (head.startsWith('PAR1\x15')) return 'parquet';
  if (head.startsWith('\xd0\xcf\x11\xe0')) {
    throw badSeed(
      file.name,
      'This is an old .xls workbook, or one with a password. Save it as .xlsx or CSV, without a password.',
    );
  }
  if (head.startsWith('version https://git-lfs')) {
    throw badSeed(file.name, 'This is a Git LFS pointer, not the data. Fetch the file with "git lfs pull".');
  }
  const ending = /\.(\w+)$/.exec(file.name.toLowerCase().replace(/\.gz(?:ip)?$/, ''))?.[1] ?? '';
  if (head.startsWith('PK\x03\x04') && !['zip', 'ods', 'numbers'].includes(ending)) return 'xlsx';
  const named = getOwn(ENDINGS, ending);
  if (named) return named === 'csv' && /^(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{\s*"/.test(head) ? 'json' : named;
  throw badSeed(
    file.name,
    'The format is not known. Give a .csv, .tsv, .json, .jsonl, .parquet or .xlsx file, or set read_options.format.',
  );
}
