import type { Hono } from 'hono';
import type { RunErrorInfo } from '#schema';
import type { Execution, Host } from './host.ts';
import { receiveUpload, type Upload } from './inbox.ts';
import { spoolFiltered } from './listings.ts';
import { createApp } from './router.ts';
import { ROUTES } from './routes.ts';
import { Runs } from './runs.ts';

/** Everything that a deployment does outside a run's steps. Its state is all in the host's store. */
export class Service {
  /** The HTTP API, for requests whose sender has been authenticated. */
  readonly app: Hono;
  readonly #runs: Runs;

  constructor(host: Host) {
    this.#runs = new Runs(host);
    this.app = createApp(ROUTES, this.#runs);
  }

  /** Gives the id of the run that the file started, or null for a file that is no seed in the inbox. */
  uploaded(upload: Upload): Promise<string | null> {
    return receiveUpload(this.#runs, upload);
  }

  /** Records the reason if the execution left no result, and gives its turn to the next run. */
  async executionEnded(execution: Execution, reason: RunErrorInfo): Promise<void> {
    await this.#runs.queue.finish(execution, reason);
    // A request would write the same, but may not have the time.
    await this.#runs
      .open(execution.run_id)
      .then(spoolFiltered)
      .catch((error: unknown) => this.#runs.host.report(error));
  }

  /** Makes up for lost events and crashes. */
  sweep(): Promise<void> {
    return this.#runs.queue.sweep();
  }
}
