import pLimit from 'p-limit';
import {
  bytesUpTo,
  type Clock,
  conform,
  counted,
  getOwn,
  parseJson,
  sleep,
  stringifyJson,
  suggest,
  type Value,
} from '#base';
import { type CellDetail, CellError, checkNesting, Interrupted, LIMITS, thrownErrorOf } from '#schema';
import { TimedOut, withDeadline } from '../deadline.ts';
import type { ColumnScope } from '../scope/scope.ts';
import { refusal, type Validator, type ValidatorParams, verdictReader } from './verdicts.ts';

type Params = ValidatorParams<'remote'>;

/** A fault that another try may not meet. */
interface Setback {
  fault: string;
  /** What the validator or the network said. */
  detail: CellDetail;
  retryAfterSeconds?: number;
}

const RETRIED_STATUSES = new Set([429, 500, 502, 503, 504]);
const LONGEST_WAIT_SECONDS = 120;

export async function remoteValidator(params: Params, scope: ColumnScope): Promise<Validator | null> {
  const { clock, simulate } = scope.context;
  const url = endpointOf(params.endpoint_url, scope);
  const reader = await verdictReader(params.output_schema, scope);
  if (url === null) return null;
  const { type } = reader;
  if (simulate) return { type, judge: async (records) => records.map(() => conform({ is_valid: true }, type)) };
  const inTurn = pLimit(params.max_parallel_requests);
  return {
    type,
    async judge(records, signal) {
      const body = stringifyJson({ data: records }, { strict: true });
      return reader.read(await inTurn(() => postWithRetries(url, body, params, clock, signal)), records.length);
    },
  };
}

function endpointOf(given: string, scope: ColumnScope): string | null {
  const { validators } = scope.context.operator;
  const url = getOwn(validators, given) ?? given;
  if (URL.canParse(url) && /^https?:\/\/[^/@]+(?:[/?#]|$)/i.test(url)) return url;
  scope.problem(
    'validator_params.endpoint_url',
    'it must be an http(s) URL with no user name, or the name of one under `validators` in the providers file.' +
      suggest(given, Object.keys(validators)),
  );
  return null;
}

async function postWithRetries(
  url: string,
  body: string,
  params: Params,
  clock: Clock,
  signal: AbortSignal,
): Promise<Value> {
  for (let tries = 1; ; tries++) {
    const outcome = await withDeadline({ clock, seconds: params.timeout, signal }, (abort) =>
      post(url, body, abort),
    ).catch((error: unknown): Setback => {
      if (error instanceof CellError || error instanceof Interrupted) throw error;
      return {
        fault: error instanceof TimedOut ? `gave no answer within ${params.timeout} s` : 'could not be reached',
        detail: { error: thrownErrorOf((error as Error).cause ?? error) },
      };
    });
    if ('response' in outcome) return outcome.response;
    if (tries > params.max_retries)
      throw refusal(`${outcome.fault} after ${counted(tries, 'try', 'tries')}`).addDetail(outcome.detail);
    const seconds = outcome.retryAfterSeconds ?? params.retry_backoff ** (tries - 1);
    await sleep(clock, Math.min(seconds, LONGEST_WAIT_SECONDS) * 1000, signal);
  }
}

async function post(url: string, body: string, signal: AbortSignal): Promise<{ response: Value } | Setback> {
  // A redirect would send the rows to a host that nobody named.
  const reply = await fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body,
    signal,
    redirect: 'manual',
  });
  if (reply.ok) return { response: readJson(await readText(reply)) };
  const detail = { provider_message: await readText(reply).catch(() => '') };
  const fault = `answered HTTP ${reply.status}`;
  if (!RETRIED_STATUSES.has(reply.status)) throw refusal(fault).addDetail(detail);
  const retryAfter = reply.headers.get('retry-after') ?? '';
  return /^\d+$/.test(retryAfter) ? { fault, detail, retryAfterSeconds: Number(retryAfter) } : { fault, detail };
}

async function readText({ body }: Response): Promise<string> {
  const bytes = await bytesUpTo(body, LIMITS.replyBytes);
  if (!bytes) throw refusal(`sent more than ${LIMITS.replyBytes / 2 ** 20} MiB`);
  return bytes.toString();
}

function readJson(text: string): Value {
  try {
    const response = parseJson(text);
    checkNesting(response, '');
    return response;
  } catch {
    throw refusal('did not answer with usable JSON').addDetail({ provider_message: text });
  }
}
