import type { PlainValue } from '#base';
import { LIMITS, type ReadOptions } from '#schema';
import type { StoredObject } from '#store';
import { badSeed, type Column, type Format, type Position, type SeedFile, type Settings } from '../format.ts';
import { chooseFormat, type FormatName, loadFormat } from '../formats/choose.ts';
import { nameColumns } from '../names.ts';
import { profileOf, type Remarks, settingsOf } from '../profile.ts';
import { addRowNumbers } from '../row-numbers.ts';
import { emptyShape, type Shape } from '../shape.ts';
import type { Inspection, SeedOptions, Table, TablePage, TableProfile } from '../table.ts';
import { TOO_MANY_COLUMNS } from '../values.ts';
import type { FoundFiles } from './files.ts';
import { fileIn, readBeside } from './folder.ts';

interface Cursor {
  file: number;
  position?: Position;
}

interface Findings {
  format: FormatName;
  files: (StoredObject & { layout?: unknown })[];
}

interface Checkpoint extends Findings, Cursor {
  table: Shape;
  rowCount: number;
  remarks: Remarks;
}

/** One or more files of one format, read as one table whose columns are matched by name. */
export class FileTable implements Table {
  readonly name: string;
  readonly #found: FoundFiles;
  readonly #readOptions: ReadOptions;
  readonly #options: SeedOptions;
  readonly #sizes: Map<string, number>;
  #latest: SeedFile | undefined;

  constructor(name: string, found: FoundFiles, readOptions: ReadOptions, options: SeedOptions) {
    this.name = name;
    this.#found = found;
    this.#readOptions = readOptions;
    this.#options = options;
    this.#sizes = new Map(found.files.map(({ key, size }) => [key, size]));
  }

  async inspect({ checkpoint, shouldPause }: Parameters<Table['inspect']>[0] = {}): Promise<Inspection> {
    const state = checkpoint ? (structuredClone(checkpoint) as unknown as Checkpoint) : await this.#begin();
    const settings = settingsOf(this.#options, state.remarks, this.#readOptions);
    const format = await loadFormat(state.format);
    this.#refuseStrayOptions(format, state.format);
    for (; state.file < state.files.length; state.file++) {
      const entry = state.files[state.file] as Findings['files'][number];
      const file = this.#open(entry);
      const width = state.table.width;
      if (!state.position) entry.layout = await this.#detect(file, format, state, settings);
      const pages = format.survey(file, entry.layout, state.table, settings, state.position);
      for await (const { count, end, rowNumbers } of pages) {
        if (rowNumbers) {
          state.remarks.rowNumbers ??= {
            files: state.files.length > 1 ? state.files.map(({ key }) => key) : [],
            stretches: [],
          };
          addRowNumbers(state.remarks.rowNumbers, state.rowCount, state.file, rowNumbers);
        }
        state.rowCount += count;
        state.position = end;
        if (shouldPause?.()) return { done: false, checkpoint: state as unknown as PlainValue };
      }
      delete state.position;
      if (state.table.totalsAt)
        settings.note(`${state.table.totalsAt} looks like a row of totals, and is read as data.`);
      if (width > 0 && state.table.width > width) {
        settings.note(`${file.name} has columns that earlier files lack. They are null in those files' rows.`);
      }
    }
    const columns = format.settle(nameColumns(state.table, settings), settings, this.name);
    if (columns.length > LIMITS.columns) throw badSeed(this.name, TOO_MANY_COLUMNS);
    const findings: Findings = { format: state.format, files: state.files };
    return profileOf(columns, state.rowCount, state.remarks, { ...findings, columns });
  }

  async *read(profile: TableProfile, cursor?: PlainValue): AsyncGenerator<TablePage> {
    const { format: formatName, files, columns } = profile.layout as unknown as Findings & { columns: Column[] };
    const from = (cursor ?? { file: 0 }) as unknown as Cursor;
    const format = await loadFormat(formatName);
    for (const [index, entry] of files.entries()) {
      if (index < from.file) continue;
      const position = index === from.file ? from.position : undefined;
      for await (const { rows, start } of format.read(this.#open(entry), entry.layout, columns, position)) {
        if (rows.length > 0) yield { rows, cursor: { file: index, position: { ...start } } };
      }
    }
  }

  readBeside(path: string): Promise<Uint8Array | null> {
    return readBeside(this.#found.folder, path);
  }

  async #begin(): Promise<Checkpoint> {
    const files = structuredClone(this.#found.files);
    const format = await chooseFormat(this.#open(files[0] as StoredObject), this.#readOptions);
    return { format, files, file: 0, table: emptyShape(), rowCount: 0, remarks: { notes: [] } };
  }

  async #detect(file: SeedFile, format: Format, state: Checkpoint, settings: Settings): Promise<unknown> {
    if (state.file > 0 && (await chooseFormat(file, this.#readOptions)) !== state.format) {
      throw badSeed(
        file.name,
        `The files before this one are ${state.format}, and it is not. Narrow the glob to one format.`,
      );
    }
    return format.detect(file, settings);
  }

  #refuseStrayOptions(format: Format, name: FormatName): void {
    const honoured = new Set<string>(['format', ...format.options]);
    const [stray] =
      Object.entries(this.#readOptions).find(([key, value]) => value !== undefined && !honoured.has(key)) ?? [];
    if (stray)
      throw badSeed(
        `${this.#options.path}.read_options.${stray}`,
        `This has no meaning for a ${name} file. Remove it.`,
      );
  }

  /** A format may cache by the file object, so the same one is given for as long as it is the one being read. */
  #open(entry: StoredObject): SeedFile {
    const file = fileIn(this.#found.folder, entry);
    if (this.#latest?.name === file.name && this.#latest.size === file.size) return this.#latest;
    if (this.#sizes.get(entry.key) !== entry.size) {
      throw badSeed(file.name, 'The file changed while it was being read. Start the run again.');
    }
    return (this.#latest = file);
  }
}
