/** A stage's `on_success`. Its rows are stored as a round, which the plan writes itself and never maps. */
import type { Field } from '#base';
import { Interrupted } from '#schema';
import type { Store } from '#store';
import { writeParquet } from '#tables';
import type { RunContext } from '../context/context.ts';
import { stageFolder } from '../job/paths.ts';
import { sequenceOf } from '../job/target.ts';
import { encodeChecked } from '../records/checked.ts';
import { batchKey } from '../records/layout.ts';
import { uniqueName } from '../records/names.ts';
import { putPart } from '../records/parts.ts';
import { emptyTally, type Round, type State, withStage } from '../records/state.ts';
import { type IndexEntry, writeIndex } from '../records/tally.ts';
import type { StageView } from './kind.ts';
import { type Output, outputRevision, tableRound, tablesOf, type TracedRow, traceOutput } from './output.ts';
import { newRound } from './round.ts';

export async function runCallback(context: RunContext, state: State, view: StageView): Promise<State> {
  const { store, job, runtime, generation, compiler, control } = context;
  const { index, stored, stage } = view;
  const { callback } = await compiler.stage(state, index);
  if (!callback) return state;
  async function* given(): AsyncGenerator<TracedRow> {
    const output = tablesOf(stored)[stored.selected] as Output;
    for await (const { rows } of traceOutput(store, output, sequenceOf(store, job, state, index))) {
      if (control.halt) throw new Interrupted();
      yield* rows;
    }
  }
  const location = `${store.location}/${stageFolder(job, index)}`.replace(/\/$/, '');
  // A callback need not give the same rows twice, so each try writes a round of its own.
  const empty = newRound(view, `callback-${uniqueName(runtime)}`, {
    kind: 'callback',
    size: 0,
    generation,
    revision: outputRevision(stored),
  });
  const round = await writeTraced(
    store,
    empty,
    callback.fields,
    callback.run(given(), { stage: stage.name, location }),
  );
  // It has settled the rows that it left out too, which is how the ledger counts them as filtered.
  const tally = { ...round.tally, settled: tableRound(stored)?.tally.settled ?? 0 };
  return withStage(state, index, {
    rounds: [...stored.rounds.filter(({ kind }) => kind !== 'callback'), { ...round, tally }],
    published_by: 0,
  });
}

/** Stores a callback's rows as a round of their own. They may come in any order, so origins are stored beside them. */
async function writeTraced(
  store: Store,
  round: Round,
  fields: Field[],
  rows: AsyncIterable<TracedRow>,
): Promise<Round> {
  const index: IndexEntry[] = [];
  let size = 0;
  let page: TracedRow[] = [];
  const flush = async (): Promise<void> => {
    const key = `${batchKey(round.id, 'parts', index.length, round.generation)}part`;
    const body = await writeParquet(
      page.map(({ row }) => row),
      fields,
    );
    const part = await putPart(
      store,
      key,
      body,
      page.map((_, at) => size + at),
      true,
    );
    await store.put(`${key}.origins`, encodeChecked(page.map(({ origin }) => origin)));
    index.push({ batch: index.length, generation: round.generation, parts: [part], recovered: [] });
    size += page.length;
    page = [];
  };
  for await (const row of rows) if (page.push(row) === round.batch_size) await flush();
  if (page.length > 0) await flush();
  await writeIndex(
    store,
    round,
    index.map((entry) => JSON.stringify(entry)),
  );
  return { ...round, size, tally: { ...emptyTally(), table_rows: [size] } };
}
