import { randomBytes } from 'node:crypto';
import type { Runtime } from '../contract.ts';

/** Sorts by time, so that a batch's journals list in the order in which they were written. */
export function uniqueName({ clock, uniqueName: given }: Runtime): string {
  return `${Math.floor(clock.now()).toString(36).padStart(9, '0')}-${given?.() ?? randomBytes(5).toString('hex')}`;
}
