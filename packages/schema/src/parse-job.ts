import { counted, isRow, type Row, type Value } from '#base';
import { InvalidJobError, type Problem } from './errors.ts';
import { type Job, plainJobSchema, allStagesOf, workflowJobSchema } from './job.ts';
import { LIMITS } from './limits.ts';
import { parseWith } from './parse.ts';
import { checkNesting } from './parse-document.ts';
import { renameDeprecated } from './parse-legacy.ts';
import { REVIEW_FIELDS, reviewProblems } from './review.ts';

/** Checks a job, a workflow or a bare config, whose configs are inline. It parses to itself. */
export function parseJob(document: unknown): Job {
  checkNesting(document, 'job');
  const problems: Problem[] = [];
  const given = normalise(asJobDocument(document), problems);
  let job: Job | undefined;
  try {
    job = 'stages' in given ? parseWith(workflowJobSchema, given) : parseWith(plainJobSchema, given);
    problems.push(...overLimits(job));
    if ('stages' in job)
      problems.push(
        ...reviewProblems(
          job.stages.map(({ name }) => name),
          job,
        ),
      );
  } catch (error) {
    // A job built in code may hold what no cell can, such as a function.
    if (error instanceof TypeError) throw new InvalidJobError({ path: 'job', message: error.message });
    if (!(error instanceof InvalidJobError)) throw error;
    const explained = new Set(problems.map(({ path }) => path));
    problems.push(...error.problems.filter(({ path }) => !explained.has(path)));
  }
  if (!job || problems.length > 0) throw new InvalidJobError(problems);
  return job.seed_id_column === null ? job : { ...job, capture_terminal_failures: true };
}

/** Puts a bare config, with or without its envelope, under `config`. A job's own keys may stand beside either. */
export function asJobDocument(document: unknown): Row {
  if (!isRow(document)) {
    throw new InvalidJobError({ path: '', message: 'A job must be a map with "config", "stages" or "columns" in it.' });
  }
  if ('config' in document || 'stages' in document) return document;
  const entries = Object.entries(document);
  const isJobKey = ([key]: [string, Value]): boolean => Object.hasOwn(plainJobSchema.shape, key);
  const config = entries.filter((entry) => !isJobKey(entry));
  const job = Object.fromEntries(entries.filter(isJobKey));
  return config.length === 0 ? job : { ...job, config: Object.fromEntries(config) };
}

function normalise(document: Row, problems: Problem[]): Row {
  const { $schema: _forEditors, ...job } = document;
  if (job.run_config === null) delete job.run_config;
  if (isRow(job.run_config)) job.run_config = renameDeprecated(job.run_config, problems);
  if (!('stages' in job)) {
    for (const key of REVIEW_FIELDS.filter((field) => field in job)) {
      problems.push({ path: key, message: 'is for a workflow, and this job has no "stages"' });
    }
    return withBareConfig(job, 'config', problems);
  }
  for (const key of ['config', 'num_records', 'retry_until']) {
    if (key in job) problems.push({ path: key, message: 'can\'t stand beside "stages"; give it to a stage' });
  }
  if (!Array.isArray(job.stages)) return job;
  const stages = job.stages.map((stage, index) =>
    isRow(stage) ? withColumns(withBareConfig(stage, `stages[${index}].config`, problems)) : stage,
  );
  return { ...job, stages };
}

/** A stage that reshapes needs no columns, and so no config. */
function withColumns(stage: Row): Row {
  const config = stage.config ?? {};
  return stage.reshape && isRow(config) ? { ...stage, config: { ...config, columns: config.columns ?? [] } } : stage;
}

function withBareConfig(holder: Row, path: string, problems: Problem[]): Row {
  if (typeof holder.config === 'string') {
    problems.push({ path, message: 'must be the config itself here, not a path to one' });
  }
  if (!isRow(holder.config)) return holder;
  const { data_designer, library_version: _version, $schema: _forEditors, ...rest } = holder.config;
  if (data_designer !== undefined) {
    for (const key of Object.keys(rest)) {
      problems.push({ path: `${path}.${key}`, message: 'is not a known key beside "data_designer"' });
    }
  }
  const config = data_designer ?? rest;
  return { ...holder, config };
}

function* overLimits(job: Job): Generator<Problem> {
  const stages = allStagesOf(job);
  if (stages.length > LIMITS.stages) yield overLimit('stages', LIMITS.stages, 'stage');
  for (const [index, { config, num_records }] of stages.entries()) {
    const prefix = 'stages' in job ? `stages[${index}].` : '';
    if (config.columns.length > LIMITS.columns) yield overLimit(`${prefix}config.columns`, LIMITS.columns, 'column');
    if ((num_records ?? 0) > LIMITS.rows) yield overLimit(`${prefix}num_records`, LIMITS.rows, 'row');
  }
}

function overLimit(path: string, limit: number, unit: string): Problem {
  return { path, message: `is over the limit of ${counted(limit, unit)}; split the job` };
}
