/** What a run stores of the requests that are with a provider's batch API. */
import * as z from 'zod';
import { runErrorSchema } from '#schema';
import { fingerprintSchema } from './checked.ts';
import { generationKey, padded, roundKey } from './layout.ts';

const count = z.int().min(0);
const amountSchema = z.object({ tokens: z.number(), cost: z.number() });

/** Some of one batch's lines, by their numbers. Without `to`, all from there on. */
const spanSchema = z.object({ batch: count, from: count, to: count.nullable() });
export type Span = z.output<typeof spanSchema>;

/** Lines of one group that are still to be sent. */
const backlogSchema = z.object({
  group: z.string(),
  spans: z.array(spanSchema),
  /** Set once a job of these lines has been found too large. */
  most_lines: count.nullable(),
  /** How often the provider has had no room for them, with no other job of ours in its queue. */
  refusals: count,
  /** Null while they wait for one of our jobs to end and make room. */
  not_before: z.number().nullable(),
});
export type Backlog = z.output<typeof backlogSchema>;

const resultsSchema = fingerprintSchema.extend({ key: z.string() });
export type ResultsFile = z.output<typeof resultsSchema>;

const phaseSchema = z.discriminatedUnion('is', [
  /** Written before the request that starts it. If it is not in the provider's list by `sure_at`, it never will be. */
  z.object({ is: z.literal('sending'), sender: z.string(), sure_at: z.number().nullable() }),
  z.object({ is: z.literal('running'), id: z.string(), finished: count, is_cancelled: z.boolean() }),
  /** Its results are in the store. `blames_rows` is false where it failed as a whole. */
  z.object({ is: z.literal('fetched'), id: z.string(), results: resultsSchema, blames_rows: z.boolean() }),
  /** Only its files at the provider are left. */
  z.object({ is: z.literal('spent'), id: z.string() }),
]);

const providerJobSchema = z.object({
  key: z.string(),
  /** What it goes back to the queue as, if the provider does not run it. */
  backlog: backlogSchema,
  alias: z.string(),
  route: z.string(),
  lines: count,
  has_native_schema: z.boolean(),
  reserved: amountSchema,
  sent_at: z.number(),
  file: z.string().nullable(),
  phase: phaseSchema,
});
export type ProviderJob = z.output<typeof providerJobSchema>;
export type JobIn<Is extends ProviderJob['phase']['is']> = ProviderJob & { phase: { is: Is } };

/** The lines that one map asked for, on their way. It outlives its generation, and no batch runs until it has ended. */
export const waveSchema = z.object({
  /** Of its map. */
  generation: count,
  number: count,
  began_at: z.number(),
  queue: z.array(backlogSchema),
  jobs: z.array(providerJobSchema),
  /** How many jobs have been sent, and how many of them collected. */
  sent: count,
  collected: count,
  has_answers: z.boolean(),
  /** What the budget still allows. Null without one. */
  room: amountSchema.nullable(),
  /** Since when the provider's routes have been failing. */
  failing_since: z.number().nullable(),
});
export type Wave = z.output<typeof waveSchema>;

/** A round that uses batch APIs is mapped several times in one opening. This is of the latest map. */
export const mapStateSchema = z.object({
  number: count,
  /** The waves in a row that have brought no answer. */
  idle_waves: count,
  /** Why the generation is to stop, once the jobs that are out have ended and a last map has committed their rows. */
  halt: runErrorSchema.nullable(),
});
export type MapState = z.output<typeof mapStateSchema>;

/** The state stores it as `sweep`, and only once the round has had a wave. */
export function mapOf({ sweep }: { sweep?: MapState | undefined }): MapState {
  return sweep ?? { number: 0, idle_waves: 0, halt: null };
}

/** Keys list in the order of the waves. */
export function waveKey(round: string, { generation, number }: Pick<Wave, 'generation' | 'number'>, name = ''): string {
  return roundKey(round, `waves/${padded(generation)}.${padded(number)}/${name}`);
}

/** Asks a generation to cancel its provider jobs. A halt alone leaves them running. */
export function cancelJobsKey(generation: number): string {
  return generationKey(generation, 'cancel-jobs.json');
}
