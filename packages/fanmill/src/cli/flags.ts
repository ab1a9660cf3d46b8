import { type Command, InvalidArgumentError, Option } from 'commander';
import { isRow } from '#base';
import { durationSchema, InvalidJobError, type ResumeMode, resumeModeSchema } from '#schema';
import type { Backend } from '../backend.ts';
import { isWebUrl, readDocument } from '../load/file.ts';
import { localBackend } from '../local/backend.ts';
import type { JobOptions } from '../options.ts';
import { type ReviewFlags, reviewOptions, withRerunFlag, withReviewFlags } from './review-flags.ts';

export interface PlaceFlags {
  providers?: string;
  plugin?: string[];
  remote?: string;
}

export interface BudgetFlags {
  maxTotalTokens?: number;
  maxCostUsd?: number;
}

export interface JobFlags extends PlaceFlags, BudgetFlags, ReviewFlags {
  seed?: string;
  numRecords?: number;
  idColumn?: string;
  captureTerminalFailures?: boolean;
  simulate?: boolean;
  batchApi?: boolean;
  model?: string;
  randomSeed?: number;
  bufferSize?: number;
  runConfig?: string;
  reuse?: string;
  refresh?: string[];
}

export interface RunFlags {
  retryFailed?: boolean;
  waitForProvider?: number;
  wait?: boolean;
  strict?: boolean;
  tui?: boolean;
}

export interface FolderFlags {
  out?: string;
  artifactPath?: string;
  resume?: ResumeMode;
}

export function examples(...commands: string[]): string {
  return `\nExamples:\n${commands.map((command) => `  fanmill ${command}`).join('\n')}`;
}

export function wholeNumber(minimum: number, maximum = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    const value = /^-?\d+(?:[_,]\d{3})*$/.test(text) ? Number(text.replace(/[_,]/g, '')) : NaN;
    if (value >= minimum && value <= maximum) return value;
    const bounds = maximum < Number.MAX_SAFE_INTEGER ? ` from ${minimum} to ${maximum}` : `, at least ${minimum}`;
    throw new InvalidArgumentError(`It must be a whole number${minimum < 0 ? '' : bounds}.`);
  };
}

function amount(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError('It must be a number above 0.');
}

function seconds(text: string): number {
  const { data } = durationSchema.safeParse(text);
  if (data === undefined) throw new InvalidArgumentError('It must be a duration such as 90s, 10m or 1h30m.');
  return data;
}

export function repeatable(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function withOperatorFlags(command: Command): Command {
  return command
    .option('--providers <file>', "providers, keys, prices and limits (default: Data Designer's home folder)")
    .option(
      '--plugin <file>',
      'a JavaScript or Python file of custom columns, validators, processors or callbacks',
      repeatable,
    );
}

export function withRemoteFlag(command: Command): Command {
  const option = new Option('--remote <url>', 'use a deployment, or `fanmill serve`');
  // A deployment has providers and plugins of its own.
  return command.addOption(option.conflicts(['providers', 'plugin']));
}

/** A command that takes a job, with the flags that change it. */
export function jobCommand(program: Command, name: string, rowsHelp = 'rows to request'): Command {
  const command = program
    .command(name)
    .argument('<job>', 'a job, workflow or Data Designer config: a JSON or YAML file or URL, or a JavaScript module')
    .option('--seed <file>', "the seed, in place of the job's: a file, a quoted glob or an s3:// URL")
    .option('-n, --num-records <n>', rowsHelp, wholeNumber(1))
    .option('--id-column <name>', 'the seed column that names each row in failures')
    .option('--capture-terminal-failures', 'put a record of each lost row in the result')
    .option('--model <provider/model>', 'use this model for every chat alias, such as ollama/qwen3:8b')
    .option('--simulate', 'answer model calls from the built-in provider, with no key or cost')
    .option('--batch-api', "use the providers' batch APIs: half the price, and up to a day for each wave of calls")
    .option('--random-seed <n>', 'fixes sampled values and the shuffle', wholeNumber(Number.MIN_SAFE_INTEGER))
    .option('--buffer-size <n>', 'rows in a batch', wholeNumber(1))
    .option('--reuse <run>', 'take every cell that still holds from an earlier run, and pay only for the rest')
    .option('--refresh <column>', 'with --reuse, run this column again all the same', repeatable)
    .option('-c, --run-config <file>', "run settings, laid over the job's run_config");
  return withRemoteFlag(withOperatorFlags(withBudgetFlags(withReviewFlags(command))));
}

export function withBudgetFlags(command: Command): Command {
  return command
    .option('--max-total-tokens <n>', 'stop once the run has spent this many tokens', wholeNumber(1))
    .option('--max-cost-usd <amount>', 'stop once the run has spent this much', amount);
}

export function budgetOf({ maxTotalTokens, maxCostUsd }: BudgetFlags): JobOptions['budget'] {
  return (maxTotalTokens ?? maxCostUsd) ? { max_total_tokens: maxTotalTokens, max_cost_usd: maxCostUsd } : undefined;
}

/** A command that takes a run. */
export function runCommand(program: Command, name: string): Command {
  const command = program.command(name).argument('<run>', "a run's folder, s3:// prefix or URL; with --remote, its id");
  return withRemoteFlag(command);
}

export function withFolderFlags(command: Command): Command {
  const resume = new Option('-r, --resume [mode]', 'go on with the run in the folder');
  return command
    .option('--out <dir>', 'the run folder, a path or s3:// prefix (default: artifacts/dataset)')
    .addOption(new Option('-o, --artifact-path <dir>', 'the parent of the default folder').conflicts('out'))
    .addOption(resume.choices(resumeModeSchema.options).preset('always'));
}

export function withRunFlags(command: Command): Command {
  return withRerunFlag(command)
    .option('--retry-failed', 'resume, and run the failed rows again')
    .option('--wait-for-provider <duration>', 'ride out an outage or throttling for this long, such as 10m', seconds)
    .option('--no-wait', 'leave batch jobs running at the provider, for a resume to collect')
    .option('--strict', 'exit 1 if any row failed or was rejected')
    .option('--tui', 'show progress as a bar (the default in a terminal)')
    .option('--no-tui', 'show progress as plain lines');
}

export async function jobOptions(flags: JobFlags): Promise<JobOptions> {
  const { bufferSize: buffer_size } = flags;
  const runConfig = flags.runConfig === undefined ? {} : await readDocument(flags.runConfig);
  if (!isRow(runConfig))
    throw new InvalidJobError({ path: flags.runConfig ?? '', message: 'must be a map of run settings' });
  return {
    seed: flags.seed,
    num_records: flags.numRecords,
    seed_id_column: flags.idColumn,
    capture_terminal_failures: flags.captureTerminalFailures,
    random_seed: flags.randomSeed,
    simulate: flags.simulate,
    batch_api: flags.batchApi,
    model: flags.model,
    run_config: { ...runConfig, ...(buffer_size && { buffer_size }) },
    budget: budgetOf(flags),
    reuse_from: flags.reuse,
    refresh: flags.refresh,
    ...reviewOptions(flags),
  };
}

/** The backend that the flags choose. A run's URL names its deployment too. */
export async function backendFor({ providers, plugin, remote }: PlaceFlags, run = ''): Promise<Backend> {
  const url = remote ?? (isWebUrl(run) ? run.replace(/\/runs\/[^/]*\/?$/, '') : undefined);
  if (url === undefined) return localBackend({ providers, plugins: plugin });
  if (providers !== undefined || plugin !== undefined) {
    throw new InvalidJobError({ path: run, message: 'is a remote run, which takes no --providers or --plugin' });
  }
  const { remoteBackend } = await import('../remote/index.ts');
  return remoteBackend(url, { onNotice: (message) => console.error(message) });
}
