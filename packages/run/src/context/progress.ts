import type { Usage } from '#schema';
import type { Store } from '#store';
import { type LoadedState, loadState, type State } from '../records/state.ts';

/** What this process knows of the run without asking the store: for progress reports, and for when the store fails. */
export class Progress {
  /** The state as last loaded, with the rows that this process has committed since. */
  state: State | null = null;
  /** Of the open round, in this process. */
  done = 0;
  failed = 0;
  usage: Usage = {};
  callsInFlight = 0;

  async loadState(store: Store): Promise<LoadedState | null> {
    const loaded = await loadState(store);
    this.state = loaded?.state ?? null;
    return loaded;
  }

  reset(): void {
    [this.done, this.failed, this.usage] = [0, 0, {}];
  }
}
