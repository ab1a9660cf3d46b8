/** Adds up the cells that a stage would run, and prices them. */
import { getOwn, type Row, stringifyJson, sum } from '#base';
import type { Column } from '#columns';
import { hasBatchApi, loadTariff } from '#models';
import { type CellCosts, type CellRule, scaled, type Spending, totalSpending } from '#reuse';
import type { ColumnEstimate, ModelConfig } from '#schema';
import type { Runtime } from '../contract.ts';
import type { CompiledStage } from '../job/compile.ts';
import type { Forecast } from './forecast.ts';
import type { StageReuse } from './stage-reuse.ts';
import { isUnknown } from './unknown.ts';

const BYTES_PER_TOKEN = 4;
const GUESSED_REPLY_TOKENS = 250;
const GUESSED_IMAGE_TOKENS = 1000;
const SAMPLE_ROWS = 200;

type CellForecast = Pick<ColumnEstimate, 'reused' | 'why'> & { expected: number };

export class Bill {
  readonly #compiled: CompiledStage;
  readonly #reuse: StageReuse;
  readonly #costs: CellCosts;
  readonly #forecasts = new Map<string, CellForecast>();
  readonly #sample: Row[] = [];

  /** `costs` are those of the earlier run's cells. */
  constructor(compiled: CompiledStage, reuse: StageReuse, costs: CellCosts) {
    this.#compiled = compiled;
    this.#reuse = reuse;
    this.#costs = costs;
    for (const { name } of compiled.config.columns) {
      const why = { new_row: 0, changed_input: 0, changed_column: 0, unfinished: 0 };
      this.#forecasts.set(name, { reused: 0, why, expected: 0 });
    }
  }

  add({ ends, values }: Forecast): void {
    if (this.#sample.length < SAMPLE_ROWS) this.#sample.push({ ...values });
    for (const [column, end] of ends) {
      const cells = this.#forecasts.get(column) as CellForecast;
      if (end === 'reused') cells.reused++;
      else cells.why[end]++;
    }
  }

  /** Further attempts on one row: those that are certain count as cells to run, and the rest only in the price. */
  addAttempts(columns: readonly Column[], certain: number, expected: number): void {
    for (const { name } of columns) {
      const cells = this.#forecasts.get(name) as CellForecast;
      cells.why.unfinished += certain;
      cells.expected += expected;
    }
  }

  async columns(runtime: Runtime): Promise<Record<string, ColumnEstimate>> {
    const { config } = this.#compiled;
    const estimates = config.columns.map(async (column) => {
      const { reused, why, expected } = this.#forecasts.get(column.name) as CellForecast;
      const to_run = sum(Object.values(why), Number);
      const model = config.models.find(({ alias }) => alias === column.modelAliases[0]);
      const cells = to_run + expected;
      const price = (isBatch: boolean): Promise<Spending> | Spending =>
        model ? priced(this.#perCell(column, model), cells, model, runtime, isBatch) : totalSpending([]);
      // A plugin's calls are always direct.
      const spending = { ...(await price(false)), batch_cost_usd: (await price(!column.journalled)).cost_usd };
      const tokens = this.#measured(column.name) ? 'measured' : 'guessed';
      const about = model && ({ provider: model.provider, model: model.model, tokens } as const);
      return [
        column.name,
        { reused, to_run, why, note: this.#noteOn(column, why), model: about ?? null, ...spending },
      ] as const;
    });
    return Object.fromEntries(await Promise.all(estimates));
  }

  #noteOn({ name }: Column, why: CellForecast['why']): string | null {
    const { earlier, manifest, rules } = this.#reuse;
    if (!earlier) return manifest ? 'the earlier run has no rows of this stage to match' : null;
    const { change } = rules.get(name) as CellRule;
    if (change !== null || why.unfinished === 0) return change;
    if (earlier.unheld.includes(name)) return 'the earlier run dropped it, and kept no copy';
    return earlier.processed ? 'the earlier run lost these rows, or a processor changed or removed their cells' : null;
  }

  /** A provider that gave no token counts measured nothing. */
  #measured(name: string): Spending | undefined {
    const cost = getOwn(this.#costs, name);
    return cost && cost.input_tokens + cost.output_tokens > 0 ? cost : undefined;
  }

  #perCell(column: Column, { inference_parameters }: ModelConfig): Spending {
    const { now } = this.#reuse.rules.get(column.name) as CellRule;
    const before = this.#reuse.earlier?.definitions.find(({ name }) => name === column.name);
    const measured = this.#measured(column.name);
    if (measured && before) {
      const edit = (now.bytes - before.bytes) / BYTES_PER_TOKEN;
      return { ...measured, input_tokens: Math.max(1, measured.input_tokens + edit) };
    }
    const isChat = inference_parameters.generation_type === 'chat-completion';
    const read = sum(now.reads, (name) => this.#tokensIn(name)) + now.media.length * GUESSED_IMAGE_TOKENS;
    return {
      requests: 1,
      input_tokens: now.bytes / BYTES_PER_TOKEN + read,
      output_tokens: isChat ? Math.min(GUESSED_REPLY_TOKENS, inference_parameters.max_tokens ?? Infinity) : 0,
      cost_usd: null,
    };
  }

  #tokensIn(name: string): number {
    const known = this.#sample.map((row) => getOwn(row, name) ?? null).filter((value) => !isUnknown(value));
    if (known.length === 0) return this.#measured(name)?.output_tokens ?? GUESSED_REPLY_TOKENS;
    return sum(known, (value) => Buffer.byteLength(stringifyJson(value))) / known.length / BYTES_PER_TOKEN;
  }
}

type BothPrices = Spending & Pick<ColumnEstimate, 'batch_cost_usd'>;

export function totalAtBothPrices(parts: readonly BothPrices[]): BothPrices {
  const inBatches = totalSpending(parts.map((part) => ({ ...part, cost_usd: part.batch_cost_usd })));
  return { ...totalSpending(parts), batch_cost_usd: inBatches.cost_usd };
}

/** At today's prices, which need not be those that the earlier run paid. */
async function priced(
  cell: Spending,
  cells: number,
  model: ModelConfig,
  { operator, clock }: Runtime,
  wantsBatch: boolean,
): Promise<Spending> {
  const provider = operator.providers.find(({ name }) => name === model.provider);
  const tariff = await loadTariff(provider, model.model, clock);
  const request = scaled(cell, 1 / cell.requests);
  const tokens = { input: Math.round(request.input_tokens), output: Math.round(request.output_tokens) };
  const images = Number(model.inference_parameters.generation_type === 'image');
  const price = tariff({ tokens, images, isBatch: wantsBatch && images === 0 && !!provider && hasBatchApi(provider) });
  const all = scaled({ ...request, cost_usd: price }, cell.requests * cells);
  return totalSpending([
    {
      ...all,
      requests: Math.round(all.requests),
      input_tokens: Math.round(all.input_tokens),
      output_tokens: Math.round(all.output_tokens),
    },
  ]);
}
