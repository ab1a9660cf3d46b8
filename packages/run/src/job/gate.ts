/** A stage's gate as the job gives it, in `retry_until` or `record_selection`: its checks, and its bounds in a preview. */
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

/** Under `max_candidate_records`, a preview draws no more candidates than this for each row. */
const CANDIDATES_PER_ROW = 10;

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
  const generated = config.columns.flatMap(({ outputs }) => outputs);
  if (!kind) return problem(`there is no column "${name}".${suggest(name, generated)}`);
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

type Sized = Pick<Stage, 'config' | 'num_records' | 'retry_until'>;

/** The stage as a preview of so many rows runs it. */
export function shrunkStage({ config, retry_until }: Sized, rows: number, fullRows: number): Sized {
  const selection = config.record_selection;
  return {
    num_records: rows,
    config: { ...config, record_selection: selection && shrunkGate(selection, rows, fullRows) },
    retry_until: retry_until && shrunkGate(retry_until, rows, fullRows),
  };
}

/** Gives each row the share of the bound that it has in the full run. To run out of a bound that was cut is no error. */
function shrunkGate<T extends { max_candidate_records: number | null }>(gate: T, rows: number, fullRows: number): T {
  const bound = gate.max_candidate_records;
  if (bound === null) return gate;
  const share = Math.min(Math.ceil((bound * rows) / fullRows), rows * CANDIDATES_PER_ROW);
  const max_candidate_records = Math.max(rows, share);
  return { ...gate, max_candidate_records, ...(max_candidate_records < bound && { on_exhausted: 'return_partial' }) };
}
