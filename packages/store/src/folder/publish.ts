import { createHash } from 'node:crypto';
import { linkSync, mkdirSync, readdirSync, renameSync, rmdirSync, rmSync, unlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Condition } from '../contract/store.ts';
import { creating, HIDDEN, hasCode, MISSING, succeeds, tagAt } from './files.ts';

/** How file systems without hard links, such as exFAT and some network mounts, refuse one. */
const NO_LINKS = ['EPERM', 'ENOTSUP', 'EOPNOTSUPP', 'ENOSYS', 'EXDEV', 'EMLINK', 'EISDIR'];
const OCCUPIED = ['ENOTEMPTY', 'EEXIST', 'EPERM'];
const CLAIM_TRIES = 100;

/** Makes a finished draft the target, in one step. False when the condition did not hold. */
export function publish(draft: string, target: string, condition?: Condition): boolean {
  if (!condition) {
    creating(target, () => renameSync(draft, target));
    return true;
  }
  if (condition.ifTag === null) {
    try {
      return succeeds(() => creating(target, () => linkSync(draft, target)), ['EEXIST']);
    } catch (error) {
      if (!hasCode(error, NO_LINKS)) throw error;
    }
  }
  if (tagAt(target) !== condition.ifTag) return false;
  return tagAt(draft) === condition.ifTag || swap(draft, target, condition.ifTag);
}

/**
 * Compare-and-swap between processes, without a lock that a killed one could leave held.
 *
 * A writer claims the right to succeed a tag by renaming a folder that holds its draft to a name made from that tag,
 * which fails while another's draft is there. Whoever finds a claim completes it. A draft can be moved only once,
 * and no other can enter until it has gone, so exactly one replaces the tag.
 */
function swap(draft: string, target: string, tag: string | null): boolean {
  const digest = createHash('sha256')
    .update(`${basename(target)}/${tag}`)
    .digest('hex');
  const claim = join(dirname(target), `${HIDDEN}claim-${digest.slice(0, 32)}`);
  const offer = `${draft}-offer`;
  mkdirSync(offer);
  try {
    renameSync(draft, join(offer, basename(draft)));
    for (let tries = 0; tries < CLAIM_TRIES; tries++) {
      const claimed = succeeds(() => creating(claim, () => renameSync(offer, claim)), OCCUPIED);
      completeClaim(claim, target, tag);
      // A draft that is still there to be withdrawn came too late.
      const won = claimed && !succeeds(() => unlinkSync(join(claim, basename(draft))), MISSING);
      succeeds(() => rmdirSync(claim), [...MISSING, ...OCCUPIED]);
      if (claimed || tagAt(target) !== tag) return won;
    }
    throw new Error(`${claim} is in the way`);
  } finally {
    rmSync(offer, { recursive: true, force: true });
  }
}

function completeClaim(claim: string, target: string, tag: string | null): void {
  succeeds(() => {
    const [name] = readdirSync(claim);
    // The tag is read after the claim, or this could complete one that came too late.
    if (name !== undefined && tagAt(target) === tag) renameSync(join(claim, name), target);
  }, MISSING);
}
