import type { TerminalFailure } from '#schema';
import type { RunFolder } from '../contract.ts';

/** The latest invocation's failures, for a result. They can be many, so equal reasons share one string. */
export async function captureFailures(folder: RunFolder): Promise<TerminalFailure[]> {
  const failures: TerminalFailure[] = [];
  const reasons = new Map<string, string>();
  for await (const failure of folder.failures('invocation')) {
    const reason = reasons.get(failure.reason) ?? failure.reason;
    reasons.set(reason, reason);
    // Built anew from its entries, since V8 stores an object that was made by spreading less compactly.
    failures.push(Object.assign(Object.fromEntries(Object.entries(failure)) as TerminalFailure, { reason }));
  }
  return failures;
}
