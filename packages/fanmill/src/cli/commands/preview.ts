import { type Command, Option } from 'commander';
import { counted } from '#base';
import { explainLosses } from '#run';
import { openStore } from '#store';
import type { RunHandle } from '../../backend.ts';
import { Client } from '../../sdk/client.ts';
import { exportToFile } from '../../exporting/export.ts';
import { DEFAULT_ARTIFACT_PATH, inside, timeStamp } from '../../local/backend.ts';
import type { Projection } from '../../projection.ts';
import {
  backendFor,
  examples,
  type FolderFlags,
  jobCommand,
  type JobFlags,
  jobOptions,
  type RunFlags,
  wholeNumber,
  withFolderFlags,
  withRunFlags,
} from '../flags.ts';
import { section } from '../summary.ts';
import type { Terminal } from '../terminal.ts';
import { dollars, duration, fromHere, oneLine } from '../../text.ts';
import { Watch } from '../watch.ts';

interface PreviewFlags extends JobFlags, FolderFlags, RunFlags {
  saveResults?: boolean;
  theme: 'dark' | 'light';
  displayWidth?: number;
}

/** `preview` takes the flags of `create`, so that one word turns a command into the other. */
const ONLY_FOR_CREATE = { out: '--out', resume: '--resume', retryFailed: '--retry-failed' } as const;

export function addPreview(program: Command, terminal: Terminal): void {
  const theme = new Option('--theme <theme>', "the terminal's background").choices(['dark', 'light']).default('dark');
  const command = withRunFlags(withFolderFlags(jobCommand(program, 'preview', 'rows to preview (default: 10)')))
    .description('run a few rows in memory, print them, and project the full run')
    .option('--save-results', 'keep the preview in <artifact path>/preview_results_<time>')
    .option('--display-width <n>', "the width of the records (default: the terminal's)", wholeNumber(40))
    .option('--non-interactive', 'print every record without waiting for a key (always so)')
    .addOption(theme)
    .addHelpText('after', examples('preview job.yaml --simulate', 'preview job.yaml -n 3 --json'))
    .action((job: string, flags: PreviewFlags) => preview(job, flags, terminal));
  for (const option of command.options) option.hideHelp(option.attributeName() in ONLY_FOR_CREATE);
}

async function preview(job: string, flags: PreviewFlags, terminal: Terminal): Promise<void> {
  for (const [name, flag] of Object.entries(ONLY_FOR_CREATE)) {
    if (name in flags) terminal.log(`A preview has no run folder, so ${flag} has no effect.`);
  }
  const watch = new Watch(terminal, flags);
  const client = new Client(await backendFor(flags), watch.onLoad);
  const previewed = await watch.until(client.preview(job, { ...(await jobOptions(flags)), ...watch.controls }));
  const { records, projection, result, handle } = previewed;
  const { paint } = terminal;
  const explanations = await explainLosses(handle);
  if (!terminal.json) {
    const { failedRowLines } = await import('../explanation.ts');
    const { recordLines } = await import('../records.ts');
    const look = { paint, width: flags.displayWidth ?? terminal.width };
    const lost = failedRowLines(explanations, look).slice(1);
    await terminal.print([
      ...recordLines(records, { ...look, accent: flags.theme === 'dark' ? 'cyan' : 'blue' }),
      ...lost,
      ...(lost.length > 0 ? [''] : []),
    ]);
  }
  await watch.report(previewed, { records, projection, explanations });
  if (result.reuse) {
    const advice = 'A few rows do not tell how many of the rest are reused. `fanmill estimate` counts them.';
    await terminal.print(section('The full run', [advice], paint));
  } else if (projection && projection.requests > 0) {
    await terminal.print(section('The full run', projectionLines(projection, result.simulated), paint));
  }
  if (flags.saveResults && records.length > 0) {
    const folder = inside(flags.artifactPath ?? DEFAULT_ARTIFACT_PATH, `preview_results_${timeStamp()}`);
    await save(handle, folder);
    terminal.log(`Saved in ${oneLine(fromHere(folder))}`);
  }
}

function projectionLines(
  { rows, requests, total_tokens, cost_usd, seconds }: Projection,
  simulated: boolean,
): string[] {
  const figures = [
    counted(requests, 'request'),
    counted(total_tokens, 'token'),
    cost_usd !== null && dollars(cost_usd),
    seconds !== null && duration(seconds),
  ];
  return [
    `${counted(rows, 'row')} would take about ${figures.filter(Boolean).join(', ')}.`,
    ...(cost_usd === null ? ['Give the models prices in the providers file to see the cost.'] : []),
    ...(simulated ? ['Simulated replies differ in length and speed: preview with the real models to budget.'] : []),
  ];
}

/** Leaves a whole run folder, which the other commands read, with the records as one file beside it. */
async function save(handle: RunHandle, folder: string): Promise<void> {
  const { store } = handle;
  if (store) {
    const target = openStore(folder);
    for await (const { key } of store.list('')) await target.putStream(key, store.stream(key));
  }
  await exportToFile(handle, inside(folder, 'dataset.parquet'), {});
}
