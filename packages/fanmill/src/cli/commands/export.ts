import { type Command, Option } from 'commander';
import { Changes } from '#tables';
import type { RunHandle } from '../../backend.ts';
import { exportChunks, exportToFile } from '../../exporting/export.ts';
import { EXPORT_FORMATS, type Exported, type ExportOptions, formatOf } from '../../exporting/options.ts';
import { backendFor, examples, type PlaceFlags, runCommand } from '../flags.ts';
import type { Terminal } from '../terminal.ts';
import { oneLine, safe } from '../../text.ts';

interface ExportFlags extends PlaceFlags, ExportOptions {
  out?: string;
  splitBy?: string;
}

export function addExport(program: Command, terminal: Terminal): void {
  const format = new Option('-f, --format <format>', "default: by the file's ending; jsonl on stdout");
  runCommand(program, 'export')
    .description("write a run's data set as one file")
    .addOption(format.choices(EXPORT_FORMATS))
    .option('-o, --out <file>', 'a path or s3:// URL (default: stdout)')
    .option('--stage <name>', "one stage's output, in place of the last")
    .option('--processor <name>', "a schema_transform's table, such as a chat data set")
    .option('--columns <a,b>', 'those columns alone, in that order', (names, earlier?: string[]) => [
      ...(earlier ?? []),
      ...namesIn(names),
    ])
    .option('--flatten', "a column for each field of a struct (xlsx's default)")
    .option('--no-flatten', 'structs as JSON, in xlsx too')
    .option('--account', 'every input record in order, with _status, _stage, _column and _reason')
    .option('--raw', "no ' before CSV text that a spreadsheet would run")
    .option('--split-by <column>', 'a file for each label: data.train.jsonl for --out data.jsonl')
    .addHelpText(
      'after',
      examples(
        'export runs/first --out airports.parquet',
        'export runs/first --account --out checked.xlsx',
        'export runs/first --format jsonl | head',
      ),
    )
    .action(async (run: string, flags: ExportFlags, command: Command) => {
      const file = flags.out === '-' || flags.out === '/dev/stdout' ? undefined : flags.out;
      if (file === undefined && terminal.json)
        command.error('--json needs --out FILE, since it keeps stdout for itself');
      if (file === undefined && (flags.format === 'parquet' || flags.format === 'xlsx') && process.stdout.isTTY) {
        command.error(
          `${flags.format === 'xlsx' ? 'A workbook' : 'Parquet'} is binary; give --out FILE, or redirect the output`,
        );
      }
      if (file === undefined && flags.splitBy !== undefined)
        command.error('--split-by needs --out FILE, to name its files by');
      const handle = await (await backendFor(flags, run)).open(run);
      const { status } = await handle.result();
      if (status !== 'succeeded' && status !== 'partial') {
        terminal.log(`The run's status is ${status}: this is what it has produced so far.`);
      }
      const { format, stage, processor, columns, flatten, account, raw, splitBy } = flags;
      const options = { format, stage, processor, columns, flatten, account, raw, split_by: splitBy };
      const { files, warnings } = await (file === undefined
        ? toStdout(handle, options, terminal)
        : exportToFile(handle, file, options));
      for (const { message } of warnings) terminal.log(oneLine(message));
      if (file === undefined) return;
      const more = { ...(flags.splitBy !== undefined && { files }), ...(warnings.length > 0 && { warnings }) };
      await terminal.answer({ file, format: formatOf(file, flags), status, ...more }, () =>
        files.map((name) => `Wrote ${oneLine(name)}`),
      );
    });
}

/** Names divided by commas. One that holds a comma goes in double quotes. */
function namesIn(list: string): string[] {
  return Array.from(list.matchAll(/\s*"([^"]*)"|[^,]+/g), ([plain, quoted]) => quoted ?? plain.trim());
}

async function toStdout(handle: RunHandle, options: ExportOptions, terminal: Terminal): Promise<Exported> {
  const changes = new Changes();
  for await (const chunk of await exportChunks(handle, options.format ?? 'jsonl', options, changes)) {
    const shown = process.stdout.isTTY ? safe(Buffer.from(chunk).toString().replaceAll('\r\n', '\n')) : chunk;
    if (!(await terminal.write(shown))) break;
  }
  return { files: [], warnings: changes.warnings };
}
