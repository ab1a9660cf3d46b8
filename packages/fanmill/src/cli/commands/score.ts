import { type Command, InvalidArgumentError } from 'commander';
import type { RunHandle } from '../../backend.ts';
import type { ScoreOptions } from '../../score/options.ts';
import { backendFor, examples, type PlaceFlags, runCommand } from '../flags.ts';
import type { Terminal } from '../terminal.ts';

type Pair = [name: string, value: string];

interface ScoreFlags extends PlaceFlags {
  against: string;
  column: Pair[];
  idColumn?: string;
  stage?: string;
  readOption?: Pair[];
}

export function addScore(program: Command, terminal: Terminal): void {
  runCommand(program, 'score')
    .description('measure a run against your own labels, or compare two runs by them')
    .argument('[run-b]', 'a second run, to learn whether the two differ by more than chance')
    .requiredOption('--against <file>', "the labels, in any format of a seed, with the run's id column")
    .requiredOption(
      '--column <predicted=true>',
      "a column of the run, or a path into one, and the file's; may be repeated",
      pairs,
    )
    .option('--id-column <name>', "the file's column of ids (default: the run's seed_id_column)")
    .option('--stage <name>', "the workflow's stage to score (default: the last)")
    .option('--read-option <name=value>', "one of a seed's read_options, such as sheet=Labels; may be repeated", pairs)
    .addHelpText(
      'after',
      examples(
        'score runs/first --against checked.xlsx --column topic=true_topic',
        'score runs/first runs/second --against checked.csv --column review.useful.score=useful',
      ),
    )
    .action(async (run: string, other: string | undefined, flags: ScoreFlags) => {
      const open = async (location: string): Promise<RunHandle> => (await backendFor(flags, location)).open(location);
      const [{ compare, score }, { comparisonLines, scoreLines }] = await Promise.all([
        import('../../score/index.ts'),
        import('../score.ts'),
      ]);
      const look = { paint: terminal.paint, width: terminal.width };
      if (other === undefined) {
        const scored = await score(await open(run), optionsOf(flags));
        await terminal.answer(scored, () => scoreLines(scored, look));
        if (!scored.saved)
          terminal.log("The run is still going or can't be written to, so its report won't show this score.");
      } else {
        const compared = await compare(await open(run), await open(other), optionsOf(flags));
        await terminal.answer(compared, () => comparisonLines(compared, [run, other], look));
      }
    });
}

/** A name alone stands for itself. */
function pairs(text: string, earlier: Pair[] = []): Pair[] {
  const [name = '', value = name] = text.split(/=(.*)/s);
  if (name === '' || value === '') throw new InvalidArgumentError('It needs a name on each side of the "=".');
  if (earlier.some(([known]) => known === name)) throw new InvalidArgumentError(`"${name}" is given twice.`);
  return [...earlier, [name, value]];
}

function optionsOf({ against, column, idColumn, stage, readOption = [] }: ScoreFlags): ScoreOptions {
  const read = readOption.map(([name, value]) => [name, name.endsWith('_columns') ? value.split(',') : value]);
  return {
    against,
    columns: Object.fromEntries(column),
    id_column: idColumn,
    stage,
    read_options: Object.fromEntries(read),
  };
}
