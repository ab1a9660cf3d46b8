import { hash } from 'node:crypto';
import * as z from 'zod';
import { stringifyJson } from '#base';
import { StoreError } from '#schema';
import type { Store } from '#store';
import { Refusal } from './errors.ts';

const CLAIMS = 'control/requests/';
const INDEX = 'control/runs/';

const claimSchema = z.object({ fingerprint: z.string(), value: z.string() });
const entrySchema = z.object({ run_id: z.string(), source: z.string().nullable() });

/** A run, and the key of the upload that started it. */
export type Entry = z.output<typeof entrySchema>;

export function digest(value: unknown): string {
  return hash('sha256', stringifyJson(value));
}

/** The first request under a key fixes a value. Every repeat gets that value, and any other request is refused. */
export async function claim(store: Store, key: string[], request: unknown, proposed: string): Promise<string> {
  const path = `${CLAIMS}${digest(key)}.json`;
  const fingerprint = digest(request);
  if (await store.put(path, JSON.stringify({ fingerprint, value: proposed }), { ifTag: null })) return proposed;
  const found = await store.get(path);
  if (!found) throw new StoreError(`${store.location}/${path} vanished while it was being read.`);
  const first = claimSchema.parse(JSON.parse(found.body.toString()));
  if (first.fingerprint === fingerprint) return first.value;
  throw new Refusal(
    'idempotency_conflict',
    'This Idempotency-Key was first used with another request. Repeat that request as it was, or use a new key.',
  );
}

export async function addEntry(store: Store, entry: Entry): Promise<void> {
  await store.put(indexKey(entry.run_id), JSON.stringify(entry));
}

/** The ids of runs, newest first. */
export async function* runIds(store: Store, after?: string): AsyncGenerator<string> {
  for await (const { key } of store.list(INDEX, after && indexKey(after))) yield mirrored(key.slice(INDEX.length));
}

export async function readEntry(store: Store, runId: string): Promise<Entry> {
  const found = await store.get(indexKey(runId));
  return found ? entrySchema.parse(JSON.parse(found.body.toString())) : { run_id: runId, source: null };
}

function indexKey(runId: string): string {
  return INDEX + mirrored(runId);
}

/** Reverses the order in which ids sort, since a store lists only upwards. It is its own inverse. */
function mirrored(runId: string): string {
  return runId.replace(/[0-9a-f]/g, (digit) => (15 - parseInt(digit, 16)).toString(16));
}
