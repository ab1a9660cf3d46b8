import type { Findings } from '#models';
import type { Store } from '#store';
import { generationKey } from './layout.ts';

/** A resume finds things out afresh, since the server may have been upgraded meanwhile. */
export function findingsIn(store: Store, generation: number): Findings {
  const keyOf = (name: string): string => generationKey(generation, `findings/${name}`);
  return {
    get: async (name) => (await store.get(keyOf(name)))?.body.toString() ?? null,
    async put(name, finding) {
      await store.put(keyOf(name), finding);
    },
  };
}
