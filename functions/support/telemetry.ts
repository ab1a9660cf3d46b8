import { Logger } from '@aws-lambda-powertools/logger';
import { Metrics } from '@aws-lambda-powertools/metrics';
import { sum } from '#base';
import type { RunEvent } from '#run';
import { Halt, type Result, StoreError, totalUsage } from '#schema';

/** Fields hold ids and counts, never a cell or a key. */
export const logger = new Logger({ serviceName: 'fanmill', logLevel: 'INFO' });

/**
 * An error that may be logged and put in an execution's history: its name and stack frames, and its message only
 * if we worded it. Any other message could quote a row.
 */
export function redacted(error: unknown): Error {
  const isOurs = error instanceof StoreError || error instanceof Halt;
  const safe = new Error(isOurs ? error.message : 'The message is withheld, since it could quote a row.');
  if (!(error instanceof Error)) return safe;
  safe.name = /^[\w.]{1,64}$/.test(error.name) ? error.name : 'Error';
  const lines = (error.stack ?? '').split('\n').slice(error.message.split('\n').length);
  safe.stack = [`${safe.name}: ${safe.message}`, ...lines.filter((line) => /^ {4}at .*:\d+\)?$/.test(line))].join('\n');
  return safe;
}

export function logError(error: unknown): void {
  const { name, message, stack } = redacted(error);
  logger.error(message, { error: name, stack });
}

/** Logs a step's events. Those of a batch are metrics too. */
export function logEvent(event: RunEvent): void {
  if (event.type === 'notice') logger.info(event.message);
  if (event.type !== 'batch') return;
  const place = { round: event.round, batch: event.batch };
  const usage = totalUsage(event.usage);
  const failures = Object.entries(event.failures);
  logCounts(event.committed ? 'batch committed' : 'batch will continue', place, {
    RowsFinished: event.rows_finished,
    RowsFailed: sum(failures, ([, count]) => count),
    Requests: usage.requests,
    FailedRequests: usage.failed_requests,
    ThrottledRequests: usage.throttled_requests,
    InputTokens: usage.input_tokens,
    OutputTokens: usage.output_tokens,
  });
  for (const [kind, count] of failures) logCounts('rows failed', place, { Failures: count }, { FailureKind: kind });
}

/** An execution succeeds whatever became of the rows, so how a run went is a metric of its own. */
export function logResult({ status, counts, error, losses }: Result): void {
  if (status === 'running') return;
  const lost = sum(losses, (loss) => (loss.failure_kind === 'batch_lost' ? loss.count : 0));
  logCounts('run ended', { counts, error: error?.code }, { Runs: 1 }, { Status: status });
  if (lost > 0) logCounts('batches lost', {}, { RowsLost: lost });
}

/** A log line that CloudWatch also reads as metrics. Each set of dimensions is billed, so run and batch are only fields. */
function logCounts(message: string, fields: object, counts: Record<string, number>, dimensions = {}): void {
  const metrics = new Metrics({ namespace: 'Fanmill' });
  // Powertools would add the dimension `service`, which the alarms don't name.
  metrics.clearDefaultDimensions();
  metrics.setDefaultDimensions({ Stage: process.env.FANMILL_STAGE ?? 'unknown', ...dimensions });
  for (const [name, count] of Object.entries(counts)) metrics.addMetric(name, 'Count', count);
  logger.info(message, { ...fields, ...metrics.serializeMetrics() });
}
