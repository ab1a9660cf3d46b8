// Installs two real model servers and a small model for `npm run test:live`, once, under .cache/.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, renameSync } from 'node:fs';

const MODEL = 'HuggingFaceTB/SmolLM2-135M-Instruct';
const MODEL_FILE = '.cache/smollm2.gguf';
const CONVERTER = '.cache/gguf';

function run(command, ...args) {
  try {
    execFileSync(command, args, { stdio: ['ignore', 2, 2] });
  } catch (error) {
    console.error(
      `Could not set up the live tests: ${command} ${error.code === 'ENOENT' ? 'is not on the PATH' : 'failed'}.`,
    );
    process.exit(1);
  }
}

function install(folder, program, ...packages) {
  if (existsSync(`${folder}/bin/${program}`)) return;
  console.error(`Installing ${packages[0]} for the live tests. This happens once.`);
  run('micromamba', 'create', '-qy', '-p', `./${folder}`, '-c', 'conda-forge', ...packages);
}

mkdirSync('.cache', { recursive: true });
install('.cache/llama.cpp', 'llama-server', 'llama.cpp=9222=cpu*');
install('.cache/ollama', 'ollama', 'ollama=0.24.0=cpu*');
if (!existsSync(MODEL_FILE)) {
  install(CONVERTER, 'python', 'python=3.12', 'pip');
  run(`${CONVERTER}/bin/python`, '-m', 'pip', 'install', '--quiet', 'gguf==0.19.0', 'huggingface_hub==2.8.0');
  run(`${CONVERTER}/bin/python`, 'test/live/write-gguf.py', MODEL, `${MODEL_FILE}.part`);
  renameSync(`${MODEL_FILE}.part`, MODEL_FILE);
}
