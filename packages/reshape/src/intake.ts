/** An intake takes the rows that are new to a reshape through all its steps. Rows of earlier intakes never move. */
import type { RandomKey } from '#base';
import { CellError } from '#schema';
import type { Store } from '#store';
import type { Reshape } from './compile.ts';
import { lostThrough } from './losses.ts';
import { type Page, PageWriter, partsOf, rowsIn } from './spill/pages.ts';
import { inParallel, type Program } from './spill/phases.ts';
import type { Workspace } from './spill/workspace.ts';
import { without } from './steps/rows.ts';
import type { Entry, Filtered, Lost, RowStep, Source, StepRecord } from './steps/step.ts';

export interface Intake {
  store: Store;
  /** The fewest rows that are worth a task of their own. It changes no row. */
  batchRows: number;
  rows: Source;
  /** Every row that earlier stages have lost, with the cells that are known. */
  lostBefore: Source;
  /** What the steps did in the intakes before. */
  before: readonly StepRecord[];
  against(step: number): Source;
  random: (step: number) => RandomKey;
}

export interface IntakeOutcome {
  rows: Page<Entry>[];
  records: StepRecord[];
}

const NOTHING_YET: StepRecord = {
  rowsIn: 0,
  rowsOut: 0,
  filtered: [],
  lost: [],
  merged: [],
  warnings: [],
  earlier: [],
  held: [],
};

export function* runIntake({ steps }: Reshape, intake: Intake): Program<IntakeOutcome> {
  const { store, batchRows } = intake;
  const records = steps.map((_, index) => intake.before[index] ?? NOTHING_YET);
  let table: Page<Entry>[] | null = null;
  for (let index = 0; index < steps.length; ) {
    const step = steps[index];
    if (table && step?.scope === 'table') {
      const before = records[index] as StepRecord;
      const lostBefore = lostThrough({ ...intake, steps: steps.slice(0, index), records }, intake.lostBefore);
      const context = {
        store,
        batchRows,
        before,
        lostBefore,
        random: intake.random(index),
        against: intake.against(index),
      };
      const { rows, record }: { rows: Page<Entry>[]; record: Partial<StepRecord> } = yield* step.run(table, context);
      const counts = { rowsIn: before.rowsIn + rowsIn(table), rowsOut: before.rowsOut + rowsIn(rows) };
      records[index++] = { ...before, ...record, ...counts };
      table = rows;
      continue;
    }
    // Steps that take a row at a time share one phase, and the first phase also brings the rows in.
    const end = steps.findIndex(({ scope }, at) => at >= index && scope === 'table');
    const first = index;
    const chain = steps.slice(first, end < 0 ? undefined : end) as RowStep[];
    const source: Source = table ? partsOf(store, table, batchRows) : intake.rows;
    const done = yield* inParallel(source, (read, space) =>
      runChain(chain, (at) => intake.random(first + at), read(), space),
    );
    for (const at of chain.keys()) {
      records[index] = done.reduce(
        (record, task) => added(record, task.links[at] as Link),
        records[index] as StepRecord,
      );
      index++;
    }
    table = done.flatMap(({ rows }) => rows);
  }
  return { rows: table ?? [], records };
}

/** The keys of every object that these records name. All else that an intake wrote can go once its rows are delivered. */
export function keysInUse(records: readonly StepRecord[]): Set<string> {
  const pages = records.flatMap(({ filtered, lost, merged, earlier, held }) =>
    [filtered, lost, merged, earlier, held].flat(),
  );
  return new Set(pages.map(({ key }) => key));
}

type Link = Pick<StepRecord, 'rowsIn' | 'rowsOut' | 'filtered' | 'lost'>;

function added(record: StepRecord, link: Link): StepRecord {
  return {
    ...record,
    rowsIn: record.rowsIn + link.rowsIn,
    rowsOut: record.rowsOut + link.rowsOut,
    filtered: [...record.filtered, ...link.filtered],
    lost: [...record.lost, ...link.lost],
  };
}

async function runChain(
  chain: RowStep[],
  random: (at: number) => RandomKey,
  input: AsyncIterable<Entry[]>,
  space: Workspace,
): Promise<{ rows: Page<Entry>[]; links: Link[] }> {
  const output = new PageWriter<Entry>(space);
  const open = await Promise.all(
    chain.map(async (step, at) => ({
      step,
      apply: await step.prepare(random(at)),
      counts: { rowsIn: 0, rowsOut: 0 },
      filtered: new PageWriter<Filtered>(space),
      lost: new PageWriter<Lost>(space),
    })),
  );
  async function pass(entry: Entry, at: number): Promise<void> {
    const link = open[at];
    if (!link) return output.add(entry);
    const { row, origin } = entry;
    link.counts.rowsIn++;
    let fate: ReturnType<typeof link.apply>;
    try {
      fate = link.apply(entry);
    } catch (error) {
      if (!(error instanceof CellError)) throw error;
      const { column, changes } = link.step;
      return link.lost.add({
        row: without(row, changes),
        origin,
        column,
        failure_kind: error.kind,
        reason: error.message,
      });
    }
    if (typeof fate === 'string') return link.filtered.add({ origin, cause: fate });
    link.counts.rowsOut += fate.length;
    for (const made of fate) await pass(made, at + 1);
  }
  for await (const entries of input) for (const entry of entries) await pass(entry, 0);
  const links: Link[] = [];
  for (const { counts, filtered, lost } of open) {
    links.push({ ...counts, filtered: await filtered.close(), lost: await lost.close() });
  }
  return { rows: await output.close(), links };
}
