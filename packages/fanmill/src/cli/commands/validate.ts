import type { Command } from 'commander';
import { counted } from '#base';
import type { StageOutline } from '#run';
import { Client } from '../../sdk/client.ts';
import { backendFor, examples, jobCommand, type JobFlags, jobOptions } from '../flags.ts';
import { headed, section } from '../summary.ts';
import type { Terminal } from '../terminal.ts';
import { oneLine, safe, shorten } from '../../text.ts';

export function addValidate(program: Command, terminal: Terminal): void {
  jobCommand(program, 'validate')
    .description('check a job and its seed, without calling a model')
    .addHelpText('after', examples('validate job.yaml', 'validate job.yaml --seed airports.csv --id-column iata'))
    .action(async (job: string, flags: JobFlags) => {
      const client = new Client(await backendFor(flags));
      const onNotice = (message: string): void => terminal.log(safe(message));
      const { stages, warnings } = await client.validate(job, { ...(await jobOptions(flags)), onNotice });
      const { paint, width } = terminal;
      const { warningLines } = await import('../troubles.ts');
      await terminal.answer({ valid: true, stages, warnings }, () => [
        `${paint('green', 'valid:')} ${oneLine(job)}`,
        ...stages.flatMap((stage) => stageLines(stage, stages.length > 1, terminal)),
        ...section('Warnings', warningLines(warnings, width), paint),
      ]);
    });
}

function stageLines(stage: StageOutline, isNamed: boolean, { paint, width }: Terminal): string[] {
  const sizes = [
    stage.num_records !== null && counted(stage.num_records, 'row'),
    stage.seed_columns.length > 0 && counted(stage.seed_columns.length, 'seed column'),
    counted(stage.columns.length, 'generated column'),
  ];
  const title = `${isNamed ? `${oneLine(stage.name)}: ` : ''}${sizes.filter(Boolean).join(', ')}`;
  const rows = stage.columns.map(({ name, column_type, inputs, drop }) => [
    oneLine(name, 40),
    drop ? `${column_type} (dropped)` : column_type,
    oneLine(inputs.join(', ')),
  ]);
  const lines = headed([['column', 'type', 'reads'], ...rows], paint).map((line, at) =>
    at === 0 ? line : shorten(line, width - 2),
  );
  return lines.length > 0 ? section(title, lines, paint) : ['', paint('bold', title)];
}
