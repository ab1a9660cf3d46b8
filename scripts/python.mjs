// The virtual environments under .cache/ in which the Python package is tested.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));

/** `tools` has no NVIDIA engine, as a user need not. `nvidia` has it and Anonymizer, to compare with. */
const REQUIREMENTS = {
  tools: 'packages/python/requirements-dev.txt',
  nvidia: 'packages/python/checks/requirements.txt',
};

const folderOf = (name) => join(root, `.cache/python-${name}`);
const receiptOf = (name) => join(folderOf(name), 'installed.txt');
const wantedIn = (name) => readFileSync(join(root, REQUIREMENTS[name]), 'utf8');

/** The environment's interpreter, or null if it has not been set up. */
export function pythonOf(name) {
  const isReady = existsSync(receiptOf(name)) && readFileSync(receiptOf(name), 'utf8') === wantedIn(name);
  return isReady ? join(folderOf(name), 'bin/python') : null;
}

/** Installs an environment unless it is there. Throws with the cause if it can't. */
export function setUpPython(name) {
  if (pythonOf(name)) return pythonOf(name);
  const run = (cause, command, ...args) => {
    if (spawnSync(command, args, { cwd: root, stdio: ['ignore', 2, 2] }).status !== 0) throw new Error(cause);
  };
  run(
    'there is no python3 of version 3.10 or later',
    'python3',
    '-c',
    'import sys; sys.exit(sys.version_info < (3, 10))',
  );
  console.error(`Installing ${REQUIREMENTS[name]} under .cache/. This happens once.`);
  rmSync(folderOf(name), { recursive: true, force: true });
  run('python3 has no venv module', 'python3', '-m', 'venv', folderOf(name));
  run('pip failed', join(folderOf(name), 'bin/python'), '-m', 'pip', 'install', '-q', '-r', REQUIREMENTS[name]);
  writeFileSync(receiptOf(name), wantedIn(name));
  return pythonOf(name);
}

/** Has Python take the package from the source tree and the engine from a build. NVIDIA's telemetry is off. */
export function pythonEnv(engineFolder) {
  return {
    ...process.env,
    FANMILL_ENGINE: engineFolder,
    PYTHONPATH: join(root, 'packages/python/src'),
    NEMO_TELEMETRY_ENABLED: 'false',
    HF_HUB_DISABLE_TELEMETRY: '1',
  };
}
