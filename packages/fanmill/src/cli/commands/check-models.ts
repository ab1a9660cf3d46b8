import type { Command } from 'commander';
import { Client } from '../../sdk/client.ts';
import { backendFor, examples, jobCommand, type JobFlags, jobOptions } from '../flags.ts';
import type { Terminal } from '../terminal.ts';
import { oneLine } from '../../text.ts';

export function addCheckModels(program: Command, terminal: Terminal): void {
  jobCommand(program, 'check-models')
    .description('send one small request to each model that a job uses')
    .addHelpText('after', examples('check-models job.yaml --providers providers.yaml'))
    .action(async (job: string, flags: JobFlags) => {
      const aliases = await new Client(await backendFor(flags)).checkModels(job, await jobOptions(flags));
      await terminal.answer({ model_aliases: aliases }, () =>
        aliases.length === 0
          ? ['The job has no model to check.']
          : aliases.map((alias) => `${terminal.paint('green', 'ok:')} ${oneLine(alias)}`),
      );
    });
}
