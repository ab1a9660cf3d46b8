import * as z from 'zod';
import { type SeedSource, seedSourceSchema } from './config/seed.ts';
import { nonBlank, nonNegativeInt, number, optional, positiveInt, positiveNumber } from './config/scalars.ts';

/** One item stands for a list of one. */
function oneOrMore<T extends z.ZodType>(list: z.ZodArray<T>): z.ZodType<z.output<T>[], z.input<T> | z.input<T>[]> {
  return z.union([list, list.element]).transform((given) => [given].flat()) as never;
}

const names = oneOrMore(z.array(nonBlank));
const someNames = oneOrMore(z.array(nonBlank).min(1));

const explodeSchema = z.strictObject({ type: z.literal('explode'), column: nonBlank, as: nonBlank });

const chunkSchema = z
  .strictObject({
    type: z.literal('chunk'),
    column: nonBlank,
    as: nonBlank,
    max_chars: optional(positiveInt),
    max_tokens: optional(positiveInt),
    overlap: nonNegativeInt.default(0),
  })
  .refine((step) => (step.max_chars === null) !== (step.max_tokens === null), 'needs one of max_chars and max_tokens')
  .refine((step) => step.overlap < (step.max_chars ?? step.max_tokens ?? Infinity), {
    path: ['overlap'],
    error: 'must be smaller than a passage',
  });

const groupSchema = z.strictObject({
  type: z.literal('group'),
  by: names,
  columns: someNames,
  as: nonBlank,
  max_rows: optional(positiveInt),
  on_incomplete: z.enum(['fail', 'keep']).default('fail'),
});

const dedupSchema = z
  .strictObject({
    type: z.literal('dedup'),
    columns: someNames,
    method: z.enum(['exact', 'near', 'embedding']).default('exact'),
    threshold: optional(number(z.number().gt(0).max(1))),
    against: optional(seedSourceSchema),
  })
  .refine((step) => step.method !== 'exact' || step.threshold === null, {
    path: ['threshold'],
    error: 'has no meaning for exact copies; remove it, or set method to near or embedding',
  });

const filterSchema = z.strictObject({ type: z.literal('filter'), when: nonBlank });

const splitSchema = z.strictObject({
  type: z.literal('split'),
  as: nonBlank,
  fractions: z
    .record(nonBlank, positiveNumber)
    .refine(
      (fractions) => Math.abs(Object.values(fractions).reduce((sum, share) => sum + share, 0) - 1) < 0.0011,
      'must add up to 1, as in {train: 0.8, test: 0.2}',
    ),
  stratify_by: optional(names),
  group_by: optional(names),
});

const reshapeStepSchema = z.discriminatedUnion('type', [
  explodeSchema,
  chunkSchema,
  groupSchema,
  dedupSchema,
  filterSchema,
  splitSchema,
]);
export type ReshapeStep = z.output<typeof reshapeStepSchema>;
export type ReshapeStepOf<Type extends ReshapeStep['type']> = Extract<ReshapeStep, { type: Type }>;

export const reshapeSchema = oneOrMore(z.array(reshapeStepSchema).min(1));

type Reshaping = { reshape?: ReshapeStep[] | null | undefined };

/** The columns that say where in its record a row lies. They shift when the record is edited. */
export function placeColumns(stages: readonly Reshaping[]): string[] {
  return stages
    .flatMap(({ reshape }) => reshape ?? [])
    .flatMap((step) => {
      if (step.type === 'chunk') return [`${step.as}_index`, `${step.as}_start`, `${step.as}_end`];
      return step.type === 'explode' ? [`${step.as}_index`] : [];
    });
}

/** The columns that a step names outside a template. */
export function namesIn(step: ReshapeStep): string[] {
  if (step.type === 'split') return [...(step.stratify_by ?? []), ...(step.group_by ?? [])];
  if (step.type === 'group') return [...step.by, ...step.columns];
  return 'column' in step ? [step.column] : 'columns' in step ? step.columns : [];
}

/** The stage with the source of each `against` replaced. */
export function mapAgainst<T extends Reshaping>(stage: T, map: (source: SeedSource, step: number) => SeedSource): T {
  const reshape = stage.reshape?.map((step, at) =>
    step.type === 'dedup' && step.against ? { ...step, against: map(step.against, at) } : step,
  );
  return reshape ? { ...stage, reshape } : stage;
}

/** The source of each `against`, by the place of its step. */
export function againstOf({ reshape }: Reshaping): [step: number, source: SeedSource][] {
  return (reshape ?? []).flatMap((step, at) => (step.type === 'dedup' && step.against ? [[at, step.against]] : []));
}
