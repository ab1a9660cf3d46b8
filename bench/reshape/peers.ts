/** Other tools, installed on first use into a folder of their own, so that they are no dependency of the project. */
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { ROOT } from '../measure.ts';

const PEERS = join(ROOT, '.cache/bench-peers');
const NPM = ['@langchain/textsplitters@1.0.2', '@langchain/core@1'];
const PYPI = ['rensa==0.5.0', 'text-dedup==0.4.0'];

export function langChainSplitter(chunkSize: number, chunkOverlap: number): (text: string) => Promise<string[]> {
  if (!existsSync(join(PEERS, 'node_modules/@langchain/textsplitters'))) {
    mkdirSync(PEERS, { recursive: true });
    execFileSync('npm', ['install', '--prefix', PEERS, '--no-audit', '--no-fund', ...NPM]);
  }
  const { RecursiveCharacterTextSplitter } = createRequire(`${PEERS}/`)('@langchain/textsplitters');
  const splitter = new RecursiveCharacterTextSplitter({ chunkSize, chunkOverlap });
  return (text) => splitter.splitText(text);
}

export type Match = [removed: number, kept: number];

export interface PeerRun {
  matches: Match[];
  seconds: number;
  cpuSeconds: number;
  megabytes: number;
}

/** Runs a tool of `peers.py` over the `text` of each line of a file. */
export function runPython(tool: string, file: string): PeerRun {
  const python = join(PEERS, 'venv/bin/python');
  if (!existsSync(python)) {
    execFileSync('python3', ['-m', 'venv', join(PEERS, 'venv')]);
    execFileSync(python, ['-m', 'pip', 'install', '--quiet', ...PYPI]);
  }
  const started = performance.now();
  const output = execFileSync(python, [join(import.meta.dirname, 'peers.py'), tool, file], { maxBuffer: 2 ** 30 });
  return { ...JSON.parse(output.toString()), seconds: (performance.now() - started) / 1000 };
}
