/** Anthropic's Message Batches API: the requests go in the call that makes the batch, which carries no metadata. */
import * as z from 'zod';
import { getOwn, sum } from '#base';
import { anthropicHeaders, anthropicOperation, readMessage } from '../providers/anthropic.ts';
import type { Cargo, Sought } from './contract.ts';
import { BatchApiError } from './error.ts';
import type { Rest } from './rest.ts';
import { CLOCK_SLACK_MS, ENVELOPE_BYTES, type JobClient, type RawResult, type Vendor } from './vendor.ts';

const LIMITS = { lines: 100_000, bytes: 256_000_000 - ENVELOPE_BYTES, inputs: Infinity };

/** A line's error has no status, so it gets the one that a direct call would have had. */
const STATUS_OF_ERROR: Record<string, number> = {
  invalid_request_error: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  request_too_large: 413,
  rate_limit_error: 429,
  timeout_error: 504,
  overloaded_error: 529,
};

const batchSchema = z.object({
  id: z.string(),
  processing_status: z.string(),
  created_at: z.string(),
  request_counts: z.record(z.string(), z.number()),
});
type Batch = z.output<typeof batchSchema>;
const pageSchema = z.object({ data: z.array(batchSchema), has_more: z.boolean().default(false) });
const resultSchema = z.object({
  custom_id: z.string(),
  result: z.object({
    type: z.string(),
    message: z.unknown().optional(),
    error: z.object({ error: z.looseObject({ type: z.string() }) }).optional(),
  }),
});

export const ANTHROPIC: Vendor = {
  operationOf: anthropicOperation,
  readers: { '/messages': readMessage },
  headersFor: anthropicHeaders,
  clientOf,
};

function clientOf(rest: Rest): JobClient {
  const route = `${rest.basePath.endsWith('/v1') ? '' : '/v1'}/messages/batches`;
  const routeOf = (id: string): string => `${route}/${encodeURIComponent(id)}`;

  /** The batch's `results_url` is this route. It is not followed, so the key never goes past a gateway. */
  async function* results(id: string, abort: AbortSignal): AsyncGenerator<RawResult> {
    const request = { method: 'GET', route: `${routeOf(id)}/results`, abort } as const;
    for await (const result of rest.records(request, resultSchema)) yield rawResultOf(result);
  }

  async function* candidates({ count, sentAt, known }: Sought, abort: AbortSignal): AsyncGenerator<Batch> {
    for (let query: Record<string, string> = { limit: '100' }; ; ) {
      const { data, has_more } = await rest.json({ method: 'GET', route, query, abort }, pageSchema);
      for (const batch of data) {
        if (Date.parse(batch.created_at) < sentAt - CLOCK_SLACK_MS) return;
        if (sum(Object.values(batch.request_counts), Number) === count && !known.includes(batch.id)) yield batch;
      }
      const oldest = data.at(-1);
      if (!has_more || !oldest) return;
      query = { ...query, after_id: oldest.id };
    }
  }

  async function hasLinesOf(key: string, id: string, abort: AbortSignal): Promise<boolean> {
    try {
      for await (const result of results(id, abort)) return result.id.startsWith(key);
    } catch (error) {
      // Its owner has deleted it since it was listed.
      if (!(error instanceof BatchApiError && error.status === 404)) throw error;
    }
    return false;
  }

  return {
    limits: LIMITS,
    bytesOf: (id, _route, body) => Buffer.byteLength(itemOf(id, body, ',')),
    upload: async () => null,
    create: async (cargo, _file, abort) =>
      (await rest.json({ method: 'POST', route, body: bodyOf(cargo), abort }, batchSchema)).id,
    /** Its time and size only make a batch likely. Its results are the proof, so none is claimed before it ends. */
    async find(sought, abort) {
      let isUnsure = false;
      for await (const { id, processing_status } of candidates(sought, abort)) {
        if (processing_status !== 'ended') isUnsure = true;
        else if (await hasLinesOf(sought.key, id, abort)) return { id };
      }
      return isUnsure ? 'unsure' : 'absent';
    },
    async status(id, abort) {
      const batch = await rest.json({ method: 'GET', route: routeOf(id), abort }, batchSchema);
      const { processing: _, ...ended } = batch.request_counts;
      return { hasEnded: batch.processing_status === 'ended', finished: sum(Object.values(ended), Number) };
    },
    results,
    async cancel(id, abort) {
      await rest.json({ method: 'POST', route: `${routeOf(id)}/cancel`, abort }, batchSchema);
    },
    async remove({ id }, abort) {
      if (id !== null) await rest.delete(routeOf(id), abort);
    },
  };
}

function itemOf(id: string, body: string, before: '[' | ','): string {
  return `${before}{"custom_id":"${id}","params":${body}}`;
}

function bodyOf(cargo: Cargo): { type: string; bytes: number; chunks: AsyncIterable<string> } {
  const [head, tail] = ['{"requests":', ']}'];
  async function* chunks(): AsyncGenerator<string> {
    yield head;
    let sent = 0;
    for await (const { id, body } of cargo.lines()) yield itemOf(id, body, sent++ === 0 ? '[' : ',');
    yield tail;
  }
  return { type: 'application/json', bytes: head.length + cargo.bytes + tail.length, chunks: chunks() };
}

function rawResultOf({ custom_id: id, result }: z.output<typeof resultSchema>): RawResult {
  if (result.type === 'succeeded') return { id, response: { status: 200, body: result.message } };
  if (result.type === 'expired' || result.type === 'canceled') return { id, response: null };
  return {
    id,
    response: { status: getOwn(STATUS_OF_ERROR, result.error?.error.type ?? '') ?? 500, body: result.error },
  };
}
