import type { ProgressEvent } from '#run';
import { type RunConfig, totalUsage } from '#schema';
import type { Terminal } from './terminal.ts';
import { dollars, duration, grouped, oneLine, shorten, widthOf } from '../text.ts';

const RATE_WINDOW_MS = 30_000;
const BAR_WIDTH = { least: 8, most: 28 };

export type Screen = Pick<Terminal, 'isInteractive' | 'paintLog' | 'showStatus' | 'log'>;

/** Shows a run's progress on stderr: a bar in a terminal, else a plain line now and then. */
export class Progress {
  readonly #terminal: Screen;
  #showsBar: boolean;
  #lineEveryMs = 5000;
  #lastLineAt = performance.now();
  #unprinted: string | null = null;
  #phase = '';
  #samples: { at: number; done: number }[] = [];

  constructor(terminal: Screen) {
    this.#terminal = terminal;
    this.#showsBar = terminal.isInteractive;
  }

  configure({ display_tui, progress_interval }: Partial<RunConfig>): void {
    if (display_tui !== undefined) this.#showsBar = display_tui && this.#terminal.isInteractive;
    if (progress_interval !== undefined) this.#lineEveryMs = progress_interval * 1000;
  }

  update(event: ProgressEvent): void {
    const now = performance.now();
    const phase = [event.stage && oneLine(event.stage, 24), event.attempt && `attempt ${event.attempt}`]
      .filter(Boolean)
      .join(', ');
    if (phase !== this.#phase) {
      this.flush();
      this.#phase = phase;
      this.#samples = [];
    }
    const label = phase && `${phase}: `;
    const figures = figuresOf(event, this.#rate(now, event.done));
    if (this.#showsBar) return this.#terminal.showStatus(this.#bar(label, event, figures));
    this.#unprinted = label + figures;
    if (now - this.#lastLineAt >= this.#lineEveryMs) this.flush();
  }

  /** Clears the bar, or prints the line that was waiting for its turn. */
  flush(): void {
    this.#terminal.showStatus(null);
    if (this.#unprinted !== null) this.#terminal.log(this.#unprinted);
    this.#unprinted = null;
    this.#lastLineAt = performance.now();
  }

  /** Rows a second, lately. Rows that a resume found finished come in the first event, and don't count. */
  #rate(at: number, done: number): number {
    const samples = this.#samples;
    if (samples.at(-1)?.done !== done) samples.push({ at, done });
    while (samples.length > 2 && at - (samples[1]?.at ?? at) > RATE_WINDOW_MS) samples.shift();
    const [first = { at, done }] = samples;
    return at > first.at ? ((done - first.done) * 1000) / (at - first.at) : 0;
  }

  #bar(label: string, { done, total }: ProgressEvent, figures: string): string {
    const columns = (process.stderr.columns || 80) - 1;
    const width = Math.min(BAR_WIDTH.most, columns - widthOf(label + figures) - 1);
    if (width < BAR_WIDTH.least) return shorten(label + figures, columns);
    const filled = Math.floor(width * Math.min(1, done / Math.max(1, total)));
    const paint = this.#terminal.paintLog;
    return `${label}${paint('cyan', '█'.repeat(filled))}${paint('dim', '░'.repeat(width - filled))} ${figures}`;
  }
}

function figuresOf({ done, total, failed, usage }: ProgressEvent, rate: number): string {
  const { total_tokens, cost_usd } = totalUsage(usage);
  const spent = cost_usd === null ? total_tokens > 0 && `${grouped(total_tokens)} tokens` : dollars(cost_usd);
  return [
    `${grouped(done)}/${grouped(total)} rows`,
    rate > 0 && (rate < 1 ? `${(rate * 60).toFixed(1)}/min` : `${rate < 10 ? rate.toFixed(1) : grouped(rate)}/s`),
    rate > 0 && done < total && `ETA ${duration((total - done) / rate)}`,
    `${grouped(failed)} lost`,
    spent,
  ]
    .filter(Boolean)
    .join('  ');
}
