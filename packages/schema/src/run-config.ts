import * as z from 'zod';
import { durationSchema } from './duration.ts';
import {
  boolean,
  nonNegativeInt,
  number,
  optional,
  positiveInt,
  positiveNumber,
  probability,
} from './config/scalars.ts';

const admissionSchema = z.strictObject({
  multiplicative_decrease_factor: number(z.number().gt(0).lt(1)).optional(),
  additive_increase_step: positiveInt.optional(),
  successes_until_increase: positiveInt.optional(),
  cooldown_seconds: positiveNumber.optional(),
  startup_ramp_seconds: number(z.number().min(0)).optional(),
});
export type AdmissionConfig = z.output<typeof admissionSchema>;

/** Data Designer switches that have no counterpart here: only their "off" value is accepted. */
function switchedOff(instead: string): z.ZodOptional<z.ZodType<boolean, boolean>> {
  return boolean.refine((on) => !on, `is not supported; ${instead}`).optional();
}

/** Data Designer's `RunConfig`. A field with no default here is chosen by the plan when absent. */
export const runConfigSchema = z.strictObject({
  buffer_size: positiveInt.optional(),
  max_concurrent_row_groups: positiveInt.optional(),
  max_in_flight_tasks: positiveInt.optional(),
  max_conversation_restarts: nonNegativeInt.default(5),
  max_conversation_correction_steps: nonNegativeInt.default(0),
  disable_early_shutdown: boolean.default(false),
  shutdown_error_rate: probability.optional(),
  shutdown_error_window: positiveInt.optional(),
  jinja_rendering_engine: z.enum(['secure', 'native']).default('secure'),
  preserve_dropped_columns: boolean.default(true),
  request_admission: optional(admissionSchema),
  /** How long an outage or throttling is waited out before the run stops. */
  wait_for_provider: durationSchema.optional(),
  /** The most worker threads that a local run may use. */
  non_inference_max_parallel_workers: positiveInt.optional(),
  display_tui: boolean.optional(),
  /** Seconds between progress lines when they go to a pipe. */
  progress_interval: positiveNumber.default(5),
  async_trace: switchedOff('lost rows are reported without tracing, by `capture_terminal_failures`'),
  write_scheduler_events: switchedOff('use progress events or `fanmill report`'),
  otel_metrics_port: z
    .null({ error: 'is not supported: Fanmill serves no metrics port; remove it or set it to null' })
    .optional(),
});
export type RunConfig = z.output<typeof runConfigSchema>;
