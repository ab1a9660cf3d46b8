import * as z from 'zod';
import { type Clock, counted, sleep, sum } from '#base';
import { type Budget, Halt, type ModelUsage, StoreError, totalUsage, type Usage } from '#schema';
import type { Store } from '#store';
import { damaged, decode, IF_ABSENT } from '../records/io.ts';
import { openingKey } from '../records/layout.ts';
import { type OpenRound, type State, wavesOut } from '../records/state.ts';
import { mapOf } from '../records/wave.ts';

const MOST_CONFLICTS = 200;
const RECENT_WRITES = 200;
/** Past this many replies, most of them without token counts, a budget means nothing. */
const BLIND_REPLIES = 20;

type Amount = Record<'tokens' | 'cost', number>;

const poolSchema = z.object({
  left: z.object({ tokens: z.coerce.number(), cost: z.coerce.number() }),
  /** Lets a writer whose reply was lost see that its write landed. */
  writes: z.array(z.string()),
});

export function hasBudget(budget: Budget | null): budget is Budget {
  return budget !== null && (budget.max_total_tokens !== null || budget.max_cost_usd !== null);
}

function poolKey(open: OpenRound): string {
  const { number } = mapOf(open);
  return openingKey(open.round, open.generation, number > 0 ? `budget-${number}.json` : 'budget.json');
}

function limitsOf(budget: Budget): Amount {
  return { tokens: budget.max_total_tokens ?? 1e15, cost: budget.max_cost_usd ?? 1e9 };
}

/** A call that timed out may well be billed, so the guess at it counts. */
function amountOf({ total_tokens = 0, cost_usd, timed_out }: Partial<ModelUsage>): Amount {
  return { tokens: total_tokens + (timed_out?.tokens ?? 0), cost: (cost_usd ?? 0) + (timed_out?.cost_usd ?? 0) };
}

/** Batch jobs that are still out, as in a later stage while an earlier one is retried, keep what they reserved. */
export function budgetLeft(budget: Budget, spent: Usage, state: State): Amount {
  const limits = limitsOf(budget);
  const used = amountOf(totalUsage(spent));
  const out = wavesOut(state).flatMap(({ jobs }) => jobs.filter(({ phase }) => phase.is !== 'spent'));
  const left = (unit: keyof Amount): number => limits[unit] - used[unit] - sum(out, ({ reserved }) => reserved[unit]);
  return { tokens: left('tokens'), cost: left('cost') };
}

/** Puts what is left of the run's budget where the round's batches can reserve it. */
export async function fillPool(store: Store, open: OpenRound, left: Amount): Promise<void> {
  await store.put(poolKey(open), JSON.stringify({ left, writes: [] }), IF_ABSENT);
}

export interface BudgetShareOptions {
  store: Store;
  clock: Clock;
  open: OpenRound;
  budget: Budget;
  /** Other processes draw on the pool too. */
  shared: boolean;
  uniqueName: () => string;
}

/**
 * This process's share of the budget, and where a budget stops a run. Nothing is sent without a balance, so it
 * overspends only by the calls in flight.
 */
export class BudgetShare {
  readonly #options: BudgetShareOptions;
  readonly #balance: Amount = { tokens: 0, cost: 0 };
  #refill: Promise<void> | undefined;
  #replies = 0;
  #blindReplies = 0;
  #timeouts = 0;

  constructor(options: BudgetShareOptions) {
    this.#options = options;
  }

  /** Returns when a request may be sent. Throws a `Halt` when the budget is spent. */
  reserve(): void | Promise<void> {
    if (this.#blindReplies >= BLIND_REPLIES && this.#blindReplies * 2 > this.#replies) {
      throw new Halt(
        'budget_exceeded',
        "The provider's replies give no token counts, so the budget can't be kept. Resume without a budget to go on.",
      );
    }
    if (this.#balance.tokens > 0 && this.#balance.cost > 0) return;
    this.#refill ??= this.#takeMore().finally(() => {
      this.#refill = undefined;
    });
    return this.#refill.then(() => this.reserve());
  }

  spend(usage: Partial<ModelUsage>): void {
    const { tokens, cost } = amountOf(usage);
    this.#balance.tokens -= tokens;
    this.#balance.cost -= cost;
    this.#timeouts += usage.timed_out?.requests ?? 0;
    this.#replies += usage.requests ?? 0;
    this.#blindReplies += usage.requests_without_usage ?? 0;
  }

  /** Gives back what was not spent, or settles what was overspent. */
  async release(): Promise<void> {
    const { tokens, cost } = this.#balance;
    if (this.#options.shared && (tokens !== 0 || cost !== 0))
      await this.#draw(() => ({ tokens: -tokens, cost: -cost }));
  }

  async #takeMore(): Promise<void> {
    const { budget, shared, open } = this.#options;
    const limits = limitsOf(budget);
    await this.#draw((left) => {
      const portion = (unit: keyof Amount): number => {
        const balance = this.#balance[unit];
        if (balance > 0) return 0;
        if (left[unit] + balance <= 0) throw this.#spent(unit);
        // Portions shrink with the pool, so little is stranded in other lanes when it runs out.
        const share = Math.max(left[unit] / (8 * open.lanes), limits[unit] / (500 * open.lanes));
        return shared ? Math.min(left[unit], share - balance) : left[unit];
      };
      return { tokens: portion('tokens'), cost: portion('cost') };
    });
  }

  async #draw(amountFrom: (left: Amount) => Amount): Promise<void> {
    const { store, clock, open, uniqueName } = this.#options;
    const key = poolKey(open);
    const write = uniqueName();
    let amount: Amount = { tokens: 0, cost: 0 };
    for (let conflicts = 0; conflicts < MOST_CONFLICTS; conflicts++) {
      const found = await store.get(key);
      if (!found) throw damaged(store, key, 'is missing');
      const { left, writes } = decode(store, key, found.body.toString(), poolSchema);
      let landed = writes.includes(write);
      if (!landed) {
        amount = amountFrom(left);
        const after = { tokens: left.tokens - amount.tokens, cost: left.cost - amount.cost };
        const pool = { left: after, writes: [...writes.slice(1 - RECENT_WRITES), write] };
        landed = await store.put(key, JSON.stringify(pool), { ifTag: found.tag });
      }
      if (landed) {
        this.#balance.tokens += amount.tokens;
        this.#balance.cost += amount.cost;
        return;
      }
      // The write's name is random, so its last letter gives writers that collided different waits.
      await sleep(clock, Math.min(1000, (conflicts + 1) * (write.charCodeAt(write.length - 1) % 16) * 5));
    }
    throw new StoreError(`${store.location}/${key}: too many writers at once.`);
  }

  #spent(unit: keyof Amount): Halt {
    const { max_total_tokens, max_cost_usd } = this.#options.budget;
    const [limit, field] =
      unit === 'tokens'
        ? [counted(max_total_tokens ?? 0, 'token'), 'max_total_tokens']
        : [`$${max_cost_usd}`, 'max_cost_usd'];
    const timeouts =
      this.#timeouts > 0
        ? ` It counts ${counted(this.#timeouts, 'call')} that timed out and may be billed: a higher \`timeout\` in the model's inference_parameters would give them time.`
        : '';
    return new Halt(
      'budget_exceeded',
      `The budget of ${limit} is spent. Raise budget.${field} and resume to go on.${timeouts}`,
    );
  }
}
