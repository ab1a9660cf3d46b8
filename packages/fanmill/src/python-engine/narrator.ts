import { explainLosses } from '#run';
import type { Explanation, Job } from '#schema';
import type { EndedRun } from '../backend.ts';
import { explanationLines, failedRowLines } from '../cli/explanation.ts';
import { Progress } from '../cli/progress.ts';
import { summary } from '../cli/summary.ts';
import type { Paint } from '../cli/terminal.ts';
import { safe } from '../text.ts';
import type { RunControls } from '../options.ts';
import type { Channel } from '../python/channel.ts';

const unpainted: Paint = (_style, text) => text;
const LOOK = { paint: unpainted, width: 110 };

export function explanationText(explanation: Explanation): string {
  return explanationLines(explanation, LOOK).join('\n');
}

/** Tells of a run in the command line's words. Python shows them, since only it can write into a notebook. */
export class Narrator {
  readonly controls: RunControls;
  readonly #log: (...lines: string[]) => void;
  readonly #progress: Progress;

  constructor(channel: Channel, isInteractive: boolean) {
    this.#log = (...lines) => channel.notify('log', lines.join('\n'));
    const showStatus = (line: string | null): void => channel.notify('status', line);
    this.#progress = new Progress({ isInteractive, paintLog: unpainted, showStatus, log: this.#log });
    this.controls = {
      onProgress: (event) => {
        this.#progress.update(event);
        channel.notify('progress', event);
      },
      onNotice: (message) => this.#log(safe(message)),
    };
  }

  readonly onLoad = ({ run_config }: Job): void => this.#progress.configure(run_config);

  finish(): void {
    this.#progress.flush();
  }

  /** A preview can't be asked later. */
  async explainLosses({ handle }: EndedRun): Promise<void> {
    this.finish();
    const lines = failedRowLines(await explainLosses(handle), LOOK);
    if (lines.length > 0) this.#log(...lines);
  }

  async summarize(ended: EndedRun): Promise<void> {
    this.finish();
    this.#log(...(await summary(ended, LOOK)));
  }
}
