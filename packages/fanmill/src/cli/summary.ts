import type { Counts, Result, RetrySummary } from '#schema';
import type { EndedRun } from '../backend.ts';
import { reuseLines } from './reuse.ts';
import { commandLine } from './shell.ts';
import type { Look, Paint, Style } from './terminal.ts';
import { dollars, duration, fromHere, grouped, indented, oneLine, rowsProduced, table } from '../text.ts';

const STATUS_STYLES: Record<Result['status'], Style> = {
  running: 'cyan',
  succeeded: 'green',
  partial: 'yellow',
  stopped: 'yellow',
  failed: 'red',
};
const STATES = ['produced', 'failed', 'rejected', 'filtered', 'cancelled'] as const;

/** A run's result for a person: the ledger, then losses by column and kind, attempts, usage and warnings. */
export async function summary({ result, handle }: EndedRun, look: Look): Promise<string[]> {
  const { paint } = look;
  const troubles = result.losses.length + result.warnings.length > 0 ? await import('./troubles.ts') : null;
  const retries = result.stages.length > 0 ? result.stages : [{ name: '', retry: result.retry }];
  return [
    headline(result, paint),
    ...(result.stages.length > 0 ? section('Stages', stageTable(result, paint), paint) : ledger(result.counts)),
    ...section('Reshaping', reshapeTable(result, paint), paint),
    ...section('Lost rows', (await troubles?.lossLines(result, handle, look)) ?? [], paint),
    ...retries.flatMap(({ name, retry }) =>
      section(name ? `Attempts of ${oneLine(name)}` : 'Attempts', attemptTable(retry, paint), paint),
    ),
    ...section('Reuse', reuseLines(result.reuse), paint),
    ...section('Usage', usageTable(result, paint), paint),
    ...section('Warnings', troubles?.warningLines(result.warnings, look.width) ?? [], paint),
  ];
}

export function section(title: string, lines: string[], paint: Paint): string[] {
  return lines.length === 0 ? [] : ['', paint('bold', title), ...indented(lines)];
}

/** A table whose first row is its header. It has no lines if it has no other row. */
export function headed(rows: (string | number)[][], paint: Paint): string[] {
  const [header = '', ...body] = table(rows);
  return body.length === 0 ? [] : [paint('dim', header), ...body];
}

/** Each count that is not 0, with its cause's words, in the order of `words`. */
export function causeCounts<Cause extends string>(why: Record<Cause, number>, words: Record<Cause, string>): string {
  const causes = (Object.keys(words) as Cause[]).filter((cause) => why[cause] > 0);
  return causes.map((cause) => `${grouped(why[cause])} ${words[cause]}`).join(', ');
}

function headline(result: Result, paint: Paint): string {
  const { status, simulated, started_at, ended_at } = result;
  const seconds = ((ended_at === null ? Date.now() : Date.parse(ended_at)) - Date.parse(started_at)) / 1000;
  const produced = rowsProduced(result, ` in ${duration(Math.max(0, seconds))}`);
  const label = paint('bold', paint(STATUS_STYLES[status], `${status}:`));
  return `${label} ${produced}${simulated ? ' (simulated)' : ''}`;
}

function ledger(counts: Counts): string[] {
  const others = STATES.filter((state) => state !== 'produced' && counts[state] > 0);
  return others.length === 0 ? [] : [`  ${others.map((state) => `${grouped(counts[state])} ${state}`).join(', ')}`];
}

function stageTable({ stages }: Result, paint: Paint): string[] {
  const columns = ['requested', ...STATES] as const;
  const rows = stages.map(({ name, status, counts }) => [oneLine(name), status, ...columns.map((key) => counts[key])]);
  return headed([['stage', 'status', ...columns], ...rows], paint);
}

function reshapeTable({ stages }: Result, paint: Paint): string[] {
  const rows = stages.flatMap(({ name, reshape = [] }) =>
    reshape.map(({ type, rows_in, rows_out, filtered }) => [oneLine(name), type, rows_in, rows_out, filtered]),
  );
  return headed([['stage', 'step', 'rows in', 'rows out', 'filtered'], ...rows], paint);
}

function attemptTable(retry: RetrySummary | null, paint: Paint): string[] {
  const columns = ['candidates', 'accepted', 'rejected', 'undecided', 'failed', 'cancelled'] as const;
  const rows = (retry?.attempts ?? []).map((attempt, index) => [index + 1, ...columns.map((key) => attempt[key])]);
  return headed([['attempt', ...columns], ...rows], paint);
}

function usageTable({ usage }: Result, paint: Paint): string[] {
  const rows = Object.entries(usage).map(([model, used]) => [
    oneLine(model),
    used.requests,
    used.failed_requests,
    used.input_tokens,
    used.output_tokens,
    used.cost_usd === null ? 'no price' : dollars(used.cost_usd),
  ]);
  return headed([['model', 'requests', 'errors', 'tokens in', 'tokens out', 'cost'], ...rows], paint);
}

/** Introduces the command that resumes a stopped run, where running it as it is would not be enough. */
export function resumeTitle(error: Result['error']): string {
  if (error?.code === 'budget_exceeded') return 'To resume, add a higher --max-total-tokens or --max-cost-usd to';
  return 'To resume';
}

/** The commands that take a closer look at a run. */
export function nextSteps({ result, handle }: EndedRun, paint: Paint): string[] {
  if (handle.location === null) return [];
  const run = fromHere(handle.location);
  const ledgers = [result, ...result.stages].map(({ counts }) => counts);
  const [lost] = result.terminal_failures ?? [];
  const stage = lost?.stage === undefined ? [] : ['--stage', lost.stage];
  const steps = [
    commandLine('report', run),
    result.counts.produced > 0 && commandLine('export', run, '--out', 'data.csv'),
    ledgers.some(({ failed }) => failed > 0) && commandLine('failures', run),
    lost !== undefined && commandLine('explain', run, '--row', String(lost.seed_row_index), ...stage),
    ledgers.some(({ rejected }) => rejected > 0) && commandLine('failures', run, '--rejected'),
    result.stages.some(({ reshape }) => reshape?.some(({ filtered }) => filtered > 0)) &&
      commandLine('failures', run, '--filtered'),
  ].filter((step) => step !== false);
  return section('Next', steps, paint);
}
