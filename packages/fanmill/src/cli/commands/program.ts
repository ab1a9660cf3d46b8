import { Command, CommanderError } from 'commander';
import { InvalidJobError } from '#schema';
import manifest from '../../../../../package.json' with { type: 'json' };
import { addCancel } from './cancel.ts';
import { addCheckModels } from './check-models.ts';
import { addCreate } from './create.ts';
import { addExplain } from './explain.ts';
import { addDiff } from './diff.ts';
import { addEstimate } from './estimate.ts';
import { addExport } from './export.ts';
import { addFailures } from './failures.ts';
import { addInit } from './init.ts';
import { addPreview } from './preview.ts';
import { addPush } from './push.ts';
import { addReport } from './report.ts';
import { addResume } from './resume.ts';
import { addSchema } from './schema.ts';
import { addScore } from './score.ts';
import { addServe } from './serve.ts';
import { addStatus } from './status.ts';
import { addValidate } from './validate.ts';
import { EXIT } from '../exit.ts';
import { examples } from '../flags.ts';
import type { Terminal } from '../terminal.ts';

/** In the order of the help. */
const COMMANDS = [
  addInit,
  addValidate,
  addCheckModels,
  addPreview,
  addEstimate,
  addCreate,
  addResume,
  addStatus,
  addFailures,
  addExplain,
  addScore,
  addDiff,
  addReport,
  addExport,
  addPush,
  addCancel,
  addServe,
  addSchema,
];

/** Data Designer's commands that have no counterpart here, each with what to do instead. */
const NOT_HERE = {
  config: 'edit the files in ~/.data-designer, or pass --providers FILE',
  download: 'put <locale>.parquet in ~/.data-designer/managed-assets/datasets, or set "personas" in --providers FILE',
  plugin: 'pass a JavaScript module as --plugin FILE',
  agent: '`fanmill schema` prints the JSON Schema of a job',
};

const EXIT_CODES = `
Exit codes:
  0  succeeded, or partial (finished with failed or rejected rows)
  1  failed, or partial under --strict
  2  bad job, seed or flags; nothing was spent or overwritten
  3  stopped; the run can be resumed`;

/** Runs one command, and returns the exit code. */
export async function runProgram(args: string[], terminal: Terminal): Promise<number> {
  let help = '';
  const collectHelp = (text: string): void => void (help += text);
  const program = buildProgram(terminal, collectHelp);
  try {
    await program.parseAsync(args, { from: 'user' });
    return terminal.exitCode;
  } catch (error) {
    if (!(error instanceof CommanderError)) return terminal.fail(error);
    if (error.exitCode === 0) {
      await terminal.answer({ text: help }, () => [help.trimEnd()]);
      return EXIT.ok;
    }
    if (help) terminal.log(help);
    const message = error.code === 'commander.help' ? 'name a command' : error.message.replace(/^error: /, '');
    return terminal.fail(new InvalidJobError({ path: '', message }));
  }
}

function buildProgram(terminal: Terminal, write: (text: string) => void): Command {
  const program = new Command('fanmill')
    .description(manifest.description)
    .version(manifest.version)
    .option('--json', 'print one JSON document on stdout, and nothing else')
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ writeOut: write, writeErr: write, outputError: () => {} })
    .exitOverride()
    .addHelpText(
      'after',
      examples(
        'init airports.csv',
        'preview job.yaml --simulate',
        'create job.yaml --out runs/first',
        'failures runs/first',
        'export runs/first --out airports.parquet',
      ) + `\n${EXIT_CODES}`,
    );
  for (const add of COMMANDS) add(program, terminal);
  for (const [name, instead] of Object.entries(NOT_HERE)) {
    const command = program.command(name, { hidden: true }).allowUnknownOption().allowExcessArguments();
    command.action(() => {
      throw new InvalidJobError({ path: name, message: `is a Data Designer command that Fanmill lacks; ${instead}` });
    });
  }
  return program;
}
