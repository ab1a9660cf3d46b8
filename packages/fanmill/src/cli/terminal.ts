import { writeSync } from 'node:fs';
import pico from 'picocolors';
import { stringifyJson } from '#base';
import { FanmillError } from '#schema';
import { errorDocument, EXIT, exitCodeOfError } from './exit.ts';
import { safe } from '../text.ts';

export type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'blue' | 'cyan';
export type Paint = (style: Style, text: string) => string;
export type Look = Pick<Terminal, 'paint' | 'width'>;

function painterFor(stream: NodeJS.WriteStream): Paint {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
  // picocolors decides only for stdout, and would colour a piped answer in CI.
  const isColoured = !NO_COLOR && (FORCE_COLOR ? FORCE_COLOR !== '0' : stream.isTTY && TERM !== 'dumb');
  const colours = pico.createColors(Boolean(isColoured));
  return (style, text) => colours[style](text);
}

const CLEAR_LINE = '\r\x1b[2K';

/** The process's output. Only a command's answer reaches stdout: whatever else is written there goes to stderr. */
export class Terminal {
  readonly json: boolean;
  /** For `print`. */
  readonly paint: Paint;
  /** For `log` and `showStatus`. */
  readonly paintLog: Paint = painterFor(process.stderr);
  readonly isInteractive: boolean = process.stderr.isTTY === true && process.env.TERM !== 'dumb';
  /** What the process exits with if the command throws nothing. */
  exitCode: number = EXIT.ok;
  readonly #writeOut = process.stdout.write.bind(process.stdout);
  readonly #writeError = process.stderr.write.bind(process.stderr);
  #hasAnswered = false;
  #showsStatus = false;
  #isDone = false;

  constructor(json: boolean) {
    this.json = json;
    this.paint = json ? this.paintLog : painterFor(process.stdout);
    const toStderr = (...args: Parameters<typeof process.stderr.write>): boolean => {
      this.showStatus(null);
      return this.#writeError(...args);
    };
    for (const stream of [process.stdout, process.stderr]) {
      stream.write = toStderr as typeof stream.write;
      stream.on('error', () => {}); // A write's own callback hears of it.
    }
    process.on('uncaughtException', (error) => void this.fail(error).then((code) => this.exit(code)));
    process.on('exit', (code) => {
      // A plugin that calls `process.exit(0)` has not made the command succeed.
      if (!this.#isDone && code === EXIT.ok) process.exitCode = EXIT.failed;
      this.#answerAtLast();
    });
  }

  get width(): number {
    return process.stdout.columns || 110;
  }

  /** Writes part of the answer. False once its reader has gone, as `head` does. */
  write(chunk: string | Uint8Array): Promise<boolean> {
    this.#hasAnswered = true;
    this.showStatus(null);
    return new Promise((resolve, reject) => {
      this.#writeOut(chunk, (error?: NodeJS.ErrnoException | null) => {
        if (!error || error.code === 'EPIPE' || error.code === 'ERR_STREAM_DESTROYED') resolve(!error);
        else reject(new FanmillError('output_failed', `Can't write to standard output: ${error.message}`));
      });
    });
  }

  /** Prints safe lines for a person: as the answer, or under `--json` as a log. */
  async print(lines: string[]): Promise<void> {
    if (this.json) this.log(...lines);
    else await this.write(`${lines.join('\n')}\n`);
  }

  /** Answers with the document under `--json`, and else with the lines. */
  async answer(document: unknown, lines: () => string[] | Promise<string[]>): Promise<void> {
    await (this.json ? this.write(`${jsonText(document, 2)}\n`) : this.print(await lines()));
  }

  /** Writes safe lines to stderr. */
  log(...lines: string[]): void {
    process.stderr.write(`${lines.join('\n')}\n`);
  }

  /** Draws over the last line of an interactive terminal. Null clears it. */
  showStatus(line: string | null): void {
    if (line !== null || this.#showsStatus) this.#writeError(CLEAR_LINE + (line ?? ''));
    this.#showsStatus = line !== null;
  }

  /** Reports an error, and returns its exit code. */
  async fail(error: unknown): Promise<number> {
    const document = errorDocument(error);
    const { message, problems = [] } = document.error;
    const isExpected = error instanceof FanmillError || !(error instanceof Error);
    const text = safe(isExpected ? message : (error.stack ?? message));
    const body = problems.length > 1 ? `${problems.length} problems\n${text.replace(/^/gm, '  ')}` : text;
    this.log(`${this.paintLog('red', 'error:')} ${body}`);
    if (this.json && !this.#hasAnswered) await this.write(`${jsonText(document, 2)}\n`).catch(() => {});
    return exitCodeOfError(error);
  }

  /** Ends the process once the output is out, even if a plugin has left a timer or a socket open. */
  async exit(code: number): Promise<never> {
    this.showStatus(null);
    await new Promise((resolve) => this.#writeError('', resolve));
    this.#isDone = true;
    process.exit(code);
  }

  /** `--json` promises a document, even if a plugin or a second Ctrl-C ends the process. */
  #answerAtLast(): void {
    if (!this.json || this.#hasAnswered) return;
    const error = new FanmillError('interrupted', 'The process ended before the command did.');
    try {
      writeSync(process.stdout.fd, `${jsonText(errorDocument(error), 2)}\n`);
    } catch {
      // Nobody is reading.
    }
  }
}

/** JSON that any parser reads and no terminal obeys. */
export function jsonText(value: unknown, indent = 0): string {
  return safe(stringifyJson(value, { indent, strict: true }));
}
