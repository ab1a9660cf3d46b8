import { posix } from 'node:path';
import { announcedEncoding, mapOrdered, type Row, STRING } from '#base';
import type { SeedSource } from '#schema';
import type { StoredObject } from '#store';
import { badSeed } from '../format.ts';
import { profileOf } from '../profile.ts';
import type { SeedOptions, Table } from '../table.ts';
import { encodingNamed } from '../text/decode.ts';
import { numberedPages } from '../values.ts';
import { absolute, type FoundFiles } from './files.ts';
import { listFiles, placeOf, readBeside, wholeFile } from './folder.ts';
import { globMatcher } from './glob.ts';

type Source = Extract<SeedSource, { seed_type: 'directory' | 'file_contents' }>;

const NAMES = ['source_kind', 'source_path', 'relative_path', 'file_name'];
const PARALLEL_READS = 8;

export async function findDirectory(
  source: Pick<Source, 'path' | 'file_pattern' | 'recursive'>,
  options: Pick<SeedOptions, 'path' | 'openStore'>,
): Promise<FoundFiles> {
  if (source.file_pattern.includes('/')) {
    throw badSeed(
      `${options.path}.file_pattern`,
      'The pattern is for file names and has no slashes. Put the folder in path.',
    );
  }
  const folder = options.openStore(absolute(source.path));
  const matches = await globMatcher(source.file_pattern, { dot: true });
  const files = await listFiles(folder, '', source.recursive ? Infinity : 1, (key) => matches(posix.basename(key)));
  if (files.length === 0)
    throw badSeed(`${options.path}.path`, `No file in ${folder.location} matches "${source.file_pattern}".`);
  return { folder, files };
}

/** One row for each file, by its relative path, with or without its text. */
export async function directoryTable(source: Source, options: SeedOptions): Promise<Table> {
  const encoding =
    source.seed_type === 'file_contents' ? encodingNamed(source.encoding, `${options.path}.encoding`) : null;
  const { folder, files } = await findDirectory(source, options);

  const rowOf = async (file: StoredObject): Promise<Row> => {
    const path = placeOf(folder, file.key);
    const row = {
      source_kind: 'directory_file',
      source_path: path,
      relative_path: file.key,
      file_name: posix.basename(file.key),
    };
    if (encoding === null) return row;
    const content = decode(await wholeFile(folder, file), encoding);
    if (content !== null) return { ...row, source_kind: 'file_contents', content };
    throw badSeed(
      path,
      `This is not ${encoding.toUpperCase()} text. Set the source's encoding, or narrow its file_pattern.`,
    );
  };

  return {
    name: folder.location,
    async inspect() {
      const fields = [...NAMES, ...(encoding === null ? [] : ['content'])].map((name) => ({ name, type: STRING }));
      return profileOf(fields, files.length, { notes: [] }, {});
    },
    async *read({ rowCount }, cursor) {
      if (rowCount !== files.length)
        throw badSeed(folder.location, 'Files came or went while the folder was being read. Start the run again.');
      const first = Number(cursor ?? 0);
      yield* numberedPages(mapOrdered(files.slice(first), PARALLEL_READS, rowOf), first);
    },
    readBeside: (path) => readBeside(folder, path),
  };
}

function decode(bytes: Uint8Array, encoding: string): string | null {
  const announced = announcedEncoding(bytes);
  const decoder = new TextDecoder(announced?.markBytes ? announced.encoding : encoding, { fatal: true });
  try {
    return decoder.decode(bytes, { stream: true }) + decoder.decode();
  } catch {
    return null;
  }
}
