import { createHash } from 'node:crypto';
import { type Clock, type PlainRow, stringifyJson } from '#base';
import { CellError, type ModelConfig, type Provider } from '#schema';
import type { CallOptions, ChatRequest, Findings, ModelReply, Send } from '../contract.ts';
import { nativeSchemaOf } from './native-schema.ts';

/** A refusal comes before any generation, so the first request gets only this long to meet one alone. */
const HEAD_START_MS = 1_000;
/** LM Studio and others hold a reasoning model's reasoning to the schema, and then send no answer. */
const MOST_BLANK_REPLIES = 3;
const NAMES_SCHEMA = /response_format|json[_ ]schema|output_?config|grammar/i;

/** Ends a queued call before it is sent, so that it can be made again in the light of a refusal. */
class Withdrawn extends Error {}

interface TrialOptions {
  clock: Clock;
  findings: Findings | undefined;
}

/** Sends each schema natively until the model is found to refuse it, and from then on in the prompt alone. */
export function withSchemaTrials(send: Send, provider: Provider, options: TrialOptions): Send {
  const trials = new Map<string, SchemaTrial>();
  const keys = new WeakMap<PlainRow, string>();
  const keyOf = ({ model }: ModelConfig, schema: PlainRow): string => {
    let key = keys.get(schema);
    if (key === undefined) {
      const digest = createHash('sha256').update(stringifyJson([provider.name, model, schema]));
      keys.set(schema, (key = `schema-${digest.digest('hex').slice(0, 24)}`));
    }
    return key;
  };
  return (model, request, call) => {
    const native = nativeSchemaOf(provider, model, request);
    if (!native || request.kind !== 'chat') return send(model, request, call);
    const key = keyOf(model, native.schema);
    let trial = trials.get(key);
    if (!trial) trials.set(key, (trial = new SchemaTrial(key, send, options)));
    return trial.call(model, request, call);
  };
}

/**
 * Whether one model takes one schema. Servers word a refusal in many ways, so the proof is that a request which
 * failed with the schema succeeds without it.
 */
class SchemaTrial {
  readonly #key: string;
  readonly #send: Send;
  readonly #options: TrialOptions;
  #verdict: string | null = null;
  #blankReplies = 0;
  #recalling: Promise<void> | undefined;
  #headStart: Promise<void> | undefined;
  /** Settles when the one request that is being tried without the schema has. */
  #doubt: Promise<unknown> | undefined;

  constructor(key: string, send: Send, options: TrialOptions) {
    this.#key = key;
    this.#send = send;
    this.#options = options;
  }

  async call(model: ModelConfig, request: ChatRequest, call: CallOptions): Promise<ModelReply> {
    if (this.#verdict === null) await (this.#recalling ??= this.#recall());
    if (this.#verdict !== null) return this.#ask(model, request, call);
    if (this.#headStart) return this.#headStart.then(() => this.#ask(model, request, call));
    const first = this.#ask(model, request, call);
    this.#headStart = new Promise((resolve) => {
      const cancel = this.#options.clock.after(HEAD_START_MS, resolve);
      void first.then(cancel, cancel).then(resolve);
    });
    return first;
  }

  async #ask(model: ModelConfig, request: ChatRequest, call: CallOptions): Promise<ModelReply> {
    const plainly = (): Promise<ModelReply> => this.#send(model, { ...request, expect: undefined }, call);
    const beforeSend = (): void | Promise<void> => {
      if (this.#doubt || this.#verdict === 'refused') throw new Withdrawn();
      return call.beforeSend?.();
    };
    let rejection: CellError | undefined;
    for (;;) {
      while (this.#doubt) await this.#doubt;
      if (this.#verdict === 'refused') return plainly();
      if (rejection && this.#verdict === null) return this.#tryWithout(plainly);
      // A gateway may pass one request to a server that differs from the rest.
      if (rejection && NAMES_SCHEMA.test(rejection.detail.provider_message ?? '')) return plainly();
      if (rejection) throw rejection;
      try {
        return await this.#concluding('accepted', this.#send(model, request, { ...call, beforeSend }));
      } catch (error) {
        if (mayBeRefusal(error)) rejection = error;
        else if (!(error instanceof Withdrawn)) throw error;
      }
    }
  }

  #tryWithout(plainly: () => Promise<ModelReply>): Promise<ModelReply> {
    const reply = this.#concluding('refused', plainly());
    const endDoubt = (): void => void (this.#doubt = undefined);
    this.#doubt = reply.then(endDoubt, endDoubt);
    return reply;
  }

  async #concluding(verdict: 'accepted' | 'refused', evidence: Promise<ModelReply>): Promise<ModelReply> {
    const reply = await evidence;
    if (this.#verdict !== null) return reply;
    const isLost = verdict === 'accepted' && isBlank(reply);
    if (isLost && ++this.#blankReplies < MOST_BLANK_REPLIES) return reply;
    this.#verdict = isLost ? 'refused' : verdict;
    await this.#options.findings?.put(this.#key, this.#verdict);
    return reply;
  }

  async #recall(): Promise<void> {
    this.#verdict = (await this.#options.findings?.get(this.#key)) ?? null;
  }
}

function isBlank(reply: ModelReply): boolean {
  return 'text' in reply && reply.finish === 'stop' && reply.text.trim() === '';
}

/** llama.cpp and Ollama answer 500 to some schemas, and a gateway may answer 403 to a field that it forbids. */
function mayBeRefusal(error: unknown): error is CellError {
  return error instanceof CellError && ['provider_rejected', 'provider_unavailable', 'auth'].includes(error.kind);
}
