import { type Command, Option } from 'commander';
import { inGroups } from '#base';
import type { FilteredRow, TerminalFailure, UnresolvedSlot } from '#schema';
import type { RunHandle } from '../../backend.ts';
import { backendFor, examples, type PlaceFlags, runCommand } from '../flags.ts';
import { placeOf, whyFiltered } from '../origins.ts';
import { jsonText, type Terminal } from '../terminal.ts';
import { oneLine, table } from '../../text.ts';

const PAGE_ITEMS = 1000;

type Item = TerminalFailure | UnresolvedSlot | FilteredRow;
type Flags = PlaceFlags & { rejected?: boolean; filtered?: boolean };

export function addFailures(program: Command, terminal: Terminal): void {
  runCommand(program, 'failures')
    .description('list every lost row of a run: its id, the column that lost it, and why')
    .option('--rejected', "list the slots that retry_until left unresolved; --json adds each one's last attempt")
    .addOption(
      new Option('--filtered', 'list the rows that were removed on purpose, each with its cause').conflicts('rejected'),
    )
    .addHelpText('after', examples('failures runs/first', 'failures runs/first --rejected --json'))
    .action(async (run: string, flags: Flags) => {
      const handle = await (await backendFor(flags, run)).open(run);
      const [items, none] = listOf(handle, flags);
      let isFirst = true;
      for await (const page of inGroups(items, PAGE_ITEMS)) {
        const text = terminal.json ? jsonPage(page, isFirst) : tablePage(page, isFirst, terminal);
        if (!(await terminal.write(text))) return;
        isFirst = false;
      }
      if (terminal.json) await terminal.write(isFirst ? '[]\n' : '\n]\n');
      else if (isFirst) terminal.log(none);
    });
}

function listOf(handle: RunHandle, flags: Flags): [items: AsyncIterable<Item>, ifNone: string] {
  if (flags.filtered) return [handle.filtered(), 'No row was filtered.'];
  return flags.rejected
    ? [handle.unresolved(), 'No slot is unresolved.']
    : [handle.failures('run'), 'No row has failed.'];
}

function jsonPage(page: Item[], isFirst: boolean): string {
  return `${isFirst ? '[' : ','}\n${page.map((item) => `  ${jsonText(item)}`).join(',\n')}`;
}

function tablePage(page: Item[], isFirst: boolean, { paint }: Terminal): string {
  const rows = page.map(cellsOf);
  const [header = '', ...body] = table([Object.keys(rows[0] ?? {}), ...rows.map((row) => Object.values(row))]);
  return `${[...(isFirst ? [paint('dim', header)] : []), ...body].join('\n')}\n`;
}

function cellsOf(item: Item): Record<string, string> {
  const identity = {
    ...(item.stage !== undefined && { stage: oneLine(item.stage) }),
    ...('seed_row_index' in item && { row: String(item.seed_row_index) }),
    source_row: `${item.source_row_index ?? '-'}${placeInFile(item)}`,
    id: [item.group_key && item.seed_record_id === null ? '' : oneLine(item.seed_record_id ?? '-'), placeOf(item)]
      .filter(Boolean)
      .join(' '),
  };
  if ('cause' in item) return { ...identity, cause: item.cause, why: whyFiltered(item) };
  if ('failure_kind' in item) {
    return { ...identity, column: oneLine(item.column ?? '-'), kind: item.failure_kind, reason: oneLine(item.reason) };
  }
  return { ...identity, state: item.state, attempts: String(item.attempts), predicate: String(item.predicate) };
}

function placeInFile(item: Item): string {
  return 'file_row' in item ? ` (row ${item.file_row} of ${oneLine(item.file ?? 'the file')})` : '';
}
