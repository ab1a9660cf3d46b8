/** Each part has a second copy: its published file, or else a spare. Either can be restored from the other. */
import type { Store } from '#store';
import { isIntact, readFingerprinted } from '../records/checked.ts';
import { IF_ABSENT, unlessDamaged } from '../records/io.ts';
import { spareKey } from '../records/layout.ts';
import type { Part } from '../records/marker.ts';
import { editedKey, type Findings } from './findings.ts';

export interface PartCheck {
  store: Store;
  generation: number;
  /** The stage's files had all been published, so one that differs now has been changed since. */
  wasPublished: boolean;
  findings: Findings;
}

/** False if the part is lost. A published file is never written here: that needs the fence in `publish`. */
export async function mendPublished(check: PartCheck, part: Part, published: string[]): Promise<boolean> {
  const { store, generation, wasPublished, findings } = check;
  const intact: string[] = [];
  for (const key of published) {
    if (await isIntact(store, key, part)) intact.push(key);
    else if (await store.stat(key)) {
      findings.republish = true;
      if (!wasPublished) continue;
      await store.copy(key, editedKey(generation, key), IF_ABSENT);
      findings.edited++;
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

async function mend({ store, findings }: PartCheck, part: Part, copy: string | undefined): Promise<boolean> {
  await store.detach?.(part.key); // Format 1 published hard links.
  if (await isIntact(store, part.key, part)) return true;
  // The copy may be replaced at any moment, so the bytes that are written are the ones that were checked.
  const body = copy && (await unlessDamaged(readFingerprinted(store, copy, part)));
  if (!body) return false;
  await store.put(part.key, body);
  findings.restored++;
  return true;
}
