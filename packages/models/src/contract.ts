import type { Clock, PlainRow, Random } from '#base';
import type { AdmissionConfig, ModelConfig, ModelUsage, Provider } from '#schema';

/** OpenAI's content parts, which the other providers translate. */
export type ContentPart =
  | { type: 'text'; text: string }
  | { type: 'image_url'; image_url: { url: string } }
  | { type: 'audio_url'; audio_url: { url: string } }
  | { type: 'input_audio'; input_audio: { data: string; format: string } }
  | { type: 'video_url'; video_url: { url: string } };

export interface ToolCall {
  id: string;
  type: 'function';
  function: { name: string; arguments: string };
  /** Holds Gemini's thought signature, which must go back unchanged. */
  extra_content?: PlainRow;
}

/** What a server sent beside its tool calls and wants back unchanged. Only its own client reads it. */
export interface Echo {
  /** Fields of a Chat Completions message. */
  fields?: PlainRow;
  /** The output items of the Responses API. */
  output?: PlainRow[];
}

/** Reasoning that Claude wants back, unchanged, with the tool calls that it led to. `redacted` is opaque text. */
export type SignedReasoning = { text: string; signature: string } | { redacted: string };

export interface Message {
  role: 'system' | 'user' | 'assistant' | 'tool';
  content: ContentPart[];
  reasoning_content?: string;
  signed_reasoning?: SignedReasoning[];
  tool_calls?: ToolCall[];
  echo?: Echo;
  tool_call_id?: string;
}

export interface ToolDefinition {
  name: string;
  description: string;
  parameters: PlainRow;
}

/**
 * What the column will accept. A provider is asked to enforce a schema, and the simulated one follows either kind.
 * The prompt says the same, so this is no part of what the journal knows a request by.
 */
export type Expectation = { format: 'code'; language: string } | { format: 'json'; schema: PlainRow };

export type ChatRequest = { kind: 'chat'; messages: Message[]; tools?: ToolDefinition[]; expect?: Expectation };

export type ModelRequest =
  ChatRequest | { kind: 'embedding'; input: string[] } | { kind: 'image'; prompt: string; context: ContentPart[] };

/** `unknown` is a reason that no provider is known to give, so the text may be incomplete. */
export type Finish = 'stop' | 'length' | 'filtered' | 'tool_calls' | 'unknown';

/** Replies are plain JSON, since they are journalled. */
export interface ModelReplies {
  chat: {
    /** Empty when the provider sent no text. */
    text: string;
    finish: Finish;
    /** The words with which the model declined, where they come apart from the text. */
    refusal?: string;
    reasoning?: string;
    /** Only beside tool calls. */
    signed_reasoning?: SignedReasoning[];
    tool_calls?: ToolCall[];
    /** Only beside tool calls. */
    echo?: Echo;
    /** The server seems to have dropped part of the prompt. */
    prompt_cut?: true;
  };
  embedding: { embeddings: number[][] };
  /** Base64, with any returned URL already downloaded. */
  image: { images: string[] };
}
export type ModelReply = ModelReplies[ModelRequest['kind']];

export interface CallOptions {
  /** Lower goes first, so that rows already begun are finished first. */
  priority: number;
  /** Draws sampled parameters and simulated replies. It is the same stream wherever this call is made. */
  random: Random;
  /** Send nothing more: a call that is queued or waiting to retry throws `Interrupted`. One in flight goes on. */
  stop: AbortSignal;
  /** Drop the request in flight as well. */
  abort: AbortSignal;
  /** Runs with the permit held, just before each request. What it throws ends the call. */
  beforeSend?(): void | Promise<void>;
  /**
   * Runs once for every request, before its permit is freed: with the reply, or with null if the request failed.
   * What it throws ends the call.
   */
  onOutcome?(model: string, usage: Partial<ModelUsage>, reply: ModelReply | null): void;
}

/** One call with its retries. It throws as `Gateway.call` does. */
export type Send = (model: ModelConfig, request: ModelRequest, call: CallOptions) => Promise<ModelReply>;

/** What the processes of a run have found out about its models, and need not find out again. */
export interface Findings {
  get(key: string): Promise<string | null>;
  put(key: string, finding: string): Promise<void>;
}

/** Every model of one stage, behind one retry layer and one set of limits. */
export interface Gateway {
  /** Throws a `CellError` for a fault of the row, a `Halt` for a fault of the run, or `Interrupted`. */
  call<R extends ModelRequest>(alias: string, request: R, options: CallOptions): Promise<ModelReplies[R['kind']]>;
  /** One small request for each alias that does not opt out. Throws a `Halt` or `Interrupted`. */
  healthCheck(aliases: readonly string[], signal: AbortSignal): Promise<void>;
  /** This process may use one part in `lanes` of every limit of the run. It starts at 1 and can change at any time. */
  setLanes(lanes: number): void;
  close(): Promise<void>;
}

/** A run's way to its part of the limits per minute, where other runs draw on them too. */
export interface SharedLimits {
  /** How long a share may be used, from when it was asked for. */
  readonly goodForMs: number;
  /** Takes, by the limit's name, the fraction of it that the run could use. Gives the fractions that it may use. */
  claim(wants: ReadonlyMap<string, number>): Promise<ReadonlyMap<string, number>>;
}

export interface GatewayOptions {
  /** The model configs that the stage uses. */
  models: readonly ModelConfig[];
  providers: readonly Provider[];
  /** Where keys named by `api_key` are looked up. */
  env: Readonly<Record<string, string | undefined>>;
  admission: AdmissionConfig | null;
  downloadHosts: readonly string[] | null;
  simulate: boolean;
  clock: Clock;
  /** How long an outage or throttling is waited out, where that is longer than usual. */
  waitForProviderMs?: number | undefined;
  /** Told when calls are waiting for a provider, and when they go on. */
  onNotice?: ((message: string) => void) | undefined;
  /** Without it, each gateway finds out for itself which schemas a model refuses. */
  findings?: Findings | undefined;
  /** Without it, the run has the whole of each limit. */
  sharedLimits?: SharedLimits | undefined;
  /** Stands in for the network, below retries and admission. */
  transport?: Transport | undefined;
}

/** The counts that are billed apart. Each lies within `input`, but for `reasoning`, which lies within `output`. */
export interface TokenParts {
  cached?: number;
  cacheWrite?: number;
  /** The part of `cacheWrite` that is kept for an hour. */
  longCacheWrite?: number;
  audio?: number;
  reasoning?: number;
}

export interface TokenCounts extends TokenParts {
  input: number;
  output: number;
  /** Such as `flex` or `priority`. */
  serviceTier?: string;
  /** What the reply says that it cost. */
  statedCost?: number;
}

/** Null when the provider gave no counts. */
export type Tokens = TokenCounts | null;

/** One request's outcome, already classified by the provider's client. */
export type Exchange =
  | { ok: true; reply: ModelReply; tokens: Tokens }
  /** `billed` is what the provider charges for though nothing usable came of it. */
  | { ok: false; fault: Fault; billed?: { tokens: Tokens; images: number } };

export interface Fault {
  kind:
    | 'throttled'
    | 'timeout'
    | 'unavailable'
    | 'auth'
    | 'unknown_model'
    | 'quota'
    | 'context_too_long'
    | 'content_filtered'
    | 'rejected';
  /** Our own words, such as `HTTP 503` or `connection reset`. */
  detail: string;
  /** The provider's own words. They may quote the row, so they never go into a reason or a log. */
  message?: string;
  retryAfterMs?: number;
  /** Only for a fault of the network on the way to the provider: what mends it, as a sentence with no full stop. */
  remedy?: string;
  /** The server says that it is still loading the model. */
  isLoading?: boolean;
}

/** Sends one request, once. It never throws for a provider's fault. */
export type Transport = (
  model: ModelConfig,
  request: ModelRequest,
  options: { random: Random; abort: AbortSignal },
) => Promise<Exchange>;
