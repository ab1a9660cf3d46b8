/** What the batch APIs send, typed by the vendors' own SDKs. Unlike other test code, `npm run typecheck` covers it. */
import type Anthropic from '@anthropic-ai/sdk';
import type OpenAI from 'openai';

type MessageBatch = Anthropic.Messages.MessageBatch;

/** What a line, or a direct call, comes to. */
export type Outcome = { text: string } | { status: number; code?: string; message?: string } | 'expired' | 'cancelled';

export interface JobFacts {
  id: string;
  createdAt: number;
  state: 'running' | 'cancelling' | 'completed' | 'expired' | 'cancelled' | 'failed';
  size: number;
  outcomes: Outcome[];
  endpoint: string;
  metadata: Record<string, string> | null;
  files: { input: string; output?: string; error?: string };
  errors: OpenAI.BatchError[];
}

const hasText = (outcome: Outcome): outcome is { text: string } => typeof outcome === 'object' && 'text' in outcome;

export function openAiFile(id: string, filename: string, bytes: number): OpenAI.FileObject {
  return { id, object: 'file', bytes, created_at: 0, filename, purpose: 'batch', status: 'processed' };
}

export function openAiBatch(job: JobFacts): OpenAI.Batch {
  const completed = job.outcomes.filter(hasText).length;
  return {
    id: job.id,
    object: 'batch',
    endpoint: job.endpoint,
    completion_window: '24h',
    created_at: Math.floor(job.createdAt / 1000),
    status: job.state === 'running' ? 'in_progress' : job.state,
    input_file_id: job.files.input,
    output_file_id: job.files.output,
    error_file_id: job.files.error,
    metadata: job.metadata,
    request_counts: { total: job.size, completed, failed: job.outcomes.length - completed },
    ...(job.errors.length > 0 && { errors: { object: 'list', data: job.errors } }),
  };
}

export function openAiCompletion(text: string): OpenAI.ChatCompletion {
  const message = { role: 'assistant', content: text, refusal: null } as const;
  return {
    id: 'chatcmpl-1',
    object: 'chat.completion',
    created: 0,
    model: 'm',
    choices: [{ index: 0, message, finish_reason: 'stop', logprobs: null }],
    usage: { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15 },
  };
}

export function openAiEmbedding(text: string): OpenAI.CreateEmbeddingResponse {
  const data = [{ object: 'embedding' as const, index: 0, embedding: [text.length, 1] }];
  return { object: 'list', model: 'm', data, usage: { prompt_tokens: 10, total_tokens: 10 } };
}

export function openAiError(code: string | undefined, message = 'No.'): { error: OpenAI.ErrorObject } {
  return { error: { type: 'invalid_request_error', code: code ?? null, message, param: null } };
}

export function anthropicBatch(job: JobFacts, base: string): MessageBatch {
  const hasEnded = job.state !== 'running' && job.state !== 'cancelling';
  const count = (matches: (outcome: Outcome) => boolean): number => job.outcomes.filter(matches).length;
  const [succeeded, expired, canceled] = [
    count(hasText),
    count((o) => o === 'expired'),
    count((o) => o === 'cancelled'),
  ];
  const ended = { succeeded, expired, canceled, errored: job.size - succeeded - expired - canceled, processing: 0 };
  const time = new Date(job.createdAt).toISOString();
  return {
    id: job.id,
    type: 'message_batch',
    processing_status: hasEnded ? 'ended' : job.state === 'running' ? 'in_progress' : 'canceling',
    request_counts: hasEnded ? ended : { succeeded: 0, expired: 0, canceled: 0, errored: 0, processing: job.size },
    created_at: time,
    expires_at: time,
    ended_at: hasEnded ? time : null,
    archived_at: null,
    cancel_initiated_at: null,
    results_url: hasEnded ? `${base}/messages/batches/${job.id}/results` : null,
  };
}

/** The fields of a message that say what it holds. The rest change from one SDK release to the next. */
export function anthropicMessage(text: string): Anthropic.Message {
  const usage: Partial<Anthropic.Usage> = { input_tokens: 10, output_tokens: 5, service_tier: 'batch' };
  const message: Partial<Anthropic.Message> = {
    id: 'msg_1',
    type: 'message',
    role: 'assistant',
    content: [{ type: 'text', text, citations: null }],
    stop_reason: 'end_turn',
    usage: usage as Anthropic.Usage,
  };
  return message as Anthropic.Message;
}

export function anthropicError(status: number, message = 'No.'): Anthropic.ErrorResponse {
  const types = {
    400: 'invalid_request_error',
    401: 'authentication_error',
    404: 'not_found_error',
    429: 'rate_limit_error',
  } as const;
  const type = status in types ? types[status as keyof typeof types] : 'api_error';
  return { type: 'error', error: { type, message }, request_id: null };
}

export function anthropicResult(
  custom_id: string,
  outcome: Outcome,
): Anthropic.Messages.MessageBatchIndividualResponse {
  if (typeof outcome === 'string') return { custom_id, result: { type: outcome === 'expired' ? outcome : 'canceled' } };
  if (hasText(outcome)) return { custom_id, result: { type: 'succeeded', message: anthropicMessage(outcome.text) } };
  return { custom_id, result: { type: 'errored', error: anthropicError(outcome.status, outcome.message) } };
}
