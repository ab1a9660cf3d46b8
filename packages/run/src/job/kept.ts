/** The columns that a slot keeps through its attempts under `retry_until`. */
import { namesOf, suggest } from '#base';
import { type Column, type CompiledConfig, referencedNames } from '#columns';
import { inputsOf } from '#scheduler';
import { type ColumnConfig, type Job, type Problem, type RetryUntil, type Stage, stagesOf } from '#schema';
import { pathIn } from './paths.ts';

export function isKept({ name, column_type }: ColumnConfig, settings: RetryUntil): boolean {
  const isPreserved = column_type === 'sampler' && settings.sampler_retry_mode === 'preserve';
  return isPreserved || (settings.keep_columns?.includes(name) ?? false);
}

/** A kept cell must not go stale, so it may read only what is the same in every attempt. */
export function checkKept(job: Job, index: number, { columns }: CompiledConfig): Problem[] {
  const { retry_until: settings, config } = stagesOf(job)[index] as Stage;
  if (!settings?.keep_columns) return [];
  const changingInput = (column: Column): string | undefined => {
    const named = referencedNames({ ...config, columns: [column.config], processors: [] });
    if (named.includes('retry') && !inputsOf(column).includes('retry')) return 'retry';
    return inputsOf(column).find((name) => {
      const maker = columns.find(({ outputs }) => outputs.includes(name));
      if (!maker || isKept(maker.config, settings)) return false;
      return maker.config.column_type !== 'expression' || changingInput(maker) !== undefined;
    });
  };
  const faultOf = (name: string): string | null => {
    const column = columns.find((one) => one.name === name);
    if (!column) return `there is no generated column "${name}".${suggest(name, namesOf(columns))}`;
    const input = changingInput(column);
    return input
      ? `"${name}" reads "${input}", which can change from one attempt to the next. Keep only what reads the seed and other kept columns.`
      : null;
  };
  return settings.keep_columns.flatMap((name, at) => {
    const message = faultOf(name);
    return message ? [{ path: pathIn(job, index, `retry_until.keep_columns[${at}]`), message }] : [];
  });
}
