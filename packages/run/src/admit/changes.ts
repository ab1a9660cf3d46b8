/** What may and may not differ between a run and the job that resumes it. */
import { hash } from 'node:crypto';
import { isRow, type Row, stringifyJson, type Value } from '#base';
import { allStagesOf, type Job, mapAgainst, type ModelConfig, type Problem, type Stage } from '#schema';
import { ResumeMismatchError, START_AFRESH } from '../job/errors.ts';
import { pathIn } from '../job/paths.ts';
import type { Change, StageState, State } from '../records/state.ts';
import { hasCalledBack } from '../rounds/output.ts';
import { roundsOfRows } from '../rounds/reshape.ts';

const RETRY_MAY_CHANGE = /\.inference_parameters\.(max_tokens|timeout)$/;
const BOUND = /(retry_until|record_selection)\.(max_attempts|max_candidate_records)$/;
const MOST_PROBLEMS = 12;

interface Difference {
  path: string;
  from: Value;
  to: Value;
}

/** The part of a stage that shapes its rows. Sources of rows are left out, since their contents are compared instead. */
function shapeOf(stage: Stage, aliases: string[]): Row {
  const { seed_config, model_configs, tool_configs, record_selection, ...config } = stage.config;
  const modelShape = ({ alias, model, provider, inference_parameters }: ModelConfig): object => ({
    alias,
    model,
    provider,
    inference_parameters: { ...inference_parameters, max_parallel_requests: null },
  });
  const used = model_configs.filter(({ alias }) => aliases.includes(alias));
  return {
    ...mapAgainst(stage, () => ({ seed_type: 'df', df: [] })),
    num_records: null,
    allow_empty: null,
    retry_until: stage.retry_until && { ...stage.retry_until, on_exhausted: null },
    config: {
      ...config,
      profilers: null,
      seed_config: seed_config && { ...seed_config, source: null },
      record_selection: record_selection ? { ...record_selection, on_exhausted: null } : null,
      model_configs: Object.fromEntries(used.map((model) => [model.alias, modelShape(model)])),
      tool_configs: Object.fromEntries(tool_configs.map((tool) => [tool.tool_alias, { ...tool, timeout_sec: null }])),
    },
  } as unknown as Row;
}

/** `metadata.json`'s `config_hash`. */
export function configHash(stage: Stage, aliases: string[]): string {
  return `sha256:${hash('sha256', stringifyJson(shapeOf(stage, aliases).config))}`;
}

function* differences(path: string, from: Value | undefined, to: Value | undefined): Generator<Difference> {
  if (isRow(from) && isRow(to)) {
    for (const key of new Set([...Object.keys(from), ...Object.keys(to)])) {
      yield* differences(path ? `${path}.${key}` : key, from[key], to[key]);
    }
  } else if (Array.isArray(from) && Array.isArray(to) && from.length === to.length) {
    for (const index of from.keys()) yield* differences(`${path}[${index}]`, from[index], to[index]);
  } else if (stringifyJson(from ?? null) !== stringifyJson(to ?? null)) {
    yield { path, from: from ?? null, to: to ?? null };
  }
}

/**
 * A run that stopped before its first batch, say on a misspelt model, has no rows to mix others with. So it takes a
 * mended job and seed, unless it is asked to go on from the seed that it stored.
 */
export function isBinding(state: State, keepSeed: boolean): boolean {
  if (state.stages.length === 0) return false;
  return keepSeed || state.stages.some((stored) => roundsOfRows(stored).length > 0);
}

/**
 * Refuses a job that would mix other rows into the run, naming each change. Stages that have not begun may change.
 * Returns the changes that only `--retry-failed` may make.
 */
export function checkResumable(
  state: State,
  before: Job,
  job: Job,
  options: { simulate: boolean; retryFailed: boolean },
): Change[] {
  const problems: Problem[] = [];
  const changes: Change[] = [];
  const refuse = (path: string, message: string, advice = START_AFRESH): number =>
    problems.push({ path, message: `${message}. ${advice}` });
  if ('stages' in before !== 'stages' in job)
    refuse('stages', `the run is ${'stages' in before ? 'a workflow' : 'a plain job'}`);
  if (state.simulated !== options.simulate)
    refuse('simulate', `the run's replies are ${state.simulated ? 'simulated' : 'real'}`);
  if ((job.random_seed ?? state.random_seed) !== state.random_seed)
    refuse('random_seed', `the run began with ${state.random_seed}`);
  if (job.seed_id_column !== before.seed_id_column)
    refuse('seed_id_column', `the run began with ${stringifyJson(before.seed_id_column)}`);
  if (job.run_config.preserve_dropped_columns !== before.run_config.preserve_dropped_columns) {
    refuse('run_config.preserve_dropped_columns', `the run began with ${before.run_config.preserve_dropped_columns}`);
  }
  if (job.reuse_from !== null && job.reuse_from !== state.reuse?.from)
    refuse('reuse_from', `the run began ${state.reuse ? `with ${state.reuse.from}` : 'without it'}`);
  if (job.refresh.some((name) => !state.reuse?.refresh.includes(name)))
    refuse('refresh', `the run began with ${stringifyJson(state.reuse?.refresh ?? [])}`);
  const { batch_size } = state.stages[0] as StageState;
  if ((job.run_config.buffer_size ?? batch_size) !== batch_size)
    refuse('run_config.buffer_size', `the run began with ${batch_size}`);

  for (const index of state.stages.keys()) {
    const [was, is] = [allStagesOf(before)[index] as Stage, allStagesOf(job)[index]];
    if (!is) {
      refuse('stages', `the stage "${was.name}" has begun, and is no longer in the job`);
      continue;
    }
    const aliases = state.outline[index]?.model_aliases ?? [];
    for (const { path: field, from, to } of differences('', shapeOf(was, aliases), shapeOf(is, aliases))) {
      // A callback that has never finished may be mended.
      if (field === 'on_success_version' && !hasCalledBack(state.stages[index] as StageState)) continue;
      const path = pathIn(job, index, field);
      const changed = `has changed from ${brief(from)} to ${brief(to)}`;
      if (BOUND.test(field)) {
        if (to !== null && Number(to) < Number(from ?? Infinity))
          refuse(path, `${changed}, and a bound can only be raised`);
      } else if (!RETRY_MAY_CHANGE.test(field)) refuse(path, changed);
      else if (options.retryFailed) changes.push({ path, from: from as number | null, to: to as number | null });
      else refuse(path, changed, 'Only --retry-failed may change it.');
    }
  }
  if (problems.length > 0) throw new ResumeMismatchError(problems.slice(0, MOST_PROBLEMS));
  return changes;
}

function brief(value: Value): string {
  if (Array.isArray(value)) return `a list of ${value.length}`;
  const text = isRow(value) ? 'a map' : stringifyJson(value);
  return text.length > 60 ? `${text.slice(0, 57)}…` : text;
}
