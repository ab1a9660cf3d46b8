import type { Command } from 'commander';
import type { DiffOptions } from '../../options.ts';
import { oneLine } from '../../text.ts';
import { backendFor, examples, type PlaceFlags, withRemoteFlag } from '../flags.ts';
import type { Terminal } from '../terminal.ts';

export function addDiff(program: Command, terminal: Terminal): void {
  withRemoteFlag(program.command('diff'))
    .description('show what changed between two runs, and why')
    .argument('<run-a>', "the earlier run's folder, s3:// prefix or URL; with --remote, its id")
    .argument('<run-b>', "the later run's")
    .option('-o, --out <file>', 'write every changed cell to a .jsonl, .csv or .parquet file')
    .addHelpText('after', examples('diff runs/first runs/second', 'diff runs/first runs/second --out changes.csv'))
    .action(async (a: string, b: string, flags: PlaceFlags & DiffOptions) => {
      const diff = await (await backendFor(flags, b)).diff(a, b, { out: flags.out });
      await terminal.answer(diff, async () => (await import('../diff.ts')).diffLines(diff, terminal));
      if (flags.out !== undefined) terminal.log(`Wrote ${oneLine(flags.out)}`);
    });
}
