// Writes the engine, with the libraries that it loads, into a folder for the Python wheel.
//
//   node scripts/build-python-engine.mjs FOLDER
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { bundle, manifest, root } from './bundle.mjs';

const NOT_FOR_RUNNING = /\.(?:[cm]?ts|map)$|^(?:node_modules|dist-types|(?:readme|changelog)\.md)$/i;

const folder = process.argv[2];
await bundle(folder);
const { name, version, license } = manifest;
writeFileSync(join(folder, 'package.json'), JSON.stringify({ name, version, license, type: 'module' }));
cpSync(join(root, 'LICENSE'), join(folder, 'LICENSE'));

// The lock file counts an optional dependency that the tests also need as one for development.
const optional = Object.keys(manifest.optionalDependencies ?? {}).map((name) => `node_modules/${name}`);
const { packages } = JSON.parse(readFileSync(join(root, 'package-lock.json'), 'utf8'));
for (const [path, { dev }] of Object.entries(packages)) {
  const source = join(root, path);
  const isForRunning = path !== '' && (!dev || optional.includes(path));
  if (!isForRunning || !existsSync(source)) continue;
  const filter = (file) => file === source || !NOT_FOR_RUNNING.test(basename(file));
  cpSync(source, join(folder, path), { recursive: true, dereference: true, filter });
}
