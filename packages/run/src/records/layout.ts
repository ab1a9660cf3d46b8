/** Where everything lives in a run's store. Numbers are padded so that keys list in order. */

export const WORK = '_work/';
export const RUN = '_work/run.json';
export const STATE = '_work/state.json';
export const INVOCATIONS = '_work/invocations/';
export const ROUNDS = '_work/rounds/';
export const MEDIA = '_work/media/';

export const DATA_SET = 'parquet-files';
export const RESULT = 'result.json';
export const FAILURES = 'failures.jsonl';
export const METADATA = 'metadata.json';
export const BUILDER_CONFIG = 'builder_config.json';

/** What a run writes at its top, beside its tables. */
export const TOP_FILES = [METADATA, BUILDER_CONFIG, RESULT, FAILURES];

export function padded(number: number, width = 7): string {
  return String(number).padStart(width, '0');
}

export function invocationKey(generation: number): string {
  return `${INVOCATIONS}${padded(generation)}.json`;
}

/** What only one generation writes, so that it can never clash with another. */
export function generationKey(generation: number, name: string): string {
  return `_work/generations/${padded(generation)}/${name}`;
}

/** Records that have no public file, as JSON Lines, which the HTTP API pages through by offset. */
export function pagesKey(name: 'failures' | 'filtered' | 'unresolved', generation: number): string {
  return `_work/pages/${name}.${generation}.jsonl`;
}

export function seedCheckKey(name: string): string {
  return `_work/seed-checks/${name}`;
}

export function roundKey(round: string, name: string): string {
  return `${ROUNDS}${round}/${name}`;
}

/** The files of one generation's opening of a round: its work list, and what reduce makes of its markers. */
export function openingKey(round: string, generation: number, name: string): string {
  return roundKey(round, `passes/${padded(generation)}/${name}`);
}

/** Markers, journals and parts share one naming: `<batch>.<generation>.<rest>`. */
export function batchKey(round: string, folder: 'markers' | 'journals' | 'parts', ...numbers: number[]): string {
  return roundKey(round, `${folder}/${numbers.map((number) => `${padded(number)}.`).join('')}`);
}

export function parseBatchKey(key: string): { batch: number; generation: number } | null {
  const match = /\/(?:markers|journals|parts)\/(\d{7,})\.(\d{7,})\./.exec(key);
  return match && { batch: Number(match[1]), generation: Number(match[2]) };
}

export function markerKey(round: string, batch: number, generation: number): string {
  return `${batchKey(round, 'markers', batch, generation)}json`;
}

/** The second copy of a part that is not published. */
export function spareKey(part: string): string {
  return `${part}.spare`;
}

/** Five digits, as Data Designer has it, or as many more as keep the names in row order. */
export function publishedKey(folder: string, batch: number, batches: number): string {
  return `${folder}/batch_${padded(batch, Math.max(5, String(batches - 1).length))}.parquet`;
}

export function isPublishedPart(key: string): boolean {
  return /\/batch_\d+\.parquet$/.test(key);
}

const RUN_FILE =
  /^(?:stages\/[^/]+\/)?(?:_work\/|(?:(?:dropped-columns-)?parquet|processors)-files\/|(?:result|metadata|builder_config)\.json$|failures\.jsonl$)/;

/** Whether a key is one of the run's own records, or lies among its work files or tables. */
export function isRunFile(key: string): boolean {
  return RUN_FILE.test(key);
}
