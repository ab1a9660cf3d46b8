/** What a run keeps of the earlier one that it reuses. It copies all that it needs, so the earlier one can go. */
import * as z from 'zod';
import { cellCostsSchema, definitionSchema, filedSchema, matchedSchema, matchingSchema } from '#reuse';
import { reshapeCountsSchema } from '#schema';
import type { Store } from '#store';
import { readChecked } from './checked.ts';

export const reuseStateSchema = z.object({
  from: z.string(),
  refresh: z.array(z.string()),
  /** Every refresh of this run and of those that it descends from. */
  refreshed: z.array(z.object({ stage: z.string(), column: z.string() })),
  /** The key of its `Manifest`. */
  manifest: z.string(),
  /** By stage. */
  costs: z.record(z.string(), cellCostsSchema),
});
export type ReuseState = z.output<typeof reuseStateSchema>;

const earlierStageSchema = z.object({
  definitions: z.array(definitionSchema),
  /** Its past rows. */
  filed: filedSchema,
  /** No row of it, or of a run that it descends from, has a draw this high. Null if the random seed is another now. */
  draws: z.int().nullable(),
  /** The columns that it generated and no longer holds, in some rows or all. */
  unheld: z.array(z.string()),
  /** A plugin processor may have changed or removed its cells. */
  processed: z.boolean(),
  /** What each step of its reshape made. */
  reshape: z.array(reshapeCountsSchema),
  /** Under a gate, the share of its candidates that passed. */
  pass_rate: z.number().nullable(),
});
export type EarlierStage = z.output<typeof earlierStageSchema>;

const manifestSchema = z.object({
  matching: matchingSchema.nullable(),
  /** Begins the keys of the images that its cells name. */
  images: z.string(),
  /** By name, those that it had begun and that this job has too. */
  stages: z.record(z.string(), earlierStageSchema),
});
export type Manifest = z.output<typeof manifestSchema>;

export function readManifest(store: Store, { manifest }: ReuseState): Promise<Manifest> {
  return readChecked(store, manifest, manifestSchema);
}

/** A stage's past rows, by its own positions. A new row's draw is its position and the offset. */
export const matchesSchema = matchedSchema.extend({ draw_offset: z.int() });
export type Matches = z.output<typeof matchesSchema>;
