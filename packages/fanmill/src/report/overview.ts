/** The top of the page: how the run ended, what to be wary of, and the ledger. */
import { counted, sum } from '#base';
import { type Counts, type Result, totalUsage, type Warning } from '#schema';
import { dollars, duration, grouped, rowsProduced } from '../text.ts';
import type { StageFacts } from './facts.ts';
import { type Content, html, type Markup } from './html.ts';
import { bar, note, percent } from './widgets.ts';

const MEANINGS: Record<Exclude<keyof Counts, 'requested'>, string> = {
  produced: 'in the data set',
  failed: 'a column failed for good',
  rejected: 'never passed the check',
  filtered: 'removed on purpose',
  cancelled: 'cut short by a stop',
};

function badge(status: StageFacts['status']): Markup {
  return html`<span class="badge is-${status}">${status.replaceAll('_', ' ')}</span>`;
}

export function header(name: string, result: Result): Markup {
  const { status, simulated } = result;
  const soFar = status === 'running' ? ' so far' : '';
  return html`<header>
<p class="run">${badge(status)}${simulated && html`<span class="badge">simulated</span>`}<span>${name}</span></p>
<h1>${rowsProduced(result, soFar)}</h1>
<dl class="facts">${factsOf(result).map(([term, value]) => html`<div><dt>${term}</dt><dd>${value}</dd></div>`)}</dl>
${callouts(result)}
</header>`;
}

function factsOf({ run_id, started_at, ended_at, usage }: Result): [string, string][] {
  const { total_tokens, cost_usd } = totalUsage(usage);
  const facts = {
    Started: `${started_at.slice(0, 16).replace('T', ' ')} UTC`,
    Took: ended_at && duration(Math.max(0, Date.parse(ended_at) - Date.parse(started_at)) / 1000),
    Tokens: total_tokens > 0 && grouped(total_tokens),
    Cost: cost_usd !== null && dollars(cost_usd),
    Run: run_id,
  };
  return Object.entries(facts).flatMap(([term, value]) => (value ? [[term, value]] : []));
}

function callout(tone: string, title: string, text: Content): Markup {
  return html`<p class="callout is-${tone}"><strong>${title}</strong> ${text}</p>`;
}

function callouts({ status, error, simulated }: Result): Content {
  const resumable = status === 'stopped' && html` <code>fanmill resume</code> goes on from here.`;
  return [
    error && callout(status, `Why it ${status}.`, html`${error.message} <code>${error.code}</code>${resumable}`),
    status === 'running' &&
      callout(status, 'Still running.', 'This page is a snapshot; write it again for newer figures.'),
    simulated && callout('simulated', 'Simulated run.', 'No model was called: replies, scores and tokens are made up.'),
  ];
}

export function warningsSection({ warnings }: Result): Content {
  const item = ({ stage, column, message, count }: Warning): Markup => {
    const place = [stage, column].filter(Boolean).join(' / ');
    return html`<li>${place && html`<code>${place}</code> `}${message}${count > 1 && ` (${counted(count, 'time')})`}</li>`;
  };
  return warnings.length > 0 ? html`<ul class="warnings">${warnings.map(item)}</ul>` : null;
}

export function ledgerSection(result: Result, stages: StageFacts[]): Content {
  const lead =
    result.stages.length > 0
      ? "Every requested row of a stage ends in exactly one state. The last stage's rows are the data set."
      : 'Every requested row ends in exactly one state.';
  return [note(lead), stages.map(ledger)];
}

function ledger({ name, status, counts }: StageFacts): Markup {
  const { requested } = counts;
  const states = Object.entries(MEANINGS).map(([state, meaning]) => ({
    state,
    meaning,
    count: counts[state as keyof Counts],
  }));
  const pending = requested - sum(states, ({ count }) => count);
  if (pending > 0) states.push({ state: 'pending', meaning: 'not finished yet', count: pending });
  const entries = states.map(
    ({ state, meaning, count }) => html`<div class="${state}${count === 0 && ' none'}"><dt>${state}</dt>
<dd><b>${grouped(count)}</b>${count > 0 && html` <span>${percent(count, requested)}</span>`}</dd><dd class="note">${meaning}</dd></div>`,
  );
  const shares = states.map(({ state, count }) => [state, count] as const);
  return html`${name !== undefined && html`<h3>${name} ${badge(status)} <span class="note">${grouped(requested)} requested</span></h3>`}
<div class="ledger">${bar(shares, requested)}<dl>${entries}</dl></div>`;
}
