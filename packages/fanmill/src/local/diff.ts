import { dirname } from 'node:path';
import { type Field, INT, JSON_TEXT, type Row, STRING } from '#base';
import { type Change, diffRuns, type RunFolder } from '#run';
import type { Diff } from '#schema';
import { exportRows } from '#tables';
import { checkOutside, writeWhole } from '../exporting/export.ts';
import { formatOf } from '../exporting/options.ts';
import { checkFolder } from '../load/file.ts';
import type { DiffOptions } from '../options.ts';

const CHANGE_FIELDS: Field[] = [
  { name: 'stage', type: STRING },
  { name: 'seed_record_id', type: JSON_TEXT },
  { name: 'seed_row_index', type: INT },
  { name: 'column', type: STRING },
  { name: 'cause', type: STRING },
  { name: 'a', type: JSON_TEXT },
  { name: 'b', type: JSON_TEXT },
];

export async function diffFolders(a: RunFolder, b: RunFolder, { out }: DiffOptions): Promise<Diff> {
  if (out === undefined) return diffRuns(a, b);
  const format = formatOf(out, {});
  checkFolder(dirname(out));
  checkOutside(a.store, out);
  const changes = (pages: AsyncIterable<Change[]>): Promise<void> =>
    writeWhole(b.store, out, exportRows(pages as AsyncIterable<Row[]>, CHANGE_FIELDS, format));
  return diffRuns(a, b, { changes });
}
