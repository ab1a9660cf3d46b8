import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';

export const ROOT = join(import.meta.dirname, '..');
export const SCRATCH = join(ROOT, '.cache/bench');

export interface Command {
  /** Node's arguments. */
  args: string[];
  /** A folder to remove before each run. */
  out?: string;
  env?: Record<string, string>;
}

export interface Sample {
  seconds: number;
  cpuSeconds: number;
  megabytes: number;
}

/** Times one whole process. */
export function runOnce({ args, out, env }: Command): Sample {
  if (out) rmSync(out, { recursive: true, force: true });
  const started = performance.now();
  const { status, output } = spawnSync(process.execPath, ['--require', join(ROOT, 'bench/peak-memory.cjs'), ...args], {
    stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
    env: { ...process.env, ...env },
    encoding: 'utf8',
  });
  const seconds = (performance.now() - started) / 1000;
  if (status !== 0) throw new Error(`node ${args.join(' ')} failed:\n${output[1]}${output[2]}`);
  const [kilobytes = 0, microseconds = 0] = String(output[3]).split(' ').map(Number);
  return { seconds, cpuSeconds: microseconds / 1e6, megabytes: kilobytes / 1024 };
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] as number;
}

/** The median of each command. They take turns, so that a slow moment of the machine falls on all alike. */
export function compare<const Commands extends Command[]>(
  runs: number,
  ...commands: Commands
): { [K in keyof Commands]: Sample } {
  const rounds = Array.from({ length: runs }, () => commands.map(runOnce));
  const medianOf = (at: number, figure: keyof Sample): number =>
    median(rounds.map((round) => (round[at] as Sample)[figure]));
  return commands.map((_, at) => ({
    seconds: medianOf(at, 'seconds'),
    cpuSeconds: medianOf(at, 'cpuSeconds'),
    megabytes: medianOf(at, 'megabytes'),
  })) as never;
}
