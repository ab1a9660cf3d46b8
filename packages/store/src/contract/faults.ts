import { messageOf } from '#base';
import { StoreError } from '#schema';

export function storeFault(action: string, place: string, cause: unknown): StoreError {
  if (cause instanceof StoreError) return cause;
  return new StoreError(`Could not ${action} ${place}: ${messageOf(cause)}`, { cause });
}

export function absent(place: string): StoreError {
  return new StoreError(`${place} does not exist.`);
}

/** Does the work, and turns whatever it throws into a `StoreError` that names the place. */
export async function guarded<T>(action: string, place: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw storeFault(action, place, error);
  }
}
