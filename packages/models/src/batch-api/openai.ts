/** OpenAI's Batch API: a file of requests is uploaded, a batch is made of it, and its results come as two files. */
import * as z from 'zod';
import type { Fault } from '../contract.ts';
import { openAiHeaders, openAiOperation } from '../providers/openai.ts';
import { readChat, readEmbeddings } from '../providers/openai-replies.ts';
import { readResponse } from '../providers/openai-responses.ts';
import type { Cargo, Refusal } from './contract.ts';
import { jsonBody, type Rest } from './rest.ts';
import { CLOCK_SLACK_MS, ENVELOPE_BYTES, type JobClient, type RawResult, type Vendor } from './vendor.ts';

const LIMITS = { lines: 50_000, bytes: 200_000_000 - ENVELOPE_BYTES, inputs: 50_000 };
const FINAL = ['completed', 'failed', 'expired', 'cancelled'];
const NEVER_RUN = ['batch_expired', 'batch_cancelled'];
const QUEUE_FULL = ['token_limit_exceeded', 'request_limit_exceeded'];

const errorSchema = z.object({ code: z.string().nullish(), message: z.string().nullish(), line: z.int().nullish() });
const batchSchema = z.object({
  id: z.string(),
  status: z.string(),
  created_at: z.number(),
  output_file_id: z.string().nullish(),
  error_file_id: z.string().nullish(),
  metadata: z.object({ fanmill_job: z.string().optional() }).nullish(),
  request_counts: z.object({ completed: z.number(), failed: z.number() }).nullish(),
  errors: z.object({ data: z.array(errorSchema).nullish() }).nullish(),
});
type Batch = z.output<typeof batchSchema>;
const pageSchema = z.object({ data: z.array(batchSchema), has_more: z.boolean().default(false) });
const resultSchema = z.object({
  custom_id: z.string(),
  response: z.object({ status_code: z.int(), body: z.unknown() }).nullish(),
  error: errorSchema.nullish(),
});

export const OPENAI: Vendor = {
  operationOf: openAiOperation,
  readers: { '/chat/completions': readChat, '/responses': readResponse, '/embeddings': readEmbeddings },
  headersFor: openAiHeaders,
  clientOf,
};

function clientOf(rest: Rest, judgeError: (body: unknown) => Fault): JobClient {
  const batchRoute = (id: string): string => `/batches/${encodeURIComponent(id)}`;
  const fileRoute = (id: string): string => `/files/${encodeURIComponent(id)}`;
  const retrieve = (id: string, abort: AbortSignal): Promise<Batch> =>
    rest.json({ method: 'GET', route: batchRoute(id), abort }, batchSchema);

  return {
    limits: LIMITS,
    bytesOf: (id, route, body) => Buffer.byteLength(lineOf(id, route, body)),
    async upload(cargo, abort) {
      const request = { method: 'POST', route: '/files', body: formOf(cargo), abort } as const;
      return (await rest.json(request, z.object({ id: z.string() }))).id;
    },
    async create({ key, route }, file, abort) {
      const body = jsonBody({
        input_file_id: file,
        endpoint: `/v1${route}`,
        completion_window: '24h',
        metadata: { fanmill_job: key },
      });
      return (await rest.json({ method: 'POST', route: '/batches', body, abort }, batchSchema)).id;
    },
    async find({ key, sentAt }, abort) {
      for (let query: Record<string, string> = { limit: '100' }; ; ) {
        const { data, has_more } = await rest.json({ method: 'GET', route: '/batches', query, abort }, pageSchema);
        const found = data.find(({ metadata }) => metadata?.fanmill_job === key);
        if (found) return { id: found.id };
        const oldest = data.at(-1);
        if (!has_more || !oldest || oldest.created_at * 1000 < sentAt - CLOCK_SLACK_MS) return 'absent';
        query = { ...query, after: oldest.id };
      }
    },
    async status(id, abort) {
      const batch = await retrieve(id, abort);
      const { completed = 0, failed = 0 } = batch.request_counts ?? {};
      const isRefused = batch.status === 'failed' && resultFilesOf(batch).length === 0;
      return {
        hasEnded: FINAL.includes(batch.status),
        finished: completed + failed,
        ...(isRefused && { refusal: refusalOf(batch, judgeError) }),
      };
    },
    async *results(id, abort) {
      for (const file of resultFilesOf(await retrieve(id, abort))) {
        const request = { method: 'GET', route: `${fileRoute(file)}/content`, abort } as const;
        for await (const result of rest.records(request, resultSchema)) yield rawResultOf(result);
      }
    },
    async cancel(id, abort) {
      await rest.json({ method: 'POST', route: `${batchRoute(id)}/cancel`, abort }, batchSchema);
    },
    async remove({ id, file }, abort) {
      const results = id === null ? [] : resultFilesOf(await retrieve(id, abort));
      for (const left of file === null ? results : [file, ...results]) await rest.delete(fileRoute(left), abort);
    },
  };
}

function lineOf(id: string, route: string, body: string): string {
  return `{"custom_id":"${id}","method":"POST","url":"/v1${route}","body":${body}}\n`;
}

/** `FormData` would hold the whole file in memory. No line of JSON can begin like the boundary. */
function formOf(cargo: Cargo): { type: string; bytes: number; chunks: AsyncIterable<string> } {
  const boundary = `fanmill-${cargo.key}`;
  const head = [
    `--${boundary}`,
    'Content-Disposition: form-data; name="purpose"',
    '',
    'batch',
    `--${boundary}`,
    `Content-Disposition: form-data; name="file"; filename="${boundary}.jsonl"`,
    'Content-Type: application/jsonl',
    '\r\n',
  ].join('\r\n');
  const tail = `\r\n--${boundary}--\r\n`;
  async function* chunks(): AsyncGenerator<string> {
    yield head;
    for await (const { id, body } of cargo.lines()) yield lineOf(id, cargo.route, body);
    yield tail;
  }
  const bytes = head.length + cargo.bytes + tail.length;
  return { type: `multipart/form-data; boundary=${boundary}`, bytes, chunks: chunks() };
}

function resultFilesOf({ output_file_id, error_file_id }: Batch): string[] {
  return [output_file_id, error_file_id].flatMap((file) => file || []);
}

function refusalOf({ errors }: Batch, judgeError: (body: unknown) => Fault): Refusal {
  const all = errors?.data ?? [];
  if (all.some(({ code }) => QUEUE_FULL.includes(code ?? ''))) return { fault: 'full', lines: [] };
  const fault = judgeError({ error: all[0] ?? {} });
  const code = /^\w{1,64}$/.exec(all[0]?.code ?? '')?.[0];
  return {
    fault: {
      kind: fault.kind,
      message: fault.message,
      detail: `the job failed validation${code ? ` as ${code}` : ''}`,
    },
    lines: all.flatMap(({ line }) => (line ? line - 1 : [])),
  };
}

function rawResultOf({ custom_id: id, response, error }: z.output<typeof resultSchema>): RawResult {
  if (response) return { id, response: { status: response.status_code, body: response.body } };
  // What is left is an error outside HTTP, such as a request that timed out inside the provider.
  return { id, response: NEVER_RUN.includes(error?.code ?? '') ? null : { status: 500, body: { error } } };
}
