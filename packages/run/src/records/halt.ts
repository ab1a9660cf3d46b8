/** Why a generation stops, and the record that tells its other processes. */
import { stringifyJson } from '#base';
import { DamagedRunError, Halt, InvalidJobError, type RunErrorInfo, stopCodeSchema, StoreError } from '#schema';
import type { Store } from '#store';
import { IF_ABSENT } from './io.ts';
import { generationKey } from './layout.ts';

export const CANCELLED: RunErrorInfo = { code: 'cancelled', message: 'The run was cancelled.' };
export const SUPERSEDED: RunErrorInfo = { code: 'superseded', message: 'Another process has taken over this run.' };

export function isStop({ code }: RunErrorInfo): boolean {
  return stopCodeSchema.safeParse(code).success;
}

/** The halt that an error calls for, or null if it is no fault of the job or run, and so worth another try. */
export function haltFor(error: unknown): RunErrorInfo | null {
  if (error instanceof Halt) return { code: error.code, message: error.message };
  if (error instanceof InvalidJobError) return { code: 'invalid_job', message: error.message };
  return error instanceof DamagedRunError ? { code: 'damaged_run', message: error.message } : null;
}

/** Why a run stops, where an error gets no other try. */
export function causeOf(error: unknown): RunErrorInfo {
  if (error instanceof StoreError) {
    const message = `${error.message.replace(/\.$/, '')}. Mend that, then resume the run.`;
    return { code: 'store_unavailable', message };
  }
  // An unforeseen error's message might quote a cell, so it goes to the caller and not into the result.
  const message = `A step broke with a ${(error as Error | null)?.name}. The run can be resumed.`;
  return haltFor(error) ?? { code: 'step_failed', message };
}

export function haltKey(generation: number): string {
  return generationKey(generation, 'halt.json');
}

/** Asks every step of a generation to stop. The first reason stands. */
export async function writeHalt(store: Store, generation: number, halt: RunErrorInfo): Promise<void> {
  await store.put(haltKey(generation), stringifyJson(halt), IF_ABSENT);
}
