import { type Command, Option } from 'commander';
import type { ExportFormat } from '#tables';
import type { EndedRun } from '../../backend.ts';
import { Client } from '../../sdk/client.ts';
import { exportToFile } from '../../exporting/export.ts';
import { EXPORT_FORMATS } from '../../exporting/options.ts';
import { DEFAULT_ARTIFACT_PATH, DEFAULT_DATASET_NAME, inside } from '../../local/backend.ts';
import {
  backendFor,
  examples,
  type FolderFlags,
  jobCommand,
  type JobFlags,
  jobOptions,
  type RunFlags,
  withFolderFlags,
  withRunFlags,
} from '../flags.ts';
import { offerReuse } from '../reuse.ts';
import { commandLine, givenFlags } from '../shell.ts';
import type { Terminal } from '../terminal.ts';
import { fromHere, oneLine } from '../../text.ts';
import { Watch } from '../watch.ts';

interface CreateFlags extends JobFlags, FolderFlags, RunFlags {
  datasetName?: string;
  outputFormat?: ExportFormat;
}

export function addCreate(program: Command, terminal: Terminal): void {
  const outputFormat = new Option(
    '-f, --output-format <format>',
    'also export <dataset name>.<format> into the folder',
  );
  withRunFlags(withFolderFlags(jobCommand(program, 'create')))
    .description('run a job, and write its data set and result')
    .option('-d, --dataset-name <name>', 'the name of the data set, and of the default folder')
    .addOption(outputFormat.choices(EXPORT_FORMATS))
    .addHelpText(
      'after',
      examples(
        'create job.yaml --simulate',
        'create job.yaml --seed airports.csv --id-column iata --out runs/first',
        'create job.yaml --out runs/first --resume',
        'create job.yaml --out runs/first --retry-failed',
        'create job.yaml --reuse runs/first --out runs/second',
        'create job.yaml --remote https://abc123.execute-api.us-east-1.amazonaws.com --out runs/first',
      ),
    )
    .action((job: string, flags: CreateFlags, command: Command) => create(job, flags, command, terminal));
}

async function create(job: string, flags: CreateFlags, command: Command, terminal: Terminal): Promise<void> {
  if (flags.outputFormat && flags.remote !== undefined && flags.out === undefined) {
    command.error('--output-format with --remote needs --out, the folder to download into');
  }
  const watch = new Watch(terminal, flags);
  const client = new Client(await backendFor(flags), watch.onLoad);
  const resumeCommand = (location: string): string => {
    if (flags.remote === undefined) {
      const kept = givenFlags(command, ['out', 'artifactPath', 'resume', 'rerunFrom', 'wait']);
      return commandLine('create', job, ...kept, '--out', location, '--resume');
    }
    // The folder that a remote run is downloaded into remembers which run that is.
    if (flags.out === undefined) return commandLine('resume', location);
    return commandLine('create', job, ...givenFlags(command, ['resume', 'rerunFrom', 'wait']), '--resume');
  };
  const options = {
    ...(await jobOptions(flags)),
    ...watch.resumable(resumeCommand),
    resume: flags.resume,
    out: flags.out,
    artifact_path: flags.artifactPath,
    dataset_name: flags.datasetName,
  };
  const folder =
    flags.out ?? inside(flags.artifactPath ?? DEFAULT_ARTIFACT_PATH, flags.datasetName ?? DEFAULT_DATASET_NAME);
  const ended = await watch.until(client.create(job, options)).catch((error: unknown) => {
    throw offerReuse(error, job, folder, command);
  });
  await watch.report(ended);
  await exportBeside(ended, flags, terminal);
}

async function exportBeside({ result, handle }: EndedRun, flags: CreateFlags, terminal: Terminal): Promise<void> {
  const { outputFormat: format, datasetName = DEFAULT_DATASET_NAME } = flags;
  const folder = flags.remote === undefined ? handle.location : flags.out;
  if (!format || !folder || (result.status !== 'succeeded' && result.status !== 'partial')) return;
  const file = inside(folder, `${datasetName}.${format}`);
  const { warnings } = await exportToFile(handle, file, { format });
  for (const { message } of warnings) terminal.log(oneLine(message));
  terminal.log(`Wrote ${oneLine(fromHere(file))}`);
}
