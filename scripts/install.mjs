// Installs the dependencies if any is missing, so that `npm start` and `npm test` work alone on a fresh clone.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

const root = new URL('..', import.meta.url);
const { dependencies, devDependencies } = JSON.parse(readFileSync(new URL('package.json', root), 'utf8'));
const isInstalled = (name) => existsSync(new URL(`node_modules/${name}/package.json`, root));

if (!Object.keys({ ...dependencies, ...devDependencies }).every(isInstalled)) {
  // `npm ci` would first delete whatever is there.
  const verb = existsSync(new URL('node_modules', root)) ? 'install' : 'ci';
  // Two packages declare Node 22, which npm would warn of: the SQL validator, which the tests run on 20, and a part of
  // SST's SDK that is never loaded.
  const command = `npm ${verb} --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error`;
  process.exitCode = spawnSync(command, { cwd: root, stdio: 'inherit', shell: true }).status ?? 1;
}
