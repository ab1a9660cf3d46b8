/** Real model servers on loopback, from what `scripts/setup-live.mjs` installs. */
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';
import { root } from '../../scripts/bundle.mjs';

const MODEL = join(root, '.cache/smollm2.gguf');
/** On a busy machine, threads that wait for each other are slower than one. */
const THREADS = process.env.LLAMA_ARG_THREADS ?? '1';
/** The prompt format of the model, in Ollama's template language. */
const TEMPLATE =
  '{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n';

export interface LiveServer {
  /** The variables by which Fanmill's built-in provider finds it. */
  env: Record<string, string>;
  stop: () => Promise<void>;
}

export async function startLlamaCpp(...flags: string[]): Promise<LiveServer> {
  const env = { LLAMA_ARG_HOST: '127.0.0.1', LLAMA_ARG_PORT: String(await freePort()) };
  const stop = start(
    join(root, '.cache/llama.cpp/bin/llama-server'),
    ['--model', MODEL, '--threads', THREADS, ...flags],
    env,
  );
  // It answers 503 until the model is loaded, and Fanmill waits for that by itself.
  await untilListening(`http://127.0.0.1:${env.LLAMA_ARG_PORT}/health`);
  return { env, stop };
}

/** It serves the model as `smollm2`. */
export async function startOllama(contextLength: number): Promise<LiveServer> {
  const ollama = join(root, '.cache/ollama/bin/ollama');
  const home = mkdtempSync(join(tmpdir(), 'fanmill-ollama-'));
  const env = { OLLAMA_HOST: `127.0.0.1:${await freePort()}` };
  const settings = { ...env, HOME: home, OLLAMA_NO_CLOUD: '1', OLLAMA_CONTEXT_LENGTH: String(contextLength) };
  const stop = start(ollama, ['serve'], settings);
  await untilListening(`http://${env.OLLAMA_HOST}`);
  writeFileSync(
    join(home, 'Modelfile'),
    `FROM ${MODEL}\nPARAMETER num_thread ${THREADS}\nTEMPLATE """${TEMPLATE}"""\n`,
  );
  await promisify(execFile)(ollama, ['create', 'smollm2'], { cwd: home, env: settings });
  return { env, stop: () => stop().then(() => rmSync(home, { recursive: true })) };
}

function start(program: string, args: string[], env: Record<string, string>): () => Promise<void> {
  const child = spawn(program, args, { env, stdio: 'ignore' });
  const exited = once(child, 'exit');
  return async () => {
    child.kill();
    await exited;
  };
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

async function untilListening(url: string): Promise<void> {
  for (let tries = 0; tries < 600; tries++) {
    if (await fetch(url).then(Boolean, () => false)) return;
    await setTimeout(100);
  }
  throw new Error(`Nothing listens at ${url}.`);
}
