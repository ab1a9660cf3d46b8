/** Checks a stage's gate: its `retry_until` or its `record_selection`. */
import { counted, suggest } from '#base';
import { type CompiledConfig, referencedNames } from '#columns';
import {
  type ColumnConfig,
  InvalidJobError,
  type Job,
  type Problem,
  type Stage,
  stagesOf,
  type Warning,
} from '#schema';
import type { StageOutline } from '../contract.ts';
import { isKept } from './kept.ts';
import { pathIn } from './paths.ts';

export function predicateOf({ retry_until, config }: Stage): string | null {
  return (retry_until ?? config.record_selection)?.predicate_column ?? null;
}

export function checkGate(job: Job, index: number, config: CompiledConfig): Problem[] {
  const stage = stagesOf(job)[index] as Stage;
  const name = predicateOf(stage);
  if (name === null) return [];
  const problem = (message: string): Problem[] => [{ path: `${gatePath(job, index)}.predicate_column`, message }];
  if (stage.retry_until && stage.config.record_selection) {
    return [{ path: gatePath(job, index), message: "can't be used together with record_selection; keep one of them." }];
  }
  const owner = config.columns.find(({ outputs }) => outputs.includes(name));
  const kind = config.fields.find((field) => field.name === name)?.type.kind;
  if (!kind) {
    return problem(
      `there is no column "${name}".${suggest(
        name,
        config.columns.flatMap(({ outputs }) => outputs),
      )}`,
    );
  }
  if (!owner) return problem(`"${name}" comes from the seed, so no attempt could change it. Name a generated column.`);
  const type = owner.config.column_type;
  if (type === 'expression' ? kind === 'bool' : type === 'custom' && (kind === 'bool' || kind === 'json')) return [];
  if (type === 'expression') return problem(`"${name}" is not Boolean. Give that expression dtype: bool.`);
  const examples: Record<string, string> = {
    'llm-text': `${name} | trim | lower == 'yes'`,
    'llm-judge': `${name}.quality.score >= 4`,
    'llm-structured': `${name}.passed`,
    validation: `${name}.is_valid`,
  };
  return problem(
    `"${name}" is a ${type} column, which is never Boolean. Add an expression and name that instead, such as ` +
      `{name: accepted, column_type: expression, dtype: bool, expr: "{{ ${examples[type] ?? `${name} == 1`} }}"}.`,
  );
}

function gatePath(job: Job, index: number): string {
  return pathIn(job, index, stagesOf(job)[index]?.retry_until ? 'retry_until' : 'config.record_selection');
}

/** Refuses a bound on candidates that is below what the stage must at least submit. */
export function checkCandidateBound(job: Job, index: number, needed: number): void {
  const { retry_until, config } = stagesOf(job)[index] as Stage;
  const bound = (retry_until ?? config.record_selection)?.max_candidate_records ?? Infinity;
  if (bound >= needed) return;
  throw new InvalidJobError({
    path: `${gatePath(job, index)}.max_candidate_records`,
    message: `is ${bound}, but the stage needs at least ${counted(needed, 'candidate')}. Raise it, or lower num_records.`,
  });
}

/** Warns of a predicate that rests only on the seed and on kept columns, and so is the same in every attempt. */
export function futileRetries({ retry_until: gate, config }: Stage, { columns }: StageOutline): Warning[] {
  if (!gate || gate.max_attempts === 1) return [];
  const read = new Set([gate.predicate_column]);
  for (const name of read) {
    const owner = columns.find(({ outputs }) => outputs.includes(name));
    for (const input of owner ? [owner.name, ...owner.inputs] : []) read.add(input);
  }
  const makers = config.columns.filter(({ name }) => read.has(name));
  const isFree = ({ column_type }: ColumnConfig): boolean => ['seed-dataset', 'expression'].includes(column_type);
  if (makers.some((column) => !isFree(column) && !isKept(column, gate))) return [];
  if (referencedNames({ ...config, columns: makers, processors: [] }).includes('retry')) return [];
  const advice = makers.some(({ column_type }) => column_type === 'sampler')
    ? 'Set sampler_retry_mode: resample to draw its samplers again.'
    : 'Make it depend on a generated column, or use record_selection to move on to other rows.';
  const message = `it is the same in every attempt, so a rejected row stays rejected. ${advice}`;
  return [{ code: 'futile_retry', column: gate.predicate_column, message, count: 1 }];
}
