import * as z from 'zod';
import { boolean, cellScalar, nonNegativeInt, number, optional, positiveInt, probability } from './scalars.ts';

const decimal_places = optional(number(z.int()));
const distribution = { dist_name: z.string(), dist_params: z.record(z.string(), number()) };
const age = number(z.int().min(0).max(114));
const person = {
  locale: z.string().default('en_US'),
  sex: optional(z.enum(['Male', 'Female'])),
  city: optional(z.union([z.string(), z.array(z.string()).min(1)])),
  age_range: z
    .tuple([age, age])
    .refine(([youngest, oldest]) => youngest < oldest, 'the first age must be below the second')
    .default([18, 114]),
};

/** The parameters of each sampler type. Rules that span parameters are checked where the sampler is built. */
export const samplerShapes = {
  uuid: { prefix: optional(z.string()), short_form: boolean.default(false), uppercase: boolean.default(false) },
  category: { values: z.array(cellScalar).min(1), weights: optional(z.array(number(z.number().min(0)))) },
  subcategory: { category: z.string(), values: z.record(z.string(), z.array(cellScalar).min(1)) },
  uniform: { low: number(), high: number(), decimal_places },
  gaussian: { mean: number(), stddev: number(z.number().min(0)), decimal_places },
  bernoulli: { p: probability },
  bernoulli_mixture: { p: probability, ...distribution },
  binomial: { n: nonNegativeInt, p: probability },
  poisson: { mean: number(z.number().min(0)) },
  scipy: { ...distribution, decimal_places },
  datetime: { start: z.string(), end: z.string(), unit: z.enum(['Y', 'M', 'D', 'h', 'm', 's']).default('D') },
  timedelta: {
    dt_min: nonNegativeInt,
    dt_max: positiveInt,
    reference_column_name: z.string(),
    unit: z.enum(['D', 'h', 'm', 's']).default('D'),
  },
  person: {
    ...person,
    select_field_values: optional(z.record(z.string(), z.array(z.string()))),
    with_synthetic_personas: boolean.default(false),
  },
  person_from_faker: person,
};

export type SamplerType = keyof typeof samplerShapes;
export type SamplerParams<T extends SamplerType> = z.output<z.ZodObject<(typeof samplerShapes)[T]>>;

export const constraintSchema = z.strictObject({
  constraint_type: z.enum(['scalar_inequality', 'column_inequality']).optional(),
  target_column: z.string(),
  operator: z.enum(['lt', 'le', 'gt', 'ge']),
  rhs: z.union([z.string(), number()]),
});
export type Constraint = z.output<typeof constraintSchema>;
