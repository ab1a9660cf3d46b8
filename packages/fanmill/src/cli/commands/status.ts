import type { Command } from 'commander';
import { backendFor, examples, type PlaceFlags, runCommand } from '../flags.ts';
import { commandLine } from '../shell.ts';
import { nextSteps, resumeTitle, section, summary } from '../summary.ts';
import type { Terminal } from '../terminal.ts';
import { fromHere, safe } from '../../text.ts';

export function addStatus(program: Command, terminal: Terminal): void {
  runCommand(program, 'status')
    .description("print a run's result, or its counts so far")
    .addHelpText('after', examples('status runs/first', 'status s3://my-bucket/runs/first --json'))
    .action(async (run: string, flags: PlaceFlags) => {
      const handle = await (await backendFor(flags, run)).open(run);
      const result = await handle.result();
      const { paint, width } = terminal;
      const { wrap } = await import('../wrap.ts');
      const why = result.error ? wrap(safe(`${result.error.message} (${result.error.code})`), width - 2) : [];
      const resume = result.status === 'stopped' ? [commandLine('resume', fromHere(handle.location ?? run))] : [];
      await terminal.answer({ ...result, location: handle.location }, async () => [
        ...(await summary({ result, handle }, terminal)),
        ...section(`Why it ${result.status}`, why, paint),
        ...section(resumeTitle(result.error), resume, paint),
        ...nextSteps({ result, handle }, paint),
      ]);
    });
}
