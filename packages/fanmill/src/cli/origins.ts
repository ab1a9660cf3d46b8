/** Where a reshaped row came from, and why one was removed, in a few words. */
import { stringifyJson } from '#base';
import type { FilteredRow, RowName, RowOrigin } from '#schema';
import { oneLine } from '../text.ts';

const CAUSES: Record<FilteredRow['cause'], string> = {
  empty: 'it held no item or text',
  filter: 'the condition was false',
  duplicate: 'a duplicate',
  against: 'it matches the other table',
  processor: 'a processor removed it',
  callback: 'the callback left it out',
  surplus: 'it was not needed',
};

export function rowName({ seed_record_id: id, seed_row_index: index }: RowName): string {
  return id === null ? `row ${index}` : oneLine(id, 40);
}

/** Empty for a row that is its whole record. */
export function placeOf({ path, group_key }: RowOrigin): string {
  const group = group_key ? [`group ${oneLine(stringifyJson(group_key), 60)}`] : [];
  return [...group, ...(path?.length ? [`[${path.join(', ')}]`] : [])].join(' ');
}

export function whyFiltered({ cause, kept, against_row_index, similarity }: FilteredRow): string {
  const alike = similarity === undefined ? '' : `, similarity ${similarity.toFixed(2)}`;
  if (against_row_index !== undefined) return `${CAUSES[cause]} at row ${against_row_index}${alike}`;
  const name = kept ? [recordName(kept), placeOf(kept)].filter(Boolean).join(' ') : '';
  return `${CAUSES[cause]}${name && ` of ${name}`}${alike}`;
}

function recordName({ seed_record_id, source_row_index }: RowOrigin): string {
  if (seed_record_id !== null) return oneLine(seed_record_id, 40);
  return source_row_index === null ? '' : `source row ${source_row_index}`;
}
