/** How many rows a batch can hold in memory, as far as the config and the seed tell. */
import { sum } from '#base';
import type { Column } from '#columns';
import { timeoutOf } from '#models';
import type { ModelConfig } from '#schema';
import type { Driver } from '../records/driver.ts';
import type { StageInput } from '../records/state.ts';
import type { CompiledStage } from './compile.ts';

/** The most that a batch's cells may take. It needs several times as much while it writes them. */
const BATCH_BYTES = 128 * 2 ** 20;
/** The most input in one batch, and in all the batches that share a process. */
const SHARED_PROCESS_BYTES = { batch: 8 * 2 ** 20, all: 32 * 2 ** 20 };
const MOST_ROWS = 50_000;
const SMALL_CELL_BYTES = 256;
const EMBEDDING_BYTES = 32 * 1024;
const BYTES_PER_TOKEN = 4;
/** Few calls take longer than this, unless their `timeout` says so. Sizes go by it, and not by the far higher default. */
const USUAL_TIMEOUT_S = 60;
/** Without `max_tokens`, the timeout bounds a reply: on average, this many tokens for each of its seconds. */
const TOKENS_PER_TIMEOUT_S = 16;

export function timeoutSeconds({ inference_parameters }: ModelConfig): number {
  return inference_parameters.timeout ?? USUAL_TIMEOUT_S;
}

/** How long before its deadline a process should stop sending. */
export function longestCallMs(models: ModelConfig[]): number {
  return Math.max(USUAL_TIMEOUT_S * 1000, ...models.map(timeoutOf));
}

function inputRowBytes(input: StageInput | null): number {
  return Math.max(
    0,
    ...(input?.segments ?? []).map(({ row_bytes, bytes, rows }) => row_bytes ?? bytes / Math.max(1, rows)),
  );
}

/** The most rows of this input that a batch may hold, whatever its columns add. */
export function mostInputRows(input: StageInput | null, driver: Driver): number {
  const bytes = driver.separateProcesses ? BATCH_BYTES : SHARED_PROCESS_BYTES.batch;
  return Math.max(1, Math.floor(bytes / inputRowBytes(input)));
}

/** The most batches of this input that one process may hold. One is written while another is filled. */
export function mostBatchesHeld(input: StageInput | null, batchSize: number): number {
  return Math.max(2, Math.floor(SHARED_PROCESS_BYTES.all / (inputRowBytes(input) * batchSize)));
}

/** The rows that a stage is to make, their input, and its policy's `rowCopies`. */
export interface Load {
  rows: number;
  input: StageInput | null;
  copies: number | null;
}

/** Zero where a batch must keep its usual size: its cells can't be foreseen, or its results would follow its size. */
export function mostBatchRows({ stage, config, pipeline }: CompiledStage, { input, copies }: Load): number {
  const processors = [...stage.config.processors, ...stage.output_processors];
  if (copies === null || processors.some(({ processor_type }) => processor_type === 'custom')) return 0;
  const rowBytes = inputRowBytes(input) + sum(config.columns, (column) => cellBytes(column, config.models));
  return Math.min(MOST_ROWS, Math.floor(BATCH_BYTES / (rowBytes * copies * pipeline.tables.length)));
}

function cellBytes(column: Column, models: ModelConfig[]): number {
  const { config, modelAliases, outputs } = column;
  if (config.column_type === 'custom' || config.column_type === 'image') return Infinity;
  if (config.column_type === 'embedding') return EMBEDDING_BYTES;
  if (column.mode === 'group' && column.size === Infinity) return Infinity;
  const model = models.find(({ alias }) => alias === modelAliases[0]);
  if (!model) return SMALL_CELL_BYTES;
  if ('with_trace' in config && (config.with_trace === 'all_messages' || config.tool_alias)) return Infinity;
  const tokens = model.inference_parameters.max_tokens ?? timeoutSeconds(model) * TOKENS_PER_TIMEOUT_S;
  return outputs.length * tokens * BYTES_PER_TOKEN;
}
