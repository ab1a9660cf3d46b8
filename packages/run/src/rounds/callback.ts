/** A stage's `on_success`. Its rows are stored as a round, which the plan writes itself and never maps. */
import { type Field, inGroups, range } from '#base';
import { Interrupted } from '#schema';
import type { Store } from '#store';
import { writeParquet } from '#tables';
import type { RunContext } from '../context/context.ts';
import { stageFolder } from '../job/paths.ts';
import { encodeChecked } from '../records/checked.ts';
import { batchKey } from '../records/layout.ts';
import { uniqueName } from '../records/names.ts';
import { putPart } from '../records/parts.ts';
import { emptyTally, type Round, type State, withStage } from '../records/state.ts';
import { type IndexEntry, writeIndex } from '../records/tally.ts';
import type { StageView } from './kind.ts';
import { type Output, outputRevision, tableRound, tablesOf, type TracedRow, traceOutput } from './output.ts';
import { newRound } from './round.ts';

export async function runCallback(context: RunContext, view: StageView): Promise<State> {
  const { store, runtime, generation, compiler, control } = context;
  const { job, state, index, stored, stage } = view;
  const { callback } = await compiler.stage(state, index);
  if (!callback) return state;
  async function* given(): AsyncGenerator<TracedRow> {
    const output = tablesOf(stored)[stored.selected] as Output;
    for await (const { rows } of traceOutput(store, view, { output })) {
      if (control.halt) throw new Interrupted();
      yield* rows;
    }
  }
  const location = `${store.location}/${stageFolder(job, index)}`.replace(/\/$/, '');
  // A callback need not give the same rows twice, so each try writes a round of its own.
  const [name, revision] = [`callback-${uniqueName(runtime)}`, outputRevision(stored)];
  const empty = newRound(view, name, { kind: 'callback', size: 0, generation, revision });
  const picked = callback.run(given(), { stage: stage.name, location });
  const round = await writePicked(store, empty, callback.fields, picked);
  // It has settled the rows that it left out too, which is how the ledger counts them as filtered.
  const tally = { ...round.tally, settled: tableRound(stored)?.tally.settled ?? 0 };
  return withStage(state, index, {
    rounds: [...stored.rounds.filter(({ kind }) => kind !== 'callback'), { ...round, tally }],
    published_by: 0,
  });
}

/** Stores a callback's rows as a round of their own. They may come in any order, so origins are stored beside them. */
async function writePicked(store: Store, round: Round, fields: Field[], all: AsyncIterable<TracedRow>): Promise<Round> {
  const { id, generation, batch_size } = round;
  const index: string[] = [];
  let size = 0;
  for await (const page of inGroups(all, batch_size)) {
    const batch = index.length;
    const key = `${batchKey(id, 'parts', batch, generation)}part`;
    const rows = page.map(({ row }) => row);
    const part = await putPart(
      store,
      key,
      await writeParquet(rows, fields),
      [...range(size, size + rows.length)],
      true,
    );
    await store.put(`${key}.origins`, encodeChecked(page.map(({ origin }) => origin)));
    index.push(JSON.stringify({ batch, generation, parts: [part], recovered: [] } satisfies IndexEntry));
    size += rows.length;
  }
  await writeIndex(store, round, index);
  return { ...round, size, tally: { ...emptyTally(), table_rows: [size] } };
}
