import { messageOf } from '#base';
import type { ConverseOptions, PluginModel } from '#columns';
import type { ContentPart, Message } from '#models';
import { CellError, Halt, Interrupted, StoreError } from '#schema';
import { type Channel, Refusal } from './channel.ts';

/** One call of a Python function that has models. */
export class ModelSession {
  readonly models: Record<string, PluginModel>;
  /** What its model calls threw. Python names one by its index when the function lets it through. */
  readonly errors: unknown[] = [];
  /** The conversations that wait for Python's parser to judge a reply. */
  readonly judging = new Map<number, (complaint: string | null) => Promise<Step>>();

  constructor(models: Record<string, PluginModel>) {
    this.models = models;
  }

  /** A stop of the run, which counts even if the function caught it and made a cell without the model. */
  get stop(): unknown {
    return this.errors.find(isStop);
  }
}

/** A reply for the parser to judge, or the end of the conversation. */
type Step = { conversation: number; reply: string } | { text: string; messages: Message[] };

interface Addressed {
  session: number;
  alias: string;
}

interface Opening extends Addressed {
  prompt: string;
  options: ConverseOptions;
  has_parser: boolean;
}

/** Makes the model calls of Python's functions, each as a call of the cell that the function is filling. */
export class ModelCalls {
  readonly #sessions = new Map<number, ModelSession>();
  #lastId = 0;

  constructor(channel: Channel) {
    channel.handle({
      converse: (opening: Opening) => this.#within(opening, (session) => this.#converse(session, opening)),
      judge: (verdict: Addressed & { conversation: number; complaint: string | null }) =>
        this.#within(verdict, async ({ judging }) => judging.get(verdict.conversation)?.(verdict.complaint)),
      embed: (call: Addressed & { texts: string[] }) =>
        this.#within(call, (session) => modelIn(session, call).embed(call.texts)),
      generate_images: (call: Addressed & { prompt: string; media: ContentPart[] }) =>
        this.#within(call, (session) => modelIn(session, call).generateImages(call.prompt, call.media)),
    });
  }

  /** Serves a session's calls while `work` lasts. */
  async serve<T>(session: ModelSession, work: (id: number) => Promise<T>): Promise<T> {
    const id = ++this.#lastId;
    this.#sessions.set(id, session);
    try {
      return await work(id);
    } finally {
      this.#sessions.delete(id);
    }
  }

  async #within<T>({ session: id }: Addressed, work: (session: ModelSession) => Promise<T>): Promise<T> {
    const session = this.#sessions.get(id);
    if (!session) throw new Refusal({ cause: 'stop', message: 'The cell that this model was given for has ended.' });
    try {
      return await work(session);
    } catch (error) {
      const index = session.errors.push(error) - 1;
      const cause = isStop(error) ? 'stop' : error instanceof CellError ? 'model' : 'misuse';
      throw new Refusal({ cause, index, message: messageOf(error), kind: error instanceof CellError && error.kind });
    }
  }

  /** The engine leads the conversation. Each reply goes back as an answer, so the parser runs in the caller's thread. */
  #converse(session: ModelSession, opening: Opening): Promise<Step> {
    const conversation = ++this.#lastId;
    let offer: (step: Step) => void;
    const nextReply = (): Promise<Step> => new Promise((resolve) => (offer = resolve));
    const firstReply = nextReply();
    const check = (reply: string): Promise<string | null> =>
      new Promise((resolve) => {
        session.judging.set(conversation, (complaint) => {
          session.judging.delete(conversation);
          const next = Promise.race([ended, nextReply()]);
          resolve(complaint);
          return next;
        });
        offer({ conversation, reply });
      });
    const options = { ...opening.options, ...(opening.has_parser && { check }) };
    const ended = modelIn(session, opening).converse(opening.prompt, options);
    return Promise.race([ended, firstReply]);
  }
}

function modelIn({ models }: ModelSession, { alias }: Addressed): PluginModel {
  return models[alias] as PluginModel;
}

function isStop(error: unknown): boolean {
  return error instanceof Halt || error instanceof Interrupted || error instanceof StoreError;
}
