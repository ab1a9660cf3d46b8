import { stringifyJson } from '#base';
import { InvalidJobError, type Problem } from '#schema';
import type { Store } from '#store';
import type { Segment } from '../records/state.ts';
import { regroup } from './buckets.ts';
import type { Checkpoints } from './checkpoints.ts';
import { chunkCount, decodeHead, readChunk } from './snapshot.ts';

const IDS_PER_BUCKET = 250_000;
const MOST_PROBLEMS = 10;

/** Refuses a seed in which an id is empty or stands twice, since its output could not be joined back. */
export async function checkIds(
  store: Store,
  checkpoints: Checkpoints,
  segment: Segment,
  { seed, column }: { seed: string; column: string },
): Promise<void> {
  const buckets = Math.max(1, Math.ceil(segment.rows / IDS_PER_BUCKET));
  const problem = (row: number, message: string): Problem => ({
    path: `${seed}, row ${row + 1}`,
    message: `the id column "${column}" ${message}. Give each row an id of its own, or choose another seed_id_column.`,
  });
  await regroup(store, checkpoints, {
    name: 'ids',
    scratch: `${segment.prefix}-ids`,
    buckets,
    sources: chunkCount(segment),
    async scatter(chunk) {
      const heads = (await readChunk(store, segment, chunk)).map(decodeHead);
      const empty = heads.filter(({ seed_record_id: id }) => id === null || (typeof id === 'string' && !id.trim()));
      refuse(empty.map(({ from }) => problem(from, 'is empty')));
      return heads.map(({ from, seed_record_id }) => {
        const id = stringifyJson(seed_record_id);
        // Joined, since V8 would hold a template string as pieces, at three times the size.
        return [bucketHash(id) % buckets, [id, from].join('\t')];
      });
    },
    async gather(_bucket, lines) {
      const firstRows = new Map<string, number>();
      const problems: Problem[] = [];
      for (const line of lines) {
        const [id, row] = line.split('\t') as [string, string];
        const first = firstRows.get(id);
        if (first === undefined) firstRows.set(id, Number(row));
        else problems.push(problem(Number(row), `repeats ${id.slice(0, 80)} from row ${first + 1}`));
        if (problems.length === MOST_PROBLEMS) break;
      }
      refuse(problems);
    },
  });
}

function refuse(problems: Problem[]): void {
  if (problems.length > 0) throw new InvalidJobError(problems.slice(0, MOST_PROBLEMS));
}

/** FNV-1a. A check that was interrupted goes on with the buckets that it stored, so this must not change. */
function bucketHash(text: string): number {
  let value = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) value = Math.imul(value ^ text.charCodeAt(index), 0x01000193);
  return value >>> 0;
}
