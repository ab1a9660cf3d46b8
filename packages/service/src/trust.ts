import { sep } from 'node:path';
import { counted, getOwn, suggest } from '#base';
import { parallelLimit } from '#models';
import {
  againstOf,
  allStagesOf,
  type Budget,
  type ColumnConfig,
  type Config,
  InvalidJobError,
  type Job,
  parseJob,
  type Problem,
  type ProcessorConfig,
  type RetryUntil,
  type SeedSource,
  type Stage,
} from '#schema';
import type { Host } from './host.ts';
import { withOwnRun } from './reuse.ts';

const OPERATORS_KEY =
  /(?:^|\.)(?:(?:model_|mcp_)?providers|plugins|endpoint|base_url|api_base|api_key|extra_headers|env|command)$/;
const OPERATORS_ALONE =
  'Endpoints, keys, environment variables and code are set by whoever runs the service; a job can only name them.';
/** Gateways in front of models take these from a request's body, and would call the address or tool server given. */
const REROUTING_FIELDS = ['api_base', 'base_url', 'api_key', 'extra_headers', 'mcp_servers'];
const CLIMBS = /(?:^|[/\\])(?:\.|%2e){2}(?:$|[/\\])/i;
const MOST_ATTEMPTS = 1_000;
const BUDGET_FIELDS = ['max_total_tokens', 'max_cost_usd'] as const;

/** `parseJob`, which also says why a key that only the operator may set is unknown. */
export function parseRequestedJob(document: unknown): Job {
  try {
    return parseJob(document);
  } catch (error) {
    if (!(error instanceof InvalidJobError)) throw error;
    throw new InvalidJobError(
      error.problems.map(({ path, message }) =>
        OPERATORS_KEY.test(path) && message.startsWith('is not a known key')
          ? { path, message: `is not allowed. ${OPERATORS_ALONE}` }
          : { path, message },
      ),
    );
  }
}

/** Refuses whatever in a job would reach past what the operator set up. Gives the job its budget. Reads nothing. */
export function trusted(given: Job, host: Host): Job {
  const job = withOwnRun(given, host.store);
  const problems = [
    ...allStagesOf(job).flatMap((stage, index) => [
      ...checkStage(stage, 'stages' in job ? `stages[${index}].` : '', host),
    ]),
    ...Object.entries(('stages' in job && job.stage_output_overrides) || {}).flatMap(([name, source]) => [
      ...checkSeed(source, `stage_output_overrides.${name}`, host),
    ]),
    ...checkBudget(job.budget, host),
  ];
  if (problems.length > 0) throw new InvalidJobError(problems);
  const ceiling = host.ceilings.budget;
  const max_total_tokens = job.budget?.max_total_tokens ?? ceiling?.max_total_tokens ?? null;
  const max_cost_usd = job.budget?.max_cost_usd ?? ceiling?.max_cost_usd ?? null;
  return (max_total_tokens ?? max_cost_usd) === null ? job : { ...job, budget: { max_total_tokens, max_cost_usd } };
}

function* checkStage(stage: Stage, at: string, host: Host): Generator<Problem> {
  const { config } = stage;
  const path = `${at}config`;
  yield* checkRows(stage.num_records, `${at}num_records`, host);
  if (stage.retry_until) yield* checkRetry(stage.retry_until, `${at}retry_until`, host);
  const candidates = config.record_selection?.max_candidate_records ?? null;
  yield* checkRows(candidates, `${path}.record_selection.max_candidate_records`, host);
  if (config.seed_config) yield* checkSeed(config.seed_config.source, `${path}.seed_config.source`, host);
  for (const [step, source] of againstOf(stage)) yield* checkSeed(source, `${at}reshape[${step}].against`, host);
  yield* checkModels(config, `${path}.model_configs`, host);
  for (const [index, column] of config.columns.entries()) yield* checkColumn(column, `${path}.columns[${index}]`, host);
  yield* checkProcessors(config.processors, `${path}.processors`, host);
  yield* checkProcessors(stage.output_processors, `${at}output_processors`, host);
  if (stage.on_success !== null)
    yield* checkPlugin(stage.on_success, `${at}on_success`, host.runtime.plugins.callbacks);
}

function* checkRows(rows: number | null, path: string, { ceilings }: Host): Generator<Problem> {
  if (rows === null || rows <= ceilings.max_rows) return;
  yield { path, message: `is over this service's ceiling of ${counted(ceilings.max_rows, 'row')}; split the job` };
}

/** Attempts that call no model spend no budget, so only their bound keeps such a run from holding its seat for ever. */
function* checkRetry(
  { max_attempts, max_candidate_records }: RetryUntil,
  path: string,
  host: Host,
): Generator<Problem> {
  if (max_attempts === null && (max_candidate_records ?? 0) > host.ceilings.max_rows) {
    yield {
      path: `${path}.max_candidate_records`,
      message: "is over this service's ceiling of rows; set max_attempts too",
    };
  } else if ((max_attempts ?? 0) > MOST_ATTEMPTS) {
    yield { path: `${path}.max_attempts`, message: `is over the limit of ${counted(MOST_ATTEMPTS, 'attempt')}` };
  }
}

function* checkBudget(budget: Budget | null, { ceilings }: Host): Generator<Problem> {
  for (const field of BUDGET_FIELDS) {
    const ceiling = ceilings.budget?.[field] ?? Infinity;
    if ((budget?.[field] ?? 0) > ceiling) {
      yield { path: `budget.${field}`, message: `is over this service's ceiling of ${ceiling}` };
    }
  }
}

function* checkSeed(source: SeedSource, path: string, host: Host): Generator<Problem> {
  if (source.seed_type === 'df') return yield* checkRows(source.df.length, `${path}.df`, host);
  const upload = 'Upload the seed with POST /uploads, and give the "seed_path" that it returns.';
  if (source.seed_type === 'hf') {
    const message = `"hf" is not allowed: a job can't make the service call an endpoint or read a token. ${upload}`;
    return yield { path: `${path}.seed_type`, message };
  }
  const climbs = 'must not hold ".." as a folder';
  if ('file_pattern' in source && CLIMBS.test(source.file_pattern)) {
    yield { path: `${path}.file_pattern`, message: climbs };
  }
  const prefixes = [host.store.child('uploads').location, ...host.seedPrefixes].map(asFolder);
  if (CLIMBS.test(source.path)) yield { path: `${path}.path`, message: climbs };
  else if (!prefixes.some((prefix) => asFolder(source.path).startsWith(prefix))) {
    const what = /^[a-z][\w+.-]+:\/\//i.test(source.path) ? 'is' : 'is a local path,';
    const message = `${what} outside the places that this service reads seeds from (${prefixes.join(', ')}). ${upload}`;
    yield { path: `${path}.path`, message };
  }
}

/** With its slash, the prefix `seeds` can't let in `seeds-private`. */
function asFolder(location: string): string {
  return `${location.replaceAll(sep, '/').replace(/\/$/, '')}/`;
}

function* checkModels({ model_configs }: Config, path: string, { ceilings }: Host): Generator<Problem> {
  const asked = parallelLimit(model_configs);
  if (asked > (ceilings.max_parallel_requests ?? Infinity)) {
    const ceiling = `this service's ceiling of ${ceilings.max_parallel_requests}`;
    yield { path, message: `max_parallel_requests adds up to ${asked} over these models, which is over ${ceiling}` };
  }
  for (const [index, { inference_parameters }] of model_configs.entries()) {
    for (const field of REROUTING_FIELDS.filter((name) => Object.hasOwn(inference_parameters.extra_body ?? {}, name))) {
      const message = `is not allowed. ${OPERATORS_ALONE}`;
      yield { path: `${path}[${index}].inference_parameters.extra_body.${field}`, message };
    }
  }
}

function* checkColumn(column: ColumnConfig, path: string, { runtime }: Host): Generator<Problem> {
  const { plugins, operator } = runtime;
  if (column.column_type === 'custom') {
    yield* checkPlugin(column.generator_function, `${path}.generator_function`, plugins.columns);
  }
  if (column.column_type !== 'validation') return;
  const params = `${path}.validator_params`;
  if (column.validator_type === 'local_callable') {
    yield* checkPlugin(
      column.validator_params.validation_function,
      `${params}.validation_function`,
      plugins.validators,
    );
  } else if (column.validator_type === 'remote') {
    const name = column.validator_params.endpoint_url;
    if (getOwn(operator.validators, name) !== undefined) return;
    const message = "must be the name of one of this service's validators: a job can't supply a URL to call.";
    yield { path: `${params}.endpoint_url`, message: message + suggest(name, Object.keys(operator.validators)) };
  }
}

function* checkProcessors(processors: ProcessorConfig[], path: string, { runtime }: Host): Generator<Problem> {
  for (const [index, processor] of processors.entries()) {
    if (processor.processor_type !== 'custom') continue;
    yield* checkPlugin(
      processor.processor_function,
      `${path}[${index}].processor_function`,
      runtime.plugins.processors,
    );
  }
}

function* checkPlugin(name: string, path: string, known: object = {}): Generator<Problem> {
  if (Object.hasOwn(known, name)) return;
  const message = "must be the name of one of this service's plugins: a job can't supply code.";
  yield { path, message: message + suggest(name, Object.keys(known)) };
}
