/** Each part has a second copy: its published file, or else a spare. Either can be restored from the other. */
import type { Warning } from '#schema';
import type { Store } from '#store';
import { isIntact, readFingerprinted } from '../records/checked.ts';
import { IF_ABSENT, unlessDamaged } from '../records/io.ts';
import { generationKey, spareKey } from '../records/layout.ts';
import type { Part } from '../records/marker.ts';

/** What a check of the run's files has mended, as counts of files or rows. */
export interface Repairs {
  /** Parts that were put back from their second copies. */
  restored: number;
  /** Rows that are to be made again. */
  remade: number;
  /** Published files that someone has changed. */
  edited: number;
  /** Whether any published file is not its part. */
  republish: boolean;
}

export const NO_REPAIRS: Repairs = { restored: 0, remade: 0, edited: 0, republish: false };

/** Where a generation keeps the changed files that it replaces. */
function editedKey(generation: number, key: string): string {
  return generationKey(generation, `edited/${key}`);
}

export function warningsFrom({ restored, remade, edited }: Repairs, generation: number): Warning[] {
  const all: [code: string, count: number, message: string][] = [
    ['part_restored', restored, 'A damaged part under _work/ was restored from its second copy, at no cost.'],
    [
      'rows_remade',
      remade,
      "A batch's marker, or both copies of its part, were damaged, so its rows are made again. A later stage keeps those that it has taken.",
    ],
    [
      'file_edited',
      edited,
      `A published file had been changed, and is written again. The changed one is kept in ${editedKey(generation, '')}.`,
    ],
  ];
  return all.flatMap(([code, count, message]) => (count > 0 ? [{ code, column: null, message, count }] : []));
}

export interface PartCheck {
  store: Store;
  generation: number;
  /** The stage's files had all been published, so one that differs now has been changed since. */
  wasPublished: boolean;
  repairs: Repairs;
}

/** False if the part is lost. A published file is never written here: that needs the fence in `publish`. */
export async function mendPublished(check: PartCheck, part: Part, published: string[]): Promise<boolean> {
  const { store, generation, wasPublished, repairs } = check;
  const intact: string[] = [];
  for (const key of published) {
    if (await isIntact(store, key, part)) intact.push(key);
    else if (await store.stat(key)) {
      repairs.republish = true;
      if (!wasPublished) continue;
      await store.copy(key, editedKey(generation, key), IF_ABSENT);
      repairs.edited++;
    }
  }
  return mend(check, part, intact[0]);
}

/** False if the part is lost. */
export async function mendWithSpare(check: PartCheck, part: Part): Promise<boolean> {
  const spare = spareKey(part.key);
  const hasSpare = await isIntact(check.store, spare, part);
  if (!(await mend(check, part, hasSpare ? spare : undefined))) return false;
  if (!hasSpare) await check.store.copy(part.key, spare);
  return true;
}

async function mend({ store, repairs }: PartCheck, part: Part, copy: string | undefined): Promise<boolean> {
  await store.detach?.(part.key); // Format 1 published hard links.
  if (await isIntact(store, part.key, part)) return true;
  // The copy may be replaced at any moment, so the bytes that are written are the ones that were checked.
  const body = copy && (await unlessDamaged(readFingerprinted(store, copy, part)));
  if (!body) return false;
  await store.put(part.key, body);
  repairs.restored++;
  return true;
}
