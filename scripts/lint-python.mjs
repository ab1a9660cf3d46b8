// Runs Ruff over all Python in the repository, and mypy over the package's source. `--fix` formats instead of checking.
import { spawnSync } from 'node:child_process';
import { setUpPython } from './python.mjs';

const python = setUpPython('tools');
const fixes = process.argv.includes('--fix');
const steps = [
  ['.', 'ruff', 'format', ...(fixes ? [] : ['--check'])],
  ['.', 'ruff', 'check', ...(fixes ? ['--fix'] : [])],
  ['packages/python', 'mypy'],
];
for (const [cwd, ...args] of steps) {
  if (spawnSync(python, ['-m', ...args], { cwd, stdio: 'inherit' }).status !== 0) process.exitCode = 1;
}
