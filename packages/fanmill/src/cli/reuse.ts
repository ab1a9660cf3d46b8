/** What the terminal says of reuse. */
import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { counted } from '#base';
import { ResumeMismatchError } from '#run';
import type { ReuseSummary } from '#schema';
import { commandLine, givenFlags } from './shell.ts';
import { dollars, fromHere, oneLine, table } from '../text.ts';

export function reuseLines(reuse: ReuseSummary | undefined): string[] {
  if (!reuse) return [];
  const { from, columns, saved } = reuse;
  const rows = Object.entries(columns).map(([name, { reused, computed }]) => [oneLine(name, 40), reused, computed]);
  const price = saved.cost_usd ? `, ${dollars(saved.cost_usd)}` : '';
  const savings = saved.requests > 0 ? `, which saved about ${counted(saved.requests, 'request')}${price}` : '';
  return [`From ${oneLine(fromHere(from))}${savings}`, ...table([['column', 'reused', 'computed'], ...rows])];
}

/** Adds, to the refusal of a changed job, the command that runs it and pays only for what changed. */
export function offerReuse(error: unknown, job: string, folder: string, command: Command): unknown {
  if (!(error instanceof ResumeMismatchError) || error.problems.some(({ path }) => path === 'simulate')) return error;
  const earlier = fromHere(folder).replace(/\/+$/, '');
  let sibling = 2;
  while (existsSync(`${earlier}-${sibling}`)) sibling++;
  const kept = givenFlags(command, ['out', 'artifactPath', 'resume', 'retryFailed', 'reuse']);
  const line = commandLine('create', job, ...kept, '--reuse', earlier, '--out', `${earlier}-${sibling}`);
  error.message += `\nTo run it as a new run, and pay only for what changed:\n  ${line}`;
  return error;
}
