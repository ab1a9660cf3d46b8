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
}

/** Reasoning that Claude wants back, unchanged, with the tool calls that it led to. `redacted` is opaque text. */
export type SignedReasoning = { text: string; signature: string } | { redacted: string };

export interface Message {
  role: 'system' | 'user' | 'assistant' | 'tool';
  content: ContentPart[];
  reasoning_content?: string;
  signed_reasoning?: SignedReasoning[];
  tool_calls?: ToolCall[];
  tool_call_id?: string;
}

export interface ToolDefinition {
  name: string;
  description: string;
  parameters: PlainRow;
}

/** What the column will accept. It is never sent: only the simulated provider reads it. */
export type Expectation = { format: 'code'; language: string } | { format: 'json'; schema: PlainRow };

export type ModelRequest =
  | { kind: 'chat'; messages: Message[]; tools?: ToolDefinition[]; expect?: Expectation }
  | { kind: 'embedding'; input: string[] }
  | { kind: 'image'; prompt: string; context: ContentPart[] };

/** Replies are plain JSON, since they are journalled. */
export interface ModelReplies {
  chat: {
    /** Empty when the provider sent no text. */
    text: string;
    finish: 'stop' | 'length' | 'filtered' | 'tool_calls';
    reasoning?: string;
    /** Only beside tool calls. */
    signed_reasoning?: SignedReasoning[];
    tool_calls?: ToolCall[];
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
  /** Runs with the slot held, just before each request. What it throws ends the call. */
  beforeSend?(): void | Promise<void>;
  /**
   * Runs once for every request, before its slot is freed: with the reply, or with null if the request failed.
   * What it throws ends the call.
   */
  onOutcome?(model: string, usage: Partial<ModelUsage>, reply: ModelReply | null): void;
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
  /** Stands in for the network, below retries and admission. */
  transport?: Transport | undefined;
}

/** Null when the provider gave no counts. */
export type Tokens = { input: number; output: number } | null;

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
