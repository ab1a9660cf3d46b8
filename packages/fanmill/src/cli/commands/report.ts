import { join } from 'node:path';
import type { Command } from 'commander';
import { isUrl } from '../../load/file.ts';
import { backendFor, examples, type PlaceFlags, runCommand } from '../flags.ts';
import type { Terminal } from '../terminal.ts';
import { fromHere, oneLine } from '../../text.ts';

const DEFAULT_NAME = 'report.html';

export function addReport(program: Command, terminal: Terminal): void {
  runCommand(program, 'report')
    .description("write a run's report as one HTML page that needs no network")
    .option(
      '-o, --out <file>',
      `a path, an s3:// URL, or - for stdout (default: ${DEFAULT_NAME}, in a local run's folder)`,
    )
    .addHelpText('after', examples('report runs/first', 'report s3://my-bucket/runs/first --out first.html'))
    .action(async (run: string, flags: PlaceFlags & { out?: string }, command: Command) => {
      const isStdout = flags.out === '-' || flags.out === '/dev/stdout';
      if (isStdout && terminal.json) command.error('--json needs --out FILE, since it keeps stdout for itself');
      const handle = await (await backendFor(flags, run)).open(run);
      const { report } = await import('../../report/index.ts');
      if (isStdout) {
        await terminal.write(await report(handle));
        return;
      }
      const folder = handle.location === null || isUrl(handle.location) ? '' : handle.location;
      const file = flags.out ?? fromHere(join(folder, DEFAULT_NAME));
      await report(handle, file);
      await terminal.answer({ file }, () => [`Wrote ${oneLine(file)}`]);
    });
}
