import type { Command } from 'commander';
import { Client } from '../../sdk/client.ts';
import {
  backendFor,
  budgetOf,
  examples,
  type JobFlags,
  runCommand,
  type RunFlags,
  wholeNumber,
  withBudgetFlags,
  withOperatorFlags,
  withRunFlags,
} from '../flags.ts';
import { reviewOptions, withReviewFlags } from '../review-flags.ts';
import { commandLine, givenFlags } from '../shell.ts';
import type { Terminal } from '../terminal.ts';
import { Watch } from '../watch.ts';

export function addResume(program: Command, terminal: Terminal): void {
  withRunFlags(withBudgetFlags(withOperatorFlags(withReviewFlags(runCommand(program, 'resume')))))
    .description('go on with a run, by the job and seed that it stored')
    .option('-n, --num-records <n>', 'extend the run to this many rows', wholeNumber(1))
    .addHelpText(
      'after',
      examples(
        'resume runs/first',
        'resume runs/first --max-cost-usd 50',
        'resume runs/first --retry-failed --providers providers.yaml',
      ),
    )
    .action(async (run: string, flags: JobFlags & RunFlags, command: Command) => {
      const watch = new Watch(terminal, flags);
      const client = new Client(await backendFor(flags, run));
      const options = {
        ...watch.resumable(() => commandLine('resume', run, ...givenFlags(command, ['rerunFrom', 'wait']))),
        num_records: flags.numRecords,
        budget: budgetOf(flags),
        ...reviewOptions(flags),
      };
      await watch.report(await watch.until(client.resume(run, options)));
    });
}
