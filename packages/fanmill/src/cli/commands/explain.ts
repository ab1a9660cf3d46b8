import type { Command } from 'commander';
import type { ExplainQuery } from '#schema';
import { backendFor, examples, type PlaceFlags, runCommand, wholeNumber } from '../flags.ts';
import type { Terminal } from '../terminal.ts';

interface ExplainFlags extends PlaceFlags {
  row?: number;
  stage?: string;
}

export function addExplain(program: Command, terminal: Terminal): void {
  runCommand(program, 'explain')
    .description("show what became of one record, with a lost row's prompt, replies and errors")
    .argument('[id]', "the record's value of seed_id_column")
    .option('--row <n>', "in place of an id: the row's number, as `fanmill failures` lists it", wholeNumber(0))
    .option('--stage <name>', "the workflow's stage in which --row is counted (default: the first)")
    .addHelpText('after', examples('explain runs/first 0E8', 'explain runs/first --row 12 --json'))
    .action(async (run: string, id: string | undefined, flags: ExplainFlags, command: Command) => {
      const query = queryOf(id, flags, command);
      const explanation = await (await (await backendFor(flags, run)).open(run)).explain(query);
      const { explanationLines } = await import('../explanation.ts');
      await terminal.answer(explanation, () =>
        explanationLines(explanation, { paint: terminal.paint, width: terminal.width }),
      );
    });
}

function queryOf(id: string | undefined, { row, stage }: ExplainFlags, command: Command): ExplainQuery {
  if (id === undefined && row !== undefined) return { row, stage };
  if (id === undefined || row !== undefined) return command.error("give a record's id or --row, and not both");
  return stage === undefined ? { id } : command.error('--stage goes with --row; an id is followed through every stage');
}
