import type { Plugins } from '#columns';
import { type Job, parseJob } from '#schema';

/** The model is a function of its prompt, `<column> #<row> <attempt>`. Null is a refusal. */
export function answerTo(prompt: string): string | null {
  const [, column, row = '0', attempt = '1'] = /^(\w+) #(\d+) ?(\d+)?/.exec(prompt) ?? [];
  if (column === 'review' && Number(row) % 7 === 3) return null;
  if (column === 'title' && Number(row) % 7 === 5) return null;
  return `<${prompt}> ${Number(attempt) > Number(row) % 4 ? 'good' : 'poor'}`;
}

export const PLUGINS: Plugins = {
  columns: {
    width: {
      type: 'int',
      required_columns: ['draft'],
      batch: (rows) => rows.map(({ draft }) => (draft as string).length),
    },
  },
  callbacks: {
    reverse: {
      async *select(rows) {
        const all = [];
        for await (const row of rows) all.push(row);
        yield* all.reverse().slice(1);
      },
    },
  },
};

export const TIMEOUT_S = 60;

const model_configs = [
  {
    alias: 'm',
    model: 'mock',
    provider: 'mock',
    inference_parameters: { max_parallel_requests: 6, timeout: TIMEOUT_S },
  },
];

function llm(name: string, prompt: string) {
  return { name, column_type: 'llm-text', model_alias: 'm', prompt };
}

const df = Array.from({ length: 9 }, (_, n) => ({ id: `r${n}`, n }));

function config(shuffle: boolean, attempt = '') {
  return {
    model_configs,
    seed_config: { source: { seed_type: 'df', df }, sampling_strategy: shuffle ? 'shuffle' : 'ordered' },
    columns: [
      { name: 'tag', column_type: 'sampler', sampler_type: 'uuid', params: {}, drop: true },
      llm('draft', `draft #{{ n }} ${attempt} {{ tag }}`),
      llm('review', `review #{{ n }} ${attempt} {{ draft | length }}`),
      { name: 'width', column_type: 'custom', generator_function: 'width' },
      { name: 'ok', column_type: 'expression', dtype: 'bool', expr: "{{ review.endswith('good') }}" },
    ],
  };
}

const retry_until = { predicate_column: 'ok', max_attempts: 3, on_exhausted: 'return_partial' };
const ATTEMPT = '{{ retry.attempt }}';
const second = { name: 'second', config: { model_configs, columns: [llm('title', 'title #{{ n }}')] } };

/** Rows fan out, thin out and are gathered again, in rounds and in the plan. A failed title leaves its record's group short. */
const reshaped = [
  {
    name: 'second',
    selection_strategy: { start: 2, end: 4 },
    reshape: { type: 'chunk', column: 'draft', as: 'part', max_chars: 40 },
    config: { model_configs, columns: [llm('title', 'title #{{ n }} {{ part_index }}')] },
  },
  { name: 'third', reshape: { type: 'group', by: ['id'], columns: ['title'], as: 'titles' } },
];
const sifted = [
  { type: 'filter', when: '{{ n != 1 }}' },
  { type: 'dedup', columns: ['id'], method: 'near', against: { seed_type: 'df', df: [{ id: 'R2' }] } },
  { type: 'split', as: 'side', fractions: { train: 0.7, test: 0.3 } },
];

const SHAPES = {
  plain: (shuffle: boolean) => ({ config: config(shuffle) }),
  budgeted: (shuffle: boolean) => ({ config: config(shuffle), budget: { max_total_tokens: 100_000 } }),
  retry: (shuffle: boolean) => ({ config: config(shuffle, ATTEMPT), retry_until }),
  selection: (shuffle: boolean) => ({
    config: { ...config(shuffle), record_selection: { predicate_column: 'ok', max_candidate_records: 9 } },
    num_records: 2,
  }),
  workflow: (shuffle: boolean) => ({
    stages: [{ name: 'first', config: config(shuffle, ATTEMPT), retry_until }, second],
  }),
  callback: (shuffle: boolean) => ({
    stages: [{ name: 'first', config: config(shuffle), on_success: 'reverse' }, second],
  }),
  reshape: (shuffle: boolean) => ({
    stages: shuffle
      ? [{ name: 'first', reshape: sifted, config: config(shuffle) }]
      : [{ name: 'first', config: config(shuffle) }, ...reshaped],
  }),
};

export interface Scenario {
  name: string;
  job: Job;
  /** Runs first, with no faults, for the job to reuse. */
  earlier?: Job;
  /** A lost batch can be made good with no trace. Elsewhere it uses up an attempt, or moves rows. */
  mayLoseBatches: boolean;
  /** The ids that its first stage is asked for, where each stage makes at most one row of each. */
  inputs?: string[];
}

const AFRESH: Scenario[] = Object.entries(SHAPES).flatMap(([shape, make]) =>
  [2, 4].map((buffer_size) => ({
    name: `${shape}, batches of ${buffer_size}`,
    job: parseJob({ ...make(buffer_size === 4), seed_id_column: 'id', random_seed: 1, run_config: { buffer_size } }),
    mayLoseBatches: shape === 'plain' || shape === 'budgeted',
    inputs: ['plain', 'budgeted', 'retry', 'workflow'].includes(shape) ? df.map(({ id }) => id) : undefined,
  })),
);

/** The earlier run had its rows in another order, lacked two, and worded its last prompt otherwise. */
function reusing(scenario: Scenario): Scenario {
  const earlier = JSON.stringify(scenario.job)
    .replace(JSON.stringify(df), JSON.stringify(df.slice(2).reverse()))
    .replace('title #{{ n }}', 'title #{{ n }} of {{ id }}');
  return {
    ...scenario,
    name: `reusing, ${scenario.name}`,
    job: { ...scenario.job, reuse_from: 'earlier' },
    earlier: parseJob(JSON.parse(earlier)),
  };
}

/** The same job through one vendor's batch API. */
function inWaves(name: string, vendor: string): Scenario {
  const direct = AFRESH.find((scenario) => scenario.name === name) as Scenario;
  const job = JSON.parse(JSON.stringify(direct.job).replaceAll('"provider":"mock"', `"provider":"${vendor}"`));
  return { ...direct, name: `waves on ${vendor}: ${name}`, job: parseJob({ ...job, batch_api: true }) };
}

export const SCENARIOS = [
  ...AFRESH,
  ...AFRESH.filter(({ name }) => /^(plain, .* 2|(selection|workflow), .* 4)$/.test(name)).map(reusing),
  inWaves('budgeted, batches of 4', 'openai'),
  inWaves('workflow, batches of 4', 'anthropic'),
];
