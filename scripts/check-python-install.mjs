// Installs the Python package into a new virtual environment as a user would, and runs a job with a custom column.
//
//   node scripts/check-python-install.mjs wheel   from a wheel built here
//   node scripts/check-python-install.mjs git     from this repository's last commit, by a git+file:// URL
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { root } from './bundle.mjs';

const folder = mkdtempSync(join(tmpdir(), 'fanmill-python-install-'));
const bin = join(folder, 'venv/bin');
const env = { ...process.env, DATA_DESIGNER_HOME: join(folder, 'home'), FANMILL_ENGINE: '', PYTHONPATH: '' };

function attempt(command, args, moreEnv = {}) {
  return spawnSync(command, args, { cwd: folder, env: { ...env, ...moreEnv }, encoding: 'utf8' });
}

function run(command, ...args) {
  const { status, stdout, stderr } = attempt(command, args);
  assert.equal(status, 0, `${command} ${args.join(' ')} failed:\n${stdout}${stderr}`);
  return stdout;
}

const SOURCES = {
  wheel() {
    run(join(bin, 'pip'), 'wheel', '--no-deps', join(root, 'packages/python'));
    return readdirSync(folder).find((name) => name.endsWith('.whl'));
  },
  git: () => `git+${pathToFileURL(root).href.replace(/\/$/, '')}#subdirectory=packages/python`,
};

try {
  const kind = process.argv[2];
  assert(Object.hasOwn(SOURCES, kind), 'Usage: node scripts/check-python-install.mjs wheel|git');
  cpSync(join(root, 'test/fixtures/python-consumer'), folder, { recursive: true });
  run('python3', '-m', 'venv', 'venv');
  run(join(bin, 'pip'), 'install', '--no-compile', SOURCES[kind]());

  const expected = { initials: 5, lost: [['00501', 'initial']], valid: 'bool' };
  assert.deepEqual(JSON.parse(run(join(bin, 'python'), 'main.py')), expected);
  assert.match(run(join(bin, 'fanmill'), 'explain', 'artifacts/dataset', '00501'), /ValueError: no zeros/);
  const withoutNode = attempt(join(bin, 'python'), ['main.py'], { PATH: bin });
  assert.match(withoutNode.stderr, /needs Node\.js 20\.19 or later.*nodejs\.org/);
  console.log(`Installed from ${kind}: a program with a custom column runs, and so does the command.`);
} finally {
  rmSync(folder, { recursive: true, force: true });
}
