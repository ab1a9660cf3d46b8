import { DRAIN } from '#run';
import { type Job, type Result, StoreError } from '#schema';
import type { EndedRun } from '../backend.ts';
import type { ResumeOptions, RunControls } from '../options.ts';
import { EXIT, exitCodeOfResult } from './exit.ts';
import type { RunFlags } from './flags.ts';
import { Progress } from './progress.ts';
import { onInterrupt } from './signals.ts';
import { nextSteps, resumeTitle, summary } from './summary.ts';
import type { Terminal } from './terminal.ts';
import { fromHere, oneLine, safe } from '../text.ts';

/** Attends a run from the terminal: shows its progress, and stops it on Ctrl-C or SIGTERM. */
export class Watch {
  readonly controls: RunControls;
  readonly #terminal: Terminal;
  readonly #flags: RunFlags;
  readonly #progress: Progress;
  readonly #stopListening: () => void;
  #resumeCommand: string | null = null;

  constructor(terminal: Terminal, flags: RunFlags) {
    this.#terminal = terminal;
    this.#flags = flags;
    this.#progress = new Progress(terminal);
    this.#progress.configure({ display_tui: flags.tui });
    const stop = new AbortController();
    const drain = (signal: NodeJS.Signals): void => {
      terminal.log('Stopping: saving the calls in flight. Press Ctrl-C again to quit at once.');
      // Whoever sends SIGTERM will soon send SIGKILL.
      stop.abort(signal === 'SIGINT' ? DRAIN : undefined);
    };
    const quit = (): void => {
      this.#sayHowToResume();
      void terminal.exit(EXIT.stopped);
    };
    this.#stopListening = onInterrupt(drain, quit);
    this.controls = {
      signal: stop.signal,
      onProgress: (event) => this.#progress.update(event),
      onNotice: (message) => terminal.log(safe(message)),
    };
  }

  /** Takes the job's own wishes about progress, where no flag overrides them. */
  readonly onLoad = ({ run_config }: Job): void => {
    this.#progress.configure({ ...run_config, display_tui: this.#flags.tui ?? run_config.display_tui });
  };

  /** The options for a run that has a folder, given the command that would resume it there. */
  resumable(commandFor: (location: string) => string): ResumeOptions {
    return {
      ...this.controls,
      retry_failed: this.#flags.retryFailed,
      wait_for_provider: this.#flags.waitForProvider,
      wait: this.#flags.wait === false ? false : undefined,
      onBegin: ({ run_id, location }) => {
        this.#resumeCommand = commandFor(fromHere(location));
        this.#terminal.log(this.#terminal.paintLog('dim', `Run ${oneLine(run_id)} in ${oneLine(fromHere(location))}`));
      },
    };
  }

  /** Waits for the run, and sets the exit code by its result. */
  async until<T extends EndedRun>(running: Promise<T>): Promise<T> {
    try {
      const ended = await running;
      this.#terminal.exitCode = exitCodeOfResult(ended.result, this.#flags.strict);
      return ended;
    } catch (error) {
      if (!(error instanceof StoreError) || this.#resumeCommand === null) throw error;
      await this.#terminal.fail(error);
      this.#sayHowToResume();
      return await this.#terminal.exit(EXIT.stopped);
    } finally {
      this.#progress.flush();
      if (!this.controls.signal?.aborted) this.#stopListening();
    }
  }

  /** Prints the closing summary, the answer under `--json`, and why the run ended if it didn't finish. */
  async report(ended: EndedRun, extra: object = {}): Promise<void> {
    const terminal = this.#terminal;
    const { result, handle } = ended;
    await terminal.print([...(await summary(ended, terminal)), ...nextSteps(ended, terminal.paint)]);
    if (terminal.json) await terminal.answer({ ...result, location: handle.location, ...extra }, () => []);
    if (result.error) {
      const label =
        result.status === 'stopped' ? terminal.paintLog('yellow', 'stopped:') : terminal.paintLog('red', 'error:');
      terminal.log('', `${label} ${safe(result.error.message)} (${result.error.code})`);
    }
    if (result.status === 'stopped') this.#sayHowToResume(result.error);
  }

  #sayHowToResume(error: Result['error'] = null): void {
    if (this.#resumeCommand !== null)
      this.#terminal.log(`Finished work is saved. ${resumeTitle(error)}:`, `  ${this.#resumeCommand}`);
  }
}
