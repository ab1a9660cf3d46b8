import { type ChildProcess, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { bundle, root } from '../../scripts/bundle.mjs';

const BUILDS = join(root, '.cache/cli');
const KEEP_MS = 30 * 60_000;

let built: Promise<string> | undefined;

/** The path of `cli.js` as built from today's source. A build is shared by all test files, and never changes. */
export function builtCli(): Promise<string> {
  return (built ??= build());
}

async function build(): Promise<string> {
  const folder = join(BUILDS, sourceStamp());
  if (!existsSync(folder)) {
    mkdirSync(BUILDS, { recursive: true });
    for (const old of readdirSync(BUILDS).map((name) => join(BUILDS, name))) {
      const age = Date.now() - (statSync(old, { throwIfNoEntry: false })?.mtimeMs ?? Date.now());
      if (age > KEEP_MS) rmSync(old, { recursive: true, force: true });
    }
    const draft = mkdtempSync(join(BUILDS, 'draft-'));
    try {
      await bundle(draft);
      renameSync(draft, folder);
    } catch (error) {
      rmSync(draft, { recursive: true, force: true });
      if (!existsSync(folder)) throw error; // Else another test file got there first.
    }
  }
  return join(folder, 'cli.js');
}

function sourceStamp(): string {
  const sources = readdirSync(join(root, 'packages'), { recursive: true, encoding: 'utf8' })
    .filter((name) => /\.\w+$/.test(name) && !/\.test\.ts$|fixtures|^python/.test(name))
    .map((name) => join('packages', name));
  const hash = createHash('sha256');
  for (const name of ['package.json', 'scripts/bundle.mjs', ...sources.sort()]) {
    hash.update(`${name} ${statSync(join(root, name), { throwIfNoEntry: false })?.mtimeMs}\n`);
  }
  return hash.digest('hex').slice(0, 16);
}

export interface CliOptions {
  cwd?: string;
  env?: Record<string, string | undefined>;
}

export interface CliOutcome {
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
  /** Stdout, parsed. */
  readonly json: ReturnType<typeof JSON.parse>;
}

export interface RunningCli {
  child: ChildProcess;
  ended: Promise<CliOutcome>;
  /** Waits until stdout or stderr has matched. */
  printed: (pattern: RegExp) => Promise<RegExpExecArray>;
}

/** Starts the built CLI. Ending the process is the caller's job. */
export async function startCli(args: string[], { cwd, env }: CliOptions = {}): Promise<RunningCli> {
  const child = spawn(process.execPath, [await builtCli(), ...args], {
    cwd,
    env: { ...process.env, npm_command: undefined, FORCE_COLOR: undefined, NO_COLOR: undefined, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
      child.emit('output');
    });
  }
  const ended = new Promise<CliOutcome>((resolve, reject) => {
    child.on('error', reject).on('close', (code, signal) => {
      const outcome = { code, signal, ...output };
      resolve(Object.defineProperty(outcome, 'json', { get: () => JSON.parse(output.stdout) }) as CliOutcome);
    });
  });
  const printed = (pattern: RegExp) =>
    new Promise<RegExpExecArray>((resolve, reject) => {
      const look = () => {
        const match = pattern.exec(output.stdout) ?? pattern.exec(output.stderr);
        if (match) resolve(match);
      };
      child.on('output', look);
      look();
      ended.then(() => reject(new Error(`The CLI ended without printing ${pattern}:\n${output.stderr}`)), reject);
    });
  return { child, ended, printed };
}

/** Runs the built CLI to its end. */
export async function runCli(args: string[], options?: CliOptions): Promise<CliOutcome> {
  return (await startCli(args, options)).ended;
}

/** A temporary folder of these files, removed after the current test. What is not text or bytes is written as JSON. */
export function folderWith(files: Record<string, unknown> = {}): string {
  const folder = mkdtempSync(join(tmpdir(), 'fanmill-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    const isRaw = typeof content === 'string' || content instanceof Uint8Array;
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), isRaw ? content : JSON.stringify(content));
  }
  return folder;
}
