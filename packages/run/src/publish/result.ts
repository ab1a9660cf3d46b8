import { inGroups, stringifyJson } from '#base';
import { type Result, resultSchema, stagesOf } from '#schema';
import type { Store } from '#store';
import type { Closer, RunContext } from '../context/context.ts';
import { type FileWriter, writeLongFile } from '../context/long-file.ts';
import { digestOf } from '../execute/journal.ts';
import { buildResult, type Ending } from '../ledger/result.ts';
import { failuresOf, type RunView, unresolvedOf, viewRun } from '../ledger/run-view.ts';
import { haltFor } from '../records/halt.ts';
import { IF_ABSENT, readRecord } from '../records/io.ts';
import { FAILURES, generationKey, pagesKey, RESULT } from '../records/layout.ts';
import { publishCopy, publishFile } from './files.ts';
import { publishAsRun } from './stage.ts';

const RECORDS_PER_GROUP = 100;

function resultText(result: Result): string {
  return `${stringifyJson({ ...result, terminal_failures: undefined }, { indent: 2 })}\n`;
}

/** Writes the result. The generation's own copy goes last, so a crash before it only means finishing again. */
export async function publishResult(context: RunContext, how: Omit<Ending, 'at'>): Promise<void> {
  const { store, invocation, generation, runtime } = context;
  let view: RunView | null = null;
  let result: Result;
  try {
    view = await viewRun(store);
    result = await agreeOn(store, generation, buildResult(invocation, view, { ...how, at: runtime.clock.now() }));
    // A generation that was refused or replaced leaves the public files to the one that they describe.
    if ((view?.state.generation ?? generation) === generation) await publishRun(context, view, result);
  } catch (error) {
    const halt = haltFor(error);
    if (!halt) throw error;
    result = buildResult(invocation, view, { halt, overrides: true, at: runtime.clock.now() });
  }
  await store.put(generationKey(generation, RESULT), resultText(result), IF_ABSENT);
}

/** Overlapping tries would each publish a result of their own, so the first to propose one speaks for all. */
async function agreeOn(store: Store, generation: number, proposed: Result): Promise<Result> {
  const key = generationKey(generation, 'proposed-result.json');
  return (await store.put(key, resultText(proposed), IF_ABSENT)) ? proposed : readRecord(store, key, resultSchema);
}

async function publishRun(context: RunContext, view: RunView | null, result: Result): Promise<void> {
  const { store, generation, job } = context;
  if (view && view.state.stages.length < stagesOf(job).length) await publishAsRun(context, view.state);
  const failures = generationKey(generation, FAILURES);
  if (view) await writeList(context, view, failures, (from) => failuresOf(store, view, { from }));
  else await store.put(failures, '');
  if (view && context.driver.isServed) await writePages(context, view);
  await publishCopy(context, failures, FAILURES);
  await publishFile(context, RESULT, resultText(result));
}

/** The lists that the HTTP API pages through. */
async function writePages(context: FileWriter & Closer, view: RunView): Promise<void> {
  const { store, generation } = context;
  const write = (name: 'failures' | 'unresolved', records: () => AsyncIterable<unknown>): Promise<null> =>
    writeList(context, view, pagesKey(name, generation), async function* (from) {
      let seen = 0;
      for await (const record of records()) if (seen++ >= from) yield record;
    });
  await write('unresolved', () => unresolvedOf(store, view, true));
  // A first generation's failures are all of the run's.
  if (generation > 1) await write('failures', () => failuresOf(store, view, { only: generation }));
}

/** Writes JSON Lines across deadlines. `records` gives them from the first that is still to be written. */
function writeList(
  context: FileWriter,
  view: RunView,
  key: string,
  records: (from: number) => AsyncIterable<unknown>,
): Promise<null> {
  // A place in the list holds only while the state that it is made from stays the same.
  const name = `list-${digestOf(key + stringifyJson(view.state))}`;
  return writeLongFile<number, null>(context, { name, key }, (from = 0) => {
    let written = from;
    async function* groups(): AsyncGenerator<unknown[]> {
      for await (const group of inGroups(records(from), RECORDS_PER_GROUP)) {
        written += group.length;
        yield group;
      }
    }
    return { groups: groups(), place: () => written, end: async () => null };
  });
}
