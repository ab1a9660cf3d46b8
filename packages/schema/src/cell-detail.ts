import * as z from 'zod';

const thrownError = z.object({
  /** Such as `TypeError` or `KeyError`. */
  type: z.string(),
  message: z.string(),
  /** A stack or a traceback. Empty if there is none. */
  stack: z.string(),
});
export type ThrownError = z.infer<typeof thrownError>;

const refusedReply = z.object({
  text: z.string(),
  reasoning: z.string().optional(),
  /** Why the column could not use it. */
  refused: z.string(),
});
export type RefusedReply = z.infer<typeof refusedReply>;

/** What a person needs to mend a lost cell. It may quote rows, replies and secrets, so only `explain` shows it. */
export const cellDetail = z.object({
  system_prompt: z.string().optional(),
  prompt: z.string().optional(),
  /** What an expression came to, where that does not fit its type. */
  rendered: z.string().optional(),
  /** Oldest first. */
  replies: z.array(refusedReply).optional(),
  /** What a provider, a tool server or a remote validator said of its own error. */
  provider_message: z.string().optional(),
  /** What a plugin, a validator or a tool threw. */
  error: thrownError.optional(),
});
export type CellDetail = z.infer<typeof cellDetail>;

export function thrownErrorOf(thrown: unknown): ThrownError {
  if (!(thrown instanceof Error)) return { type: typeof thrown, message: String(thrown), stack: '' };
  return { type: thrown.name, message: thrown.message, stack: thrown.stack ?? '' };
}
