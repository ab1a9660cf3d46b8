import { copyFileSync, linkSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { type Settings, secretNames } from '../functions/settings.ts';
import { type Build, FUNCTIONS } from './build.ts';

// What CommonJS dependencies expect to find, and an ES module lacks.
const BANNER = [
  "import { createRequire as __createRequire } from 'node:module';",
  'const require = __createRequire(import.meta.url);',
  'const __dirname = import.meta.dirname;',
].join('');

/** Splitting keeps each dynamic import out of the cold start. */
async function bundle(settingsFile: string, outdir: string): Promise<void> {
  const { metafile } = await build({
    entryPoints: FUNCTIONS.map((name) => `functions/handlers/${name}.ts`),
    outdir,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node24',
    mainFields: ['module', 'main'],
    // Names stay, so that the stack frames in a log can be read.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
    banner: { js: BANNER },
    metafile: true,
    logLevel: 'warning',
    plugins: [
      {
        name: 'deployment',
        setup: (bundler) => bundler.onResolve({ filter: /^#deployment$/ }, () => ({ path: settingsFile })),
      },
    ],
  });
  // A module that loads WebAssembly looks for it beside itself.
  for (const folder of new Set(Object.keys(metafile.inputs).map((input) => dirname(input)))) {
    if (!folder.includes('node_modules')) continue;
    for (const name of readdirSync(folder).filter((file) => file.endsWith('.wasm'))) {
      copyFileSync(join(folder, name), join(outdir, name));
    }
  }
}

/** SST writes a file of its own into the folder that it zips, so no two functions may share one. */
function share(code: string, folder: string): void {
  mkdirSync(folder);
  for (const name of readdirSync(code)) linkSync(join(code, name), join(folder, name));
}

const [settingsFile, out] = process.argv.slice(2).map((path) => resolve(path)) as [string, string];
const settings = ((await import(pathToFileURL(settingsFile).href)) as { default: Settings }).default;
rmSync(out, { recursive: true, force: true });
await bundle(settingsFile, join(out, 'code'));
for (const name of FUNCTIONS) share(join(out, 'code'), join(out, name));

const { operator, plugins: _, ...plain } = settings;
const summary: Build['settings'] = { ...plain, secrets: secretNames(settings), personas: operator.personas };
writeFileSync(join(out, 'settings.json'), JSON.stringify(summary));
