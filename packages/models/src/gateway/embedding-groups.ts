import type { Clock } from '#base';
import { CellError, type ModelConfig } from '#schema';
import type { CallOptions, ModelReply, Send } from '../contract.ts';

const DEFAULT_MOST_INPUTS = 64;
/** Well within OpenAI's 300,000 tokens for a request. */
const MOST_CHARACTERS = 100_000;
/** How long a call waits for others to join it. */
const GATHERING_MS = 10;

/** One cell's call. */
interface Member {
  input: string[];
  call: CallOptions;
  resolve(reply: ModelReply): void;
  reject(error: unknown): void;
}

/** Ends a request before it is sent, since one of its members is no longer wanted. */
class MemberLeft extends Error {}

interface GroupOptions {
  clock: Clock;
  mostInputs: number | undefined;
}

/** Sends many cells' texts in one request. Each cell still gets, and journals, a reply of its own. */
export function withEmbeddingGroups(send: Send, options: GroupOptions): Send {
  const byAlias = new Map<string, EmbeddingGroups>();
  return (model, request, call) => {
    if (request.kind !== 'embedding') return send(model, request, call);
    let groups = byAlias.get(model.alias);
    if (!groups) byAlias.set(model.alias, (groups = new EmbeddingGroups(model, send, options)));
    return groups.join(request.input, call);
  };
}

class EmbeddingGroups {
  readonly #model: ModelConfig;
  readonly #send: Send;
  readonly #clock: Clock;
  readonly #waiting: Member[] = [];
  #mostInputs: number;
  #open = 0;
  #isGathering = false;

  constructor(model: ModelConfig, send: Send, { clock, mostInputs = DEFAULT_MOST_INPUTS }: GroupOptions) {
    this.#model = model;
    this.#send = send;
    this.#clock = clock;
    this.#mostInputs = mostInputs;
  }

  join(input: string[], call: CallOptions): Promise<ModelReply> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ input, call, resolve, reject });
      if (this.#waiting.length >= this.#mostInputs) this.#dispatch(this.#mostInputs);
      else this.#gather();
    });
  }

  #gather(): void {
    if (this.#isGathering || this.#waiting.length === 0) return;
    this.#isGathering = true;
    this.#clock.after(GATHERING_MS, () => {
      this.#isGathering = false;
      this.#dispatch(1);
    });
  }

  /** A group is formed only when it could be sent, so that a backlog makes full ones. */
  #dispatch(fewestMembers: number): void {
    const cap = this.#model.inference_parameters.max_parallel_requests;
    while (this.#open < cap && this.#waiting.length >= fewestMembers) {
      this.#open++;
      void this.#serve(this.#takeGroup()).then(() => {
        this.#open--;
        this.#dispatch(1);
      });
    }
    if (this.#open < cap) this.#gather();
  }

  #takeGroup(): Member[] {
    const { stop, abort } = (this.#waiting[0] as Member).call;
    let [inputs, characters] = [0, 0];
    const end = this.#waiting.findIndex(({ input, call }, index) => {
      inputs += input.length;
      characters += input.reduce((sum, text) => sum + text.length, 0);
      const fits = inputs <= this.#mostInputs && characters <= MOST_CHARACTERS;
      return index > 0 && !(fits && call.stop === stop && call.abort === abort);
    });
    return this.#waiting.splice(0, end < 0 ? this.#waiting.length : end);
  }

  /** Settles every member, halving a group that fails until the text at fault is alone. True if none was lost. */
  async #serve(members: Member[]): Promise<boolean> {
    const present = new Set(members);
    try {
      if (members.length === 0 || (await this.#request(members, present))) return true;
    } catch (error) {
      if (error instanceof MemberLeft) return this.#serve([...present]).then(() => false);
      if (members.length === 1 || !(error instanceof CellError)) {
        for (const member of members) member.reject(error);
        return false;
      }
    }
    const halves = [members.slice(0, members.length >> 1), members.slice(members.length >> 1)];
    const isWhole = (await Promise.all(halves.map((half) => this.#serve(half)))).every(Boolean);
    // No text was at fault, so the group was too large for this server.
    if (isWhole) this.#mostInputs = Math.min(this.#mostInputs, Math.ceil(inputsOf(members).length / 2));
    return isWhole;
  }

  /** False if the vectors can't be told apart, since there is not one for each text. */
  async #request(members: Member[], present: Set<Member>): Promise<boolean> {
    const input = inputsOf(members);
    const sharesOf = (reply: ModelReply | null): ModelReply[] | null => {
      if (!reply || members.length === 1) return reply && [reply];
      if (!('embeddings' in reply) || reply.embeddings.length !== input.length) return null;
      let start = 0;
      return members.map(({ input: { length } }) => ({ embeddings: reply.embeddings.slice(start, (start += length)) }));
    };
    const call: CallOptions = {
      ...(members[0] as Member).call,
      beforeSend: () => prepare(present),
      onOutcome(model, usage, reply) {
        const shares = sharesOf(reply);
        // The request is counted once, with the first.
        for (const [index, member] of (shares ? members : members.slice(0, 1)).entries()) {
          member.call.onOutcome?.(model, index === 0 ? usage : {}, shares?.[index] ?? null);
        }
      },
    };
    const shares = sharesOf(await this.#send(this.#model, { kind: 'embedding', input }, call));
    shares?.forEach((share, index) => members[index]?.resolve(share));
    return shares !== null;
  }
}

function inputsOf(members: Member[]): string[] {
  return members.flatMap(({ input }) => input);
}

async function prepare(present: Set<Member>): Promise<void> {
  const expected = present.size;
  for (const member of present) {
    try {
      await member.call.beforeSend?.();
    } catch (error) {
      present.delete(member);
      member.reject(error);
    }
  }
  if (present.size < expected) throw new MemberLeft();
}
