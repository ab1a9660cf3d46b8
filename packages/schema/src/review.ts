/** The fields of a workflow that pauses for review. */
import * as z from 'zod';
import { isRow, mapValues, suggest } from '#base';
import { type SeedSource, seedSourceSchema } from './config/seed.ts';
import type { Problem } from './errors.ts';
import { nonBlank } from './config/scalars.ts';

const stageNames = z.array(nonBlank).min(1);
const reviewedRows = z.union([
  nonBlank.transform((path): SeedSource => ({ seed_type: 'local', path })),
  seedSourceSchema.refine(({ seed_type }) => seed_type === 'local' || seed_type === 'df', 'must be "local" or "df"'),
]);

export const reviewSchema = z.strictObject({
  /** The run ends after the last of these stages. */
  targets: z.union([nonBlank.transform((name) => [name]), stageNames]).nullish(),
  /** By stage, the rows that the next stage takes in place of its output. */
  stage_output_overrides: z.record(z.string(), reviewedRows).nullish(),
  /** A resume sets this stage and those after it aside, and runs them again. */
  rerun_from: nonBlank.nullish(),
});
export type Review = z.output<typeof reviewSchema>;
export type ReviewInput = z.input<typeof reviewSchema>;

export const REVIEW_FIELDS = reviewSchema.keyof().options;

/** How many of the stages the run is to go through. */
export function stagesToRun(names: readonly string[], { targets }: Review): number {
  return names.findLastIndex((name) => targets?.includes(name)) + 1 || names.length;
}

export function* reviewProblems(names: readonly string[], review: Review): Generator<Problem> {
  const overridden = Object.keys(review.stage_output_overrides ?? {});
  const named = [
    ...(review.targets ?? []).map((name) => ['targets', name] as const),
    ...overridden.map((name) => ['stage_output_overrides', name] as const),
    ...(review.rerun_from ? [['rerun_from', review.rerun_from] as const] : []),
  ];
  for (const [path, name] of named.filter(([, name]) => !names.includes(name))) {
    yield { path, message: `there is no stage "${name}".${suggest(name, names)}` };
  }
  for (const name of overridden.filter((name) => names.indexOf(name) >= stagesToRun(names, review) - 1)) {
    yield { path: `stage_output_overrides.${name}`, message: 'would go to no stage, since the run has none after it' };
  }
}

/** The overrides as given, with each path of a file passed through `change`. */
export function mapOverridePaths<T extends ReviewInput['stage_output_overrides']>(
  overrides: T,
  change: (path: string) => string,
): T {
  if (!isRow(overrides)) return overrides;
  return mapValues(overrides as Record<string, unknown>, (source) => {
    if (typeof source === 'string') return change(source);
    return isRow(source) && typeof source.path === 'string' ? { ...source, path: change(source.path) } : source;
  }) as T;
}
