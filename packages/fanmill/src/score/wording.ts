/** What the terminal and the report both say of a score. None of it is escaped. */
import { counted, getOwn } from '#base';
import type { ColumnScore, LostRow, Score } from '#schema';

const NAMES_SHOWN = 10;
const WIDEST_GRID = 12;

export function rateText(rate: number | null): string {
  if (rate === null) return '-';
  const text = (100 * rate).toFixed(1);
  return rate < 1 && text === '100.0' ? '>99.9%' : `${text}%`;
}

export function accuracyText({ accuracy, interval: [low, high] }: ColumnScore): string {
  return `${rateText(accuracy)} right (95% interval ${rateText(low)} to ${rateText(high)})`;
}

export function lostAs({ state, stage, column, failure_kind }: LostRow): string {
  const place = [stage, column].filter(Boolean).join(' / ');
  return `${state}${place && ` in ${place}`}${failure_kind ? ` (${failure_kind})` : ''}`;
}

export interface ConfusionGrid {
  /** The classes that the run gave, then empty cells and lost rows if there are any. */
  said: string[];
  rows: { label: string; counts: number[] }[];
}

/** Null if there are too many classes to read as a table. */
export function confusionGrid({ classes, confusion, lost, unknown_labels }: ColumnScore): ConfusionGrid | null {
  const names = Object.keys(classes);
  if (names.length > WIDEST_GRID) return null;
  const hasEmpty = Object.values(confusion).some((said) => '' in said);
  const said = [...names.filter((name) => !Object.hasOwn(unknown_labels, name)), ...(hasEmpty ? [''] : [])];
  const rows = Object.entries(confusion).map(([label, counts]) => ({
    label,
    counts: [
      ...said.map((name) => getOwn(counts, name) ?? 0),
      ...(lost > 0 ? [getOwn(classes, label)?.lost ?? 0] : []),
    ],
  }));
  return { said: [...said.map((name) => name || '(empty)'), ...(lost > 0 ? ['(lost)'] : [])], rows };
}

/** What could make the figures mislead. */
export function cautionsOf({ columns, unmatched, unmatched_ids, repeated }: Score): string[] {
  const some = (names: string[], all = names.length): string =>
    names.slice(0, NAMES_SHOWN).join(', ') + (all > NAMES_SHOWN ? ` and ${all - NAMES_SHOWN} more` : '');
  const ofColumns = Object.entries(columns).flatMap(([name, { truth, unknown_labels, unlabelled }]) => {
    const unknown = Object.entries(unknown_labels).map(([label, rows]) => `"${label}" (${counted(rows, 'row')})`);
    return [
      unknown.length > 0 && `These labels match no class of ${name}, so they are never right: ${some(unknown)}.`,
      unlabelled > 0 && `Not counted, since ${truth} is blank: ${counted(unlabelled, 'record')}.`,
    ];
  });
  return [
    unmatched > 0 && `Not counted, since the run has no row with the id: ${some(unmatched_ids, unmatched)}.`,
    ...ofColumns,
    repeated > 0 &&
      `The interval is too narrow, since each row counts and ${counted(repeated, 'record has', 'records have')} several.`,
  ].filter((caution) => caution !== false);
}
