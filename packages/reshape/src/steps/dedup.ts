import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { type Field, type FieldType, isRow, type Row, type Value, WholeFloat } from '#base';
import type { Problem, ReshapeStepOf } from '#schema';
import type { Store } from '#store';
import { embeddingMatcher } from '../match/embedding.ts';
import { exactMatcher } from '../match/exact.ts';
import type { Matcher } from '../match/matcher.ts';
import { nearMatcher } from '../match/near.ts';
import { weighShingles } from '../match/rarity.ts';
import { bytesIn, type Page, PageWriter, readRange, rowsIn, slicesOf, visit } from '../spill/pages.ts';
import { alone, inParallel, type Program } from '../spill/phases.ts';
import { readBlob, TASK_BYTES } from '../spill/workspace.ts';
import { findDuplicates, readDuplicates } from './duplicates.ts';
import { keyOf } from './rows.ts';
import { type Cell, describe, StepScope } from './scope.ts';
import type { Entry, Filtered, Source, TableStep } from './step.ts';

type Dedup = ReshapeStepOf<'dedup'>;

const SAMPLE_ROWS = 32_768;
/** A sample is this many stretches of the table, so that a sorted table is sampled fairly with few reads. */
const SAMPLE_STRETCHES = 32;

export function dedup(step: Dedup, scope: StepScope): TableStep {
  const cells = comparedCells(step, scope, 'columns');
  return {
    scope: 'table',
    fields: [...scope.fields],
    absorbsLosses: false,
    *run(input, { batchRows, before, against }) {
      if (input.length === 0) return { rows: [], record: {} };
      const reference = step.against && before.earlier.length === 0 ? yield* copied(against) : before.earlier;
      const matcherIn = yield* prepareMatcher(step, cells, [...reference, ...input]);
      const fixed = slicesOf(reference, batchRows);
      const fresh = slicesOf(input, batchRows, rowsIn(reference));
      const found = yield* findDuplicates({ fixed, fresh, amongThemselves: !step.against, matcherIn });

      const sifted = yield* inParallel(found.length > 0 ? fresh : [], async (slice, space, task) => {
        const duplicates = await readDuplicates(space.store, found, task);
        const [rows, filtered] = [new PageWriter<Entry>(space), new PageWriter<Filtered>(space)];
        await visit(space.store, slice, (entry, position) => {
          const duplicate = duplicates.get(position);
          if (!duplicate) return rows.add(entry);
          return filtered.add({ origin: entry.origin, cause: step.against ? 'against' : 'duplicate', ...duplicate });
        });
        return { rows: await rows.close(), filtered: await filtered.close() };
      });
      const rows = found.length > 0 ? sifted.flatMap((slice) => slice.rows) : input;
      const filtered = [...before.filtered, ...sifted.flatMap((slice) => slice.filtered)];
      return { rows, record: { filtered, earlier: step.against ? reference : [...reference, ...rows] } };
    },
  };
}

/** Reports the columns that `against` lacks, or has with a wrong type. */
export function checkAgainst(step: Dedup, fields: readonly Field[], path: string, problems: Problem[]): void {
  comparedCells(step, new StepScope({ fields, isOpen: false }, path, problems), 'against');
}

function comparedCells({ columns, method }: Dedup, scope: StepScope, field: string): Cell[] {
  return columns.map((path) => {
    const cell = scope.cell(field, path);
    const refuse = (advice: string): void => scope.problem(field, `"${path}" holds ${describe(cell.type)}, ${advice}`);
    if (method === 'embedding' && !holdsVector(cell.type)) {
      refuse('and the method embedding compares vectors. Make an embedding column in an earlier stage, and name that.');
    }
    if (method === 'near' && (cell.type.kind === 'binary' || (cell.type.kind !== 'json' && holdsVector(cell.type)))) {
      refuse('and the method near compares text. Name a column of text, or choose exact or embedding.');
    }
    return cell;
  });
}

function holdsVector(type: FieldType): boolean {
  if (type.kind === 'struct')
    return type.fields.some((field) => field.name === 'embeddings' && holdsVector(field.type));
  if (type.kind === 'list')
    return ['float', 'int'].includes(type.item.kind) || (type.item.kind === 'list' && holdsVector(type.item));
  return type.kind === 'json';
}

function* copied(source: Source): Program<Page<Entry>[]> {
  const tables = yield* inParallel(source, async (read, space) => {
    const writer = new PageWriter<Entry>(space);
    for await (const entries of read()) for (const entry of entries) await writer.add(entry);
    return writer.close();
  });
  return tables.flat();
}

function* prepareMatcher(
  { method, threshold, against }: Dedup,
  cells: Cell[],
  table: Page<Entry>[],
): Program<(store: Store) => Promise<Matcher>> {
  const valuesOf = (row: Row): Value[] => cells.map((cell) => cell.read(row));
  // A file may give as numbers what the rows hold as text, or as floats what they hold as integers.
  const comparable = (value: Value): Value =>
    against && value !== null && !isRow(value) && !Array.isArray(value) ? textOf(value) : value;
  if (method === 'exact') return async () => exactMatcher((row) => keyOf(valuesOf(row).map(comparable)));
  if (method === 'embedding') {
    return async () => embeddingMatcher((row) => valuesOf(row).flatMap(vectorOf), threshold, rowsIn(table));
  }
  const text = (row: Row): string => textOf(valuesOf(row));
  const weights = yield* alone(async (space) =>
    space.write(deflateRawSync(weighShingles(await sample(space.store, table, text)), { level: 1 })),
  );
  return async (store) => nearMatcher(text, inflateRawSync(await readBlob(store, weights)), threshold);
}

/** It goes by positions, so it is the same however the table is paged. */
async function sample(store: Store, table: Page<Entry>[], text: (row: Row) => string): Promise<string[]> {
  const rows = rowsIn(table);
  const wanted = Math.min(rows, SAMPLE_ROWS, Math.ceil((TASK_BYTES * rows) / bytesIn(table)));
  const stretches = wanted === rows ? 1 : Math.min(wanted, SAMPLE_STRETCHES);
  const texts: string[] = [];
  for (let stretch = 0; stretch < stretches; stretch++) {
    const start = Math.floor((stretch * rows) / stretches);
    for await (const entries of readRange(store, table, start, start + Math.floor(wanted / stretches))) {
      for (const { row } of entries) texts.push(text(row));
    }
  }
  return texts;
}

/** A struct's keys are no part of its text. */
function textOf(value: Value): string {
  if (value === null) return '';
  if (value instanceof WholeFloat) return String(value.value);
  return typeof value === 'object' ? Object.values(value).map(textOf).join('\n') : String(value);
}

/** Several vectors in one cell count as their sum. */
function vectorOf(value: Value): number[] {
  const items = isRow(value) ? value.embeddings : value;
  if (!Array.isArray(items)) return [];
  if (!Array.isArray(items[0])) return items.map((item) => (item instanceof WholeFloat ? item.value : Number(item)));
  return items.map(vectorOf).reduce((sum, vector) => sum.map((part, at) => part + (vector[at] ?? 0)));
}
