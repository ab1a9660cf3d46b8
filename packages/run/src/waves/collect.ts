/** Brings an ended job's results into the store, and from there into the journals of the batches that asked for them. */
import { crc32 } from 'node:zlib';
import { counted, forEachParallel, parseJson, stringifyJson, type Value } from '#base';
import type { BatchApi, Fault, LineResult, Refusal } from '#models';
import { addModelUsage, type ModelConfig, type RunConfig, type Usage } from '#schema';
import { readLines } from '#store';
import { encodeEntries, type Entry } from '../execute/journal.ts';
import { isIntact } from '../records/checked.ts';
import { unlessDamaged } from '../records/io.ts';
import { batchKey, padded } from '../records/layout.ts';
import { STORE_WIDTH } from '../records/marker.ts';
import { uniqueName } from '../records/names.ts';
import { type JobIn, type ProviderJob, type ResultsFile, type Span, waveKey } from '../records/wave.ts';
import { batchOfLine, lineId, lineIdsOf, type PlacedAsk, readAsks } from './asks.ts';
import { TELLING_LINES } from './cut.ts';
import { NOTES } from './outbox.ts';
import type { WaveMove } from './wave-move.ts';

/** Results come in any order, so they are sorted by batch in pieces of this size. */
const PIECE_CHARACTERS = 16 * 2 ** 20;
const MISSING: Fault = { kind: 'unavailable', detail: 'no result came back for it' };

/** A line that a job's validation blamed has `isInvalid`. */
type StoredResult = LineResult & { isInvalid?: true };
type Asked = Omit<PlacedAsk, 'body'>;

/**
 * Stores one result for each line. The copy is what the journals are made from, so that a step that is repeated writes
 * the very same files.
 */
export async function fetchResults(move: WaveMove, api: BatchApi, job: JobIn<'running'>): Promise<void> {
  const failed = new Map<string, LineResult>(lineIdsOf(job).map((id) => [id, { id, fault: MISSING }]));
  async function* results(): AsyncGenerator<LineResult> {
    for await (const result of api.results(job.phase.id, job.route, move.abort)) {
      // An id that is not here is a double of an answered line, or none of ours.
      if (!failed.has(result.id)) continue;
      if (result.reply) {
        failed.delete(result.id);
        yield result;
      } else failed.set(result.id, result);
    }
    // A job that we cancelled need not list the lines that it never ran.
    for (const result of failed.values()) if (!(job.phase.is_cancelled && result.fault === MISSING)) yield result;
  }
  const file = await storeResults(move, job, results());
  const hasAnswers = failed.size < job.lines;
  const faults = [...failed.values()].flatMap(({ fault }) => fault ?? []);
  const { blames_rows, stopsFor } = blameFor(move.context.job.run_config, job, faults, hasAnswers);
  const halt = stopsFor && (await move.haltFor(api, stopsFor, faults.length));
  const jobs = move.jobsWith(job, { is: 'fetched', id: job.phase.id, results: file, blames_rows });
  await move.save({ jobs, has_answers: move.wave.has_answers || hasAnswers }, halt);
}

/** A job that failed validation has run nothing. If only a few lines are to blame, they are called directly. */
export async function noteRefusal(
  move: WaveMove,
  api: BatchApi,
  job: JobIn<'running'>,
  { fault, lines }: Refusal & { fault: Fault },
): Promise<void> {
  const { id } = job.phase;
  const blamed = new Set(lines);
  if (blamed.size === 0 || blamed.size >= Math.min(job.lines, TELLING_LINES) || fault.kind === 'unknown_model') {
    return move.save({ jobs: move.jobsWith(job, { is: 'spent', id }) }, await move.haltFor(api, fault, job.lines));
  }
  const invalid = lineIdsOf(job).flatMap((line, at) => (blamed.has(at) ? { id: line, isInvalid: true as const } : []));
  const results = await storeResults(move, job, invalid);
  await move.save({ jobs: move.jobsWith(job, { is: 'fetched', id, results, blames_rows: true }) });
}

async function storeResults(
  { context, round, wave }: WaveMove,
  job: ProviderJob,
  results: AsyncIterable<StoredResult> | StoredResult[],
): Promise<ResultsFile> {
  const key = waveKey(round.id, wave, `results/${job.key}.${uniqueName(context.runtime)}`);
  const file = { key, bytes: 0, crc32: 0 };
  async function* lines(): AsyncGenerator<string> {
    for await (const { fault, ...result } of results) {
      // A fault's `message` is not enumerable, so a spread alone would drop it.
      const line = `${stringifyJson({ ...result, fault: fault && { ...fault, message: fault.message } })}\n`;
      file.bytes += Buffer.byteLength(line);
      file.crc32 = crc32(line, file.crc32);
      yield line;
    }
  }
  await context.store.putStream(key, lines());
  return file;
}

/** Whether a job's faults are their rows' own, or stop the run. As with direct calls, that shows in whether others got answers. */
function blameFor(
  { disable_early_shutdown }: RunConfig,
  job: ProviderJob,
  faults: Fault[],
  hasAnswers: boolean,
): { blames_rows: boolean; stopsFor?: Fault } {
  const stop = (stopsFor: Fault) => ({ blames_rows: false, stopsFor });
  const spent = faults.find(({ kind }) => kind === 'quota');
  if (spent) return stop(spent);
  if (hasAnswers) return { blames_rows: true };
  const denied = faults.find(({ kind }) => kind === 'auth' || kind === 'unknown_model');
  if (denied) return stop(denied);
  if (faults.length < TELLING_LINES) return { blames_rows: true };
  const rejected = faults.find(({ kind }) => kind === 'rejected');
  if (!rejected || job.has_native_schema) return { blames_rows: false };
  return disable_early_shutdown ? { blames_rows: true } : stop(rejected);
}

export async function journalResults(move: WaveMove, job: JobIn<'fetched'>, models: ModelConfig[]): Promise<void> {
  const { context, round, wave } = move;
  const { store, runtime } = context;
  const model = models.find(({ alias }) => alias === job.alias)?.model ?? job.alias;
  const { id, results } = job.phase;
  if (!(await isIntact(store, results.key, results))) {
    // The provider keeps them until they are journalled, so they are fetched again.
    return move.save({ jobs: move.jobsWith(job, { is: 'running', id, finished: job.lines, is_cancelled: false }) });
  }
  const asks = await intactAsks(move, job);

  const usage: Usage = {};
  const piece = new Map<number, Entry[]>();
  let [pieces, characters] = [0, 0];
  const flush = async (): Promise<void> => {
    // The dash sorts it before the files of tries, whose failures must be read after the replies that they cancel.
    const name = `-wave-${padded(wave.number)}-${job.key}-${padded(pieces++)}`;
    await forEachParallel(piece, STORE_WIDTH, ([batch, entries]) =>
      store.put(batchKey(round.id, 'journals', batch, wave.generation) + name, encodeEntries(entries)),
    );
    piece.clear();
    characters = 0;
  };
  for await (const line of readLines(store, results.key)) {
    const result = parseJson(line) as unknown as StoredResult;
    const ask = asks.get(result.id);
    const kept = ask && keptOf(result, ask, job.phase.blames_rows);
    if (!kept && !result.usage) continue;
    if (result.usage) addModelUsage(usage, model, result.usage);
    const batch = batchOfLine(result.id);
    const entries = piece.get(batch) ?? [];
    entries.push({ kept, model, usage: result.usage });
    piece.set(batch, entries);
    if ((characters += line.length) >= PIECE_CHARACTERS) await flush();
  }
  await flush();
  await move.save({ jobs: move.jobsWith(job, { is: 'spent', id }) });
  if (asks.size < job.lines) {
    const requests = counted(job.lines - asks.size, 'request');
    move.notify(`The run's record of ${requests} of batch job ${id} is damaged, so they are sent again.`);
  }
  const batch = job.backlog.spans[0]?.batch ?? 0;
  runtime.onEvent?.({ type: 'batch', round: round.id, batch, committed: false, rows_finished: 0, failures: {}, usage });
}

/** By line id. A damaged file costs its own batch's replies, since nothing else says which cells they answer. */
async function intactAsks({ place }: WaveMove, { key, backlog }: ProviderJob): Promise<Map<string, Asked>> {
  const asks = new Map<string, Asked>();
  const read = async (span: Span): Promise<void> => {
    for await (const { body: _, ...ask } of readAsks(place, { ...backlog, spans: [span] }))
      asks.set(lineId(key, ask), ask);
  };
  for (const span of backlog.spans) await unlessDamaged(read(span));
  return asks;
}

/** What the cell is to find in its journal. With nothing there, it asks again. */
function keptOf({ reply, fault, isInvalid }: StoredResult, ask: Asked, blamesRows: boolean): Entry['kept'] {
  const { row, column } = ask;
  const keep = (key: string, value: unknown): Entry['kept'] => ({ row, column, key, value: value as Value });
  if (reply) return keep(ask.key, reply);
  if (isInvalid) return keep(NOTES.direct(ask), true);
  if (!fault || fault.kind === 'throttled') return undefined;
  if (fault.kind === 'rejected' && ask.hasNativeSchema) return keep(NOTES.schemaRefused, true);
  const isInRequest = fault.kind === 'context_too_long' || fault.kind === 'content_filtered';
  return blamesRows || isInRequest ? keep(NOTES.fault(ask), fault) : undefined;
}
