/** Which process drives a local run. There is no lock to go stale: a dead owner is simply seen to be dead. */
import { readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { hash } from 'node:crypto';
import * as z from 'zod';
import type { Invocation } from '../contract.ts';

const ownerSchema = z.object({ host: z.string(), pid: z.int().positive(), started: z.string().nullable() });
type Owner = z.output<typeof ownerSchema>;

/** The tokens of the invocations that this process is driving. */
export const driving = new Set<string>();

export function thisOwner(): Owner {
  // A run folder gets passed around, and need not say whose machine made it.
  return { host: hash('sha256', hostname()).slice(0, 16), pid: process.pid, started: startOf(process.pid) };
}

/** `unknown` for a run that is driven from another machine, or by a state machine. */
export function ownerOf({ driver, token }: Invocation): { pid: number; is: 'alive' | 'dead' } | { is: 'unknown' } {
  const owner = ownerSchema.safeParse(driver).data;
  if (!owner || owner.host !== thisOwner().host) return { is: 'unknown' };
  const alive =
    owner.pid === process.pid ? driving.has(token) : exists(owner.pid) && startOf(owner.pid) === owner.started;
  return { pid: owner.pid, is: alive ? 'alive' : 'dead' };
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** Tells a process from a later one with its pid, and from its own zombie, where there is a `/proc` to ask. */
function startOf(pid: number): string | null {
  try {
    const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1)?.split(' ') ?? [];
    return fields[0] === 'Z' ? 'ended' : (fields[19] ?? null);
  } catch {
    return null;
  }
}
