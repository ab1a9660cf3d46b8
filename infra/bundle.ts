import { linkSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { type Settings, stackSettings } from '../functions/settings.ts';
import { type Build, FUNCTIONS } from './build.ts';
import { copyPackagesWasm, isPlugin, PLACE_OF, pluginsKeepTheirPlace } from './wasm.ts';

// What CommonJS modules expect to find, and an ES module lacks. esbuild renames a module's own `require`, and
// replaces the other two only where a module has none of its own.
const REQUIRE = "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);";
const DEFINE = { __dirname: 'import.meta.dirname', __filename: 'import.meta.filename' };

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
    banner: { js: REQUIRE + PLACE_OF },
    define: DEFINE,
    sourcemap: true,
    sourcesContent: false,
    metafile: true,
    logLevel: 'warning',
    plugins: [
      {
        name: 'deployment',
        setup: (bundler) => bundler.onResolve({ filter: /^#deployment$/ }, () => ({ path: settingsFile })),
      },
      pluginsKeepTheirPlace(outdir),
    ],
  });
  // A lost row's reason names the line of the plugin that threw. Other maps would only slow a cold start.
  for (const [file, { inputs }] of Object.entries(metafile.outputs)) {
    if (file.endsWith('.mjs') && !Object.keys(inputs).some(isPlugin)) rmSync(`${file}.map`);
  }
  copyPackagesWasm(Object.keys(metafile.inputs), outdir);
}

/** SST writes a file of its own into the folder that it zips, so no two functions may share one. */
function share(code: string, folder: string): void {
  mkdirSync(folder);
  for (const entry of readdirSync(code, { withFileTypes: true })) {
    (entry.isDirectory() ? share : linkSync)(join(code, entry.name), join(folder, entry.name));
  }
}

const [settingsFile, out] = process.argv.slice(2).map((path) => resolve(path)) as [string, string];
const settings = ((await import(pathToFileURL(settingsFile).href)) as { default: Settings }).default;
rmSync(out, { recursive: true, force: true });
await bundle(settingsFile, join(out, 'code'));
for (const name of FUNCTIONS) share(join(out, 'code'), join(out, name));

const summary: Build['settings'] = stackSettings(settings);
writeFileSync(join(out, 'settings.json'), JSON.stringify(summary));
