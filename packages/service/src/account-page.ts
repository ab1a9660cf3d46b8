import * as z from 'zod';
import type { Field } from '#base';
import type { RunFolder } from '#run';
import type { AccountEntry } from '#schema';
import { textLength } from '#tables';
import { Refusal } from './errors.ts';
import { decodeCursor, encodeCursor, type PageQuery } from './pages.ts';

/** A character may take several bytes, and quoting can double those, in a reply of at most 6 MiB. */
const PAGE_CHARACTERS = 2 ** 19;
const ENTRY_CHARACTERS = 150;

const cursorSchema = z.tuple([z.tuple([z.int().min(0), z.int().min(0)]), z.string()]);

export async function accountPage(
  folder: RunFolder,
  { stage, limit, cursor }: PageQuery & { stage?: string | undefined },
): Promise<{ seed_fields: Field[]; entries: AccountEntry[]; next_cursor: string | null }> {
  const generation = String((await folder.invocation()).generation);
  const [from, given = generation] = decodeCursor(cursorSchema, cursor) ?? [];
  if (given !== generation) {
    throw new Refusal('stale_cursor', 'The run has changed since this cursor was given. Start from the first page.');
  }
  const seed_fields = await folder.seedFields();
  const entries: AccountEntry[] = [];
  let characters = 0;
  for await (const entry of folder.account(stage, from)) {
    characters += ENTRY_CHARACTERS + textLength(entry.cells) + textLength(Object.keys(entry.cells));
    if (entries.length === limit || (entries.length > 0 && characters > PAGE_CHARACTERS)) {
      return { seed_fields, entries, next_cursor: encodeCursor([entry.place, generation]) };
    }
    entries.push(entry);
  }
  return { seed_fields, entries, next_cursor: null };
}
