import { hash } from 'node:crypto';
import type { Store } from '#store';
import { MEDIA } from './layout.ts';

export const GENERATED_IMAGE = /images\/[\p{L}\p{N} _-]+\/[0-9a-f]{32}\.[a-z0-9]+/gu;

/** A seed's image is filed under a digest of its path, so a cell can never name anything else in the store. */
export function seedImageKey(path: string): string {
  return `${MEDIA}seed/${hash('sha256', path)}`;
}

/** Names follow from the bytes, so a replayed reply stores the same file again. */
export async function saveImage(store: Store, column: string, bytes: Uint8Array, extension: string): Promise<string> {
  const folder = column.replace(/[^\p{L}\p{N} _-]/gu, '_');
  const path = `images/${folder}/${hash('sha256', bytes).slice(0, 32)}.${extension}`;
  await store.put(MEDIA + path, bytes);
  return path;
}

export async function readImage(store: Store, path: string): Promise<Uint8Array | null> {
  const generated = path.match(GENERATED_IMAGE)?.[0] === path ? await store.get(MEDIA + path) : null;
  return (generated ?? (await store.get(seedImageKey(path))))?.body ?? null;
}
