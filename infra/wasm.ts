/** Puts WebAssembly files where the bundled modules that load them will look. */
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { type Plugin, transform } from 'esbuild';

const ASKS_WHERE_IT_IS = /__dirname|__filename|import\.meta\.(?:url|dirname|filename)/;
const NAMED_WASM = /(?<=['"`])[^'"`\n]+\.wasm(?=['"`])/g;
const NOT_A_PLUGIN = /(?:^|\/)node_modules\/|^(?:packages|functions)\//;

/** Defines `__placeOf`, for the top of every bundled file. */
export const PLACE_OF = `const __placeOf = (path) => {
  const [paths, urls] = [require('node:path'), require('node:url')];
  const filename = paths.join(import.meta.dirname, path);
  return { filename, dirname: paths.dirname(filename), url: urls.pathToFileURL(filename).href };
};`;

/**
 * A plugin's modules are told that they lie under `plugins/`, laid out as in the project, and their `.wasm` files are
 * copied there. So relative paths hold, and two files of one name stay apart.
 */
export function pluginsKeepTheirPlace(outdir: string): Plugin {
  const define = {
    __dirname: '__place.dirname',
    __filename: '__place.filename',
    'import.meta.dirname': '__place.dirname',
    'import.meta.filename': '__place.filename',
    'import.meta.url': '__place.url',
  };
  return {
    name: 'plugins keep their place',
    setup: (bundler) =>
      bundler.onLoad({ filter: /\.[cm]?[jt]s$/ }, async ({ path }) => {
        if (!isPlugin(path)) return undefined;
        const source = readFileSync(path, 'utf8');
        if (!ASKS_WHERE_IT_IS.test(source)) return undefined;
        const named = (source.match(NAMED_WASM) ?? []).map((name) => resolve(dirname(path), name)).filter(existsSync);
        for (const file of [...named, ...wasmFiles(dirname(path), true)]) copy(file, join(outdir, bundledPath(file)));
        const banner = `const __place = __placeOf(${JSON.stringify(bundledPath(path))});`;
        const loader = path.endsWith('ts') ? 'ts' : 'js';
        return {
          contents: (await transform(source, { define, banner, loader, sourcefile: path, sourcemap: 'inline' })).code,
          loader: 'js',
        };
      }),
  };
}

/** Whether a module is the operator's own code. */
export function isPlugin(path: string): boolean {
  return !NOT_A_PLUGIN.test(fromRoot(path));
}

/** A package looks for its WebAssembly beside its module, which is now the bundle. */
export function copyPackagesWasm(modules: string[], outdir: string): void {
  const folders = new Set(modules.filter((path) => path.includes('node_modules/')).map((path) => dirname(path)));
  for (const folder of folders) {
    for (const file of wasmFiles(folder, false)) copy(file, join(outdir, relative(folder, file)));
  }
}

function wasmFiles(folder: string, deep: boolean): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (!entry.isDirectory()) return path.endsWith('.wasm') ? [path] : [];
    return deep && !/^\.|^node_modules$/.test(entry.name) ? wasmFiles(path, deep) : [];
  });
}

function copy(from: string, to: string): void {
  if (existsSync(to) && !readFileSync(to).equals(readFileSync(from))) {
    throw new Error(`${from} has the name of another package's WebAssembly file, and a bundle can hold only one.`);
  }
  mkdirSync(dirname(to), { recursive: true });
  copyFileSync(from, to);
}

function fromRoot(path: string): string {
  return relative('.', path).replaceAll('\\', '/');
}

function bundledPath(path: string): string {
  return `plugins/${fromRoot(path).replaceAll('../', 'up/')}`;
}
