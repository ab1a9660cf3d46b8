import * as z from 'zod';
import { collect, type Field, namesOf, type PlainValue, type Row, suggest, sum, toPlain, type Value } from '#base';
import {
  type AccountEntry,
  type ExplainQuery,
  type Explanation,
  InvalidJobError,
  type FilteredRow,
  type Result,
  RunNotFoundError,
  type Score,
  type ScoreRequest,
  type TerminalFailure,
  type UnresolvedSlot,
} from '#schema';
import type { Store } from '#store';
import type { Invocation, RunFile, RunFolder, StageOutline } from '../contract.ts';
import { stageFolder } from '../job/paths.ts';
import { buildResult } from '../ledger/result.ts';
import { failuresOf, type RunView, unresolvedOf, viewRun } from '../ledger/run-view.ts';
import { CANCELLED, writeHalt } from '../records/halt.ts';
import { findEnding, findRunId, latestInvocation } from '../records/invocation.ts';
import { findRecord } from '../records/io.ts';
import { DATA_SET, METADATA, WORK } from '../records/layout.ts';
import { ownerOf } from '../records/owner.ts';
import { batchCount, loadState, wavesOut } from '../records/state.ts';
import { cancelJobsKey } from '../records/wave.ts';
import { plainOrigin } from '../records/work-row.ts';
import { outputOf, type OutputPart, partsFrom } from '../rounds/output.ts';
import { viewStage } from '../rounds/stage-view.ts';
import { accountOf } from './account.ts';
import { pagesIn, transformedTable } from './data-set.ts';
import { explain } from './explain.ts';
import { findScore, saveScore, scoreRun } from './score.ts';
import { filteredOf } from './filtered.ts';

const INTERRUPTED = {
  code: 'interrupted',
  message: 'The process ended before the run did. Its finished calls are saved, and a resume makes rows of them.',
} as const;
/** Sorts after every key under `_work/`. */
const PAST_WORK = '_work0';

type DataFile = OutputPart & { key: string; published: string };

export async function openRun(store: Store): Promise<RunFolder> {
  if ((await findRunId(store)) === null) throw new RunNotFoundError(store.location);
  return new StoredRun(store);
}

/** The batches of all the rounds that a run has opened. */
export async function countBatches(store: Store): Promise<number> {
  return sum((await loadState(store))?.state.stages.flatMap(({ rounds }) => rounds) ?? [], batchCount);
}

export class StoredRun implements RunFolder {
  readonly store: Store;

  constructor(store: Store) {
    this.store = store;
  }

  invocation(): Promise<Invocation> {
    return latestInvocation(this.store);
  }

  async result(): Promise<Result> {
    const invocation = await this.invocation();
    const isDead = ownerOf(invocation).is === 'dead';
    const ended = await findEnding(this.store, invocation.generation);
    if (ended) return ended;
    const view = await viewRun(this.store, { journals: isDead, quick: !isDead });
    return buildResult(invocation, view, isDead ? { at: null, halt: INTERRUPTED, overrides: true } : null);
  }

  async outline(): Promise<StageOutline[]> {
    return (await loadState(this.store))?.state.outline ?? [];
  }

  async fields(stage?: string, processor?: string): Promise<Field[]> {
    if (processor !== undefined) return (await this.#dataSet(stage, processor)).fields;
    const outline = await this.outline();
    return outline[stageIndex(outline, stage)]?.fields ?? [];
  }

  async *rows(stage?: string, processor?: string): AsyncGenerator<Row[]> {
    const { fields, files } = await this.#dataSet(stage, processor);
    yield* pagesIn(this.store, await collect(files), fields);
  }

  async *parts(stage?: string, from = 0, processor?: string): AsyncGenerator<RunFile & { next: number }> {
    for await (const { key, part, batch } of (await this.#dataSet(stage, processor, from)).files) {
      yield { key, size: part.bytes, next: batch + 1 };
    }
  }

  async seedFields(): Promise<Field[]> {
    return (await loadState(this.store))?.state.stages[0]?.input?.fields ?? [];
  }

  async *account(stage?: string, from?: AccountEntry['place']): AsyncGenerator<AccountEntry> {
    const view = await this.#begun();
    yield* accountOf(this.store, view, stageIndex(view.state.outline, stage), from);
  }

  /** A file's `key` is the published one once those are complete, and until then the part behind it. */
  async #dataSet(
    stage?: string,
    processor?: string,
    from = 0,
  ): Promise<{ fields: Field[]; files: AsyncIterable<DataFile> }> {
    const { store } = this;
    const view = await viewRun(store, { quick: true });
    const index = view ? stageIndex(view.state.outline, stage) : -1;
    const stored = view?.state.stages[index];
    const transformed = processor === undefined ? undefined : transformedTable(stored, processor);
    const output = view && stored && (transformed ?? outputOf(viewStage(view.job, view.state, index)));
    async function* files(): AsyncGenerator<DataFile> {
      if (!view || !output) return;
      const isDataSet = stage === undefined && !transformed;
      const folder = isDataSet ? '' : stageFolder(view.job, index);
      const isPublished = stored?.published_by === view.state.generation;
      for await (const one of partsFrom(store, isDataSet ? { ...output, folder: DATA_SET } : output, from)) {
        yield { ...one, published: folder + one.name, key: isPublished ? folder + one.name : one.part.key };
      }
    }
    return { fields: output?.fields ?? [], files: files() };
  }

  async *failures(scope: 'run' | 'invocation' = 'run'): AsyncGenerator<TerminalFailure> {
    const view = await viewRun(this.store);
    const only = scope === 'run' ? undefined : (await this.invocation()).generation;
    if (!view) return;
    for await (const failure of failuresOf(this.store, view, { only })) {
      yield { ...failure, ...plainOrigin(failure) };
    }
  }

  async *unresolved(): AsyncGenerator<UnresolvedSlot> {
    const view = await viewRun(this.store);
    if (view) yield* unresolvedOf(this.store, view, (await this.result()).status !== 'running');
  }

  async explain(query: ExplainQuery): Promise<Explanation> {
    const view = await this.#begun();
    const stage = 'row' in query && query.stage !== undefined ? stageIndex(view.state.outline, query.stage) : 0;
    return explain(this.store, view, query, { stage, hasEnded: (await this.result()).status !== 'running' });
  }

  async score(request: ScoreRequest): Promise<Score> {
    const { generation } = await this.invocation();
    const [{ run_id, status }, view] = [await this.result(), await this.#begun()];
    const stage = stageIndex(view.state.outline, request.stage);
    const score = { run_id, ...(await scoreRun(this.store, view, request, { stage, status })) };
    return { ...score, saved: status !== 'running' && (await saveScore(this.store, generation, score)) };
  }

  async savedScore(): Promise<Score | null> {
    return findScore(this.store, (await this.invocation()).generation);
  }

  async #begun(): Promise<RunView> {
    const view = await viewRun(this.store);
    if (view) return view;
    throw new InvalidJobError({ path: this.store.location, message: 'the run has not begun its rows' });
  }

  async *filtered(): AsyncGenerator<FilteredRow> {
    const view = await viewRun(this.store);
    if (view) yield* filteredOf(this.store, view);
  }

  async metadata(stage?: string): Promise<Record<string, PlainValue> | null> {
    const folder =
      stage === undefined ? '' : stageFolder((await this.invocation()).job, stageIndex(await this.outline(), stage));
    const metadata = await findRecord(
      this.store,
      folder + METADATA,
      z.record(z.string(), z.unknown() as z.ZodType<Value>),
    );
    return metadata && toPlain(metadata);
  }

  async *files(after = ''): AsyncGenerator<RunFile> {
    // Two listings, so that the work files, which may be many, are never paged through.
    if (after < WORK) {
      for await (const file of this.store.list('', after || undefined)) {
        if (file.key >= WORK) break;
        yield file;
      }
    }
    yield* this.store.list('', after > PAST_WORK ? after : PAST_WORK);
  }

  async cancel({ leaveJobs = false } = {}): Promise<boolean> {
    const invocation = await this.invocation();
    if (ownerOf(invocation).is === 'dead' || (await findEnding(this.store, invocation.generation))) return false;
    const { generation, job } = invocation;
    if (!leaveJobs && (job.batch_api || generation > 1)) {
      await this.store.put(cancelJobsKey(generation), '{}');
      // The plan then stops the run itself, once it has made rows of what the jobs had finished.
      if (await this.#hasWaveOut()) return true;
    }
    await writeHalt(this.store, generation, CANCELLED);
    return true;
  }

  async cancelJobsOnResume(): Promise<boolean> {
    if (!(await this.#hasWaveOut())) return false;
    return this.store.put(cancelJobsKey((await this.invocation()).generation + 1), '{}');
  }

  async #hasWaveOut(): Promise<boolean> {
    const state = (await loadState(this.store))?.state;
    return state !== undefined && wavesOut(state).some(({ jobs, queue }) => jobs.length + queue.length > 0);
  }
}

function stageIndex(outline: StageOutline[], stage: string | undefined): number {
  const index = stage === undefined ? outline.length - 1 : outline.findIndex(({ name }) => name === stage);
  if (index >= 0 || stage === undefined) return index;
  const message = `the run has no stage "${stage}".${suggest(stage, namesOf(outline))}`;
  throw new InvalidJobError({ path: 'stage', message });
}
