/** The difference between two runs for a person. */
import { counted, type PlainValue } from '#base';
import type { ChangeCause, ChangedCell, Diff, Shift, StageDiff } from '#schema';
import { dollars, grouped, indented, oneLine, padded } from '../text.ts';
import { rowName } from './origins.ts';
import { causeCounts, headed, section } from './summary.ts';
import type { Look } from './terminal.ts';
import { wrap } from './wrap.ts';

const CAUSES: Record<ChangeCause, string> = {
  definition: 'through its definition',
  inputs: 'through its inputs',
  neither: 'with the same definition and inputs',
};
const EXAMPLE_LINES = 4;

type Compared = Omit<StageDiff, 'name'>;

export function diffLines(diff: Diff, look: Look): string[] {
  const { paint } = look;
  const usage = (['a', 'b'] as const).map((side) => {
    const { requests, total_tokens, cost_usd } = diff.usage[side];
    return [side.toUpperCase(), requests, total_tokens, cost_usd === null ? 'no price' : dollars(cost_usd)];
  });
  const ofStage = (stage: StageDiff): string[] => [
    '',
    `${paint('bold', `${oneLine(stage.name)}:`)} ${rowsOf(stage)}`,
    ...indented(details(stage, look)),
  ];
  return [
    `${paint('bold', 'rows:')} ${rowsOf(diff)}`,
    ...(diff.stages.length > 1 ? diff.stages.flatMap(ofStage) : details(diff, look)).map((line) => line.trimEnd()),
    ...section('Paid', headed([['run', 'requests', 'tokens', 'cost'], ...usage], paint), paint),
  ];
}

function rowsOf({ rows }: Compared): string {
  return (['changed', 'same', 'added', 'removed'] as const).map((end) => `${grouped(rows[end])} ${end}`).join(', ');
}

function details({ columns, lost_only_in, shifts }: Compared, look: Look): string[] {
  const { paint, width } = look;
  const changed = Object.entries(columns).filter(([, column]) => column.changed > 0);
  const rows = changed.map(([name, column]) => [oneLine(name, 40), column.changed, oneLine(whyOf(column))]);
  const lost = Object.entries(lost_only_in).flatMap(([side, { count, examples: some }]) => {
    const names = `${some.map(rowName).join(', ')}${count > some.length ? ', …' : ''}`;
    return count === 0 ? [] : wrap(`${counted(count, 'row')} only in ${side.toUpperCase()}: ${names}`, width - 4);
  });
  return [
    ...section('Changed cells', headed([['column', 'cells', 'why'], ...rows], paint), paint),
    ...changed.flatMap(([name, column]) =>
      section(
        oneLine(name),
        column.examples.flatMap((cell) => sideBySide(cell, look)),
        paint,
      ),
    ),
    ...section('Lost rows', lost, paint),
    ...section(
      'Categories and scores',
      shifts.flatMap((shift) => wrap(shiftOf(shift), width - 4)),
      paint,
    ),
  ];
}

function whyOf({ why, edited, only_in }: Compared['columns'][string]): string {
  if (only_in) return `only in ${only_in.toUpperCase()}`;
  const counts = causeCounts(why, CAUSES);
  return edited.length > 0 ? `${counts} (${edited.join(', ')})` : counts;
}

function sideBySide(cell: ChangedCell, { paint, width }: Look): string[] {
  const half = Math.floor((width - 9) / 2);
  const linesOf = (value: PlainValue): string[] => wrap(oneLine(value, half * (EXAMPLE_LINES - 1)), half);
  const [left, right] = [linesOf(cell.a), linesOf(cell.b)];
  const lines = Array.from(
    { length: Math.max(left.length, right.length) },
    (_, at) => `${padded(left[at] ?? '', half)} ${paint('dim', at === 0 ? '→' : ' ')} ${right[at] ?? ''}`,
  );
  return [paint('dim', rowName(cell)), ...indented(lines)];
}

function shiftOf({ path, mean, counts }: Shift): string {
  const figure = (value: number): string => String(Number(value.toPrecision(4)));
  const moves = [
    ...(mean ? [`mean ${figure(mean.a)} → ${figure(mean.b)}`] : []),
    ...Object.entries(counts ?? {}).map(([value, { a, b }]) => `${oneLine(value)}: ${grouped(a)} → ${grouped(b)}`),
  ];
  return `${oneLine(path)}  ${moves.join('; ')}`;
}
