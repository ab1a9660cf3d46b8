import type { Command } from 'commander';
import { Client } from '../../sdk/client.ts';
import { EXIT } from '../exit.ts';
import { backendFor, examples, jobCommand, type JobFlags, jobOptions } from '../flags.ts';
import { onInterrupt } from '../signals.ts';
import type { Terminal } from '../terminal.ts';
import { safe } from '../../text.ts';

export function addEstimate(program: Command, terminal: Terminal): void {
  jobCommand(program, 'estimate')
    .description('count the cells that a job would run, say why, and price them, without calling a model')
    .addHelpText('after', examples('estimate job.yaml', 'estimate job.yaml --reuse runs/first'))
    .action(async (job: string, flags: JobFlags) => {
      const client = new Client(await backendFor(flags));
      const onNotice = (message: string): void => terminal.log(safe(message));
      // A clean stop removes its scratch folder.
      const stop = new AbortController();
      onInterrupt(
        () => stop.abort(),
        () => void terminal.exit(EXIT.stopped),
      );
      const estimate = await client.estimate(job, { ...(await jobOptions(flags)), onNotice, signal: stop.signal });
      await terminal.answer(estimate, async () => (await import('../estimate.ts')).estimateLines(estimate, terminal));
    });
}
