import { execFile } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { root } from '../scripts/bundle.mjs';
import { pythonEnv, pythonOf } from '../scripts/python.mjs';
import { builtCli } from './support/cli.ts';

const PACKAGE = join(root, 'packages/python');
const FILES = readdirSync(join(PACKAGE, 'tests')).filter((name) => name.startsWith('test_'));
const python = pythonOf('tools');

test.for(FILES)('the Python package passes %s', { timeout: 240_000 }, async (file, { skip }) => {
  if (!python && process.env.CI !== 'true') skip('there is no Python environment; run `npm run setup:python`');
  const options = { cwd: PACKAGE, env: pythonEnv(dirname(await builtCli())) };
  const outcome = await new Promise((resolve) => {
    execFile(python, ['-m', 'pytest', '-q', `tests/${file}`], options, (error, stdout, stderr) =>
      resolve(error || /\d+ skipped/.test(stdout) ? stdout + stderr : 'passed'),
    );
  });
  expect(outcome).toBe('passed');
});
