/** The rows that are not in the data set: failures, and slots that no attempt got accepted. */
import type { Loss, Result, TerminalFailure, UnresolvedSlot } from '#schema';
import type { RunHandle } from '../backend.ts';
import { finder } from './finder.ts';
import { type Content, html } from './html.ts';
import { records } from './samples.ts';
import { note, table } from './widgets.ts';

const LAST_ATTEMPTS_SHOWN = 5;

function placeOf({ stage, column }: Loss | TerminalFailure): string {
  return (stage === undefined ? '' : `${stage} / `) + (column ?? '(whole batch)');
}

export async function failuresSection(handle: RunHandle, { losses, status }: Result): Promise<Content> {
  const caveat =
    status === 'stopped' &&
    note('The run stopped early, so failures do not explain every missing row: the rest are cancelled.');
  if (losses.length === 0) return [note(`No row ${status === 'running' ? 'has failed so far' : 'failed'}.`)];

  const causes = losses.map((loss) => [
    html`<b>${placeOf(loss)}</b>`,
    html`<code>${loss.failure_kind}</code>`,
    loss.count,
    loss.reason,
  ]);
  const list = await finder(handle.failures('run'), {
    noun: 'Failed rows',
    command: 'fanmill failures',
    groupOf: (failure) => `${placeOf(failure)}: ${failure.failure_kind}`,
    detailsOf: (failure) => ({ Column: placeOf(failure), Kind: failure.failure_kind, Reason: failure.reason }),
  });
  const unlisted =
    status === 'running' && note('Failed rows are listed once the round of batches in progress has ended.');
  const summary = table('Failures by cause', ['Column', 'Kind', 'Rows', 'Reason of the first'], causes);
  return [caveat, summary, list, unlisted];
}

export async function unresolvedSection(handle: RunHandle, { retry }: Result): Promise<Content> {
  if (retry === null) return null;
  const first: UnresolvedSlot[] = [];
  async function* slots(): AsyncGenerator<UnresolvedSlot> {
    for await (const slot of handle.unresolved()) {
      if (first.length < LAST_ATTEMPTS_SHOWN) first.push(slot);
      yield slot;
    }
  }
  const list = await finder(slots(), {
    noun: 'Unresolved slots',
    command: 'fanmill failures --rejected',
    groupOf: ({ stage, state }) => (stage === undefined ? state : `${stage}: ${state}`),
    detailsOf: ({ stage, state, attempts, predicate }) => ({
      ...(stage !== undefined && { Stage: stage }),
      State: state,
      Attempts: String(attempts),
      Predicate: String(predicate),
    }),
  });
  const lastAttempts = records(
    first.map((slot) => ({ title: `Row ${slot.seed_row_index}`, row: slot.last_attempt })),
    0,
  );
  const lead = note('Slots for which no attempt was accepted.');
  return list && [lead, list, html`<h3>Last attempts of the first few</h3>`, lastAttempts];
}
