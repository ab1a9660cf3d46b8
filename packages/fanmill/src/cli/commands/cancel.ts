import type { Command } from 'commander';
import { backendFor, examples, type PlaceFlags, runCommand, withOperatorFlags } from '../flags.ts';
import { commandLine } from '../shell.ts';
import type { Terminal } from '../terminal.ts';
import { fromHere } from '../../text.ts';

export function addCancel(program: Command, terminal: Terminal): void {
  withOperatorFlags(runCommand(program, 'cancel'))
    .description('ask a run to stop; it saves the calls in flight, cancels its batch jobs, and can be resumed')
    .addHelpText('after', examples('cancel runs/first'))
    .action(async (run: string, flags: PlaceFlags) => {
      const handle = await (await backendFor(flags, run)).open(run);
      const cancelled = await handle.cancel();
      const { run_id, status } = await handle.result();
      await terminal.answer({ run_id, cancelled, status }, () =>
        cancelled
          ? [
              `The run ${status === 'running' ? 'is stopping' : 'has stopped'}. To resume it:`,
              `  ${commandLine('resume', fromHere(handle.location ?? run))}`,
            ]
          : [`The run had already ended: ${status}.`],
      );
    });
}
