/** A run's losses and warnings for a person. */
import { counted, sum } from '#base';
import { type Loss, type Result, StoreError, type TerminalFailure, type Warning } from '#schema';
import type { RunHandle } from '../backend.ts';
import { grouped, indented, oneLine, safe } from '../text.ts';
import { placeOf, rowName } from './origins.ts';
import type { Look } from './terminal.ts';
import { wrap } from './wrap.ts';

const IDS_SHOWN = 12;
const FAILURES_READ = 5000;

export async function lossLines({ losses }: Result, handle: RunHandle, { paint, width }: Look): Promise<string[]> {
  const ids = await someIds(losses, handle);
  return losses.flatMap((loss) => {
    const shown = ids.get(groupOf(loss)) ?? [];
    const place = oneLine(
      [loss.stage, loss.column ?? (loss.failure_kind === 'batch_lost' ? '(whole batch)' : '(reshape)')]
        .filter(Boolean)
        .join(' / '),
    );
    const more = loss.count > shown.length ? ` and ${grouped(loss.count - shown.length)} more` : '';
    const details = [oneLine(loss.reason), ...(shown.length > 0 ? [shown.join(', ') + more] : [])];
    return [
      `${paint('red', place)}  ${loss.failure_kind}  ${counted(loss.count, 'row')}`,
      ...indented(details.flatMap((detail) => wrap(detail, width - 4))),
    ];
  });
}

function groupOf({ stage, column, failure_kind }: Loss | TerminalFailure): string {
  return JSON.stringify([stage, column, failure_kind]);
}

/** The first few rows of each group, from no more of the list than is quick to read. */
async function someIds(losses: Loss[], handle: RunHandle): Promise<Map<string, string[]>> {
  const ids = new Map(losses.map((loss) => [groupOf(loss), [] as string[]]));
  let wanted = sum(losses, ({ count }) => Math.min(count, IDS_SHOWN));
  if (wanted === 0) return ids;
  let read = 0;
  try {
    for await (const failure of handle.failures('run')) {
      const group = ids.get(groupOf(failure));
      if (group && group.length < IDS_SHOWN) {
        group.push(`${rowName(failure)} ${placeOf(failure)}`.trimEnd());
        wanted--;
      }
      if (wanted === 0 || ++read === FAILURES_READ) break;
    }
  } catch (error) {
    // A run that stopped because its store is out of reach still gets its summary.
    if (!(error instanceof StoreError)) throw error;
  }
  return ids;
}

export function warningLines(warnings: Warning[], width: number): string[] {
  return warnings.flatMap(({ stage, column, message, count }) => {
    const place = [stage, column].filter(Boolean).join(' / ');
    const text = safe(`${place && `${place}: `}${message}${count > 1 ? ` (${counted(count, 'time')})` : ''}`);
    return wrap(text, width - 4).map((line, index) => (index === 0 ? line : `  ${line}`));
  });
}
