import { chmodSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

export const root = fileURLToPath(new URL('..', import.meta.url));
export const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

/**
 * What an ordinary run loads. One file of these starts several times faster than their hundreds of modules.
 * Mind that `import()` of a bundled CommonJS library gives only its `default`.
 */
// biome-ignore format: a list of names
const BUNDLED = [
  'ajv', 'commander', 'd3-random', 'hyparquet', 'hyparquet-compressors', 'hyparquet-writer', 'jsonpath-rfc9535',
  'picomatch', 'picocolors', 'fast-string-width', 'undici', 'fast-wrap-ansi', 'yaml', 'zod',
  '@hono/node-server', 'hono', 'tinyqueue', 'p-limit',
];

const dependencies = Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies });

const SHARED = {
  absWorkingDir: root,
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  external: dependencies.filter((name) => !BUNDLED.includes(name)),
  minifySyntax: true,
  legalComments: 'none',
  metafile: true,
  logLevel: 'warning',
};

/** Writes `cli.js`, `index.js` and what they load. The folder must lie where the dependencies resolve. */
export async function bundle(outdir) {
  const [modules, program] = await Promise.all([
    bundleModules(outdir),
    bundleProgram(join(outdir, 'chunks/program.cjs')),
    build({ ...SHARED, entryPoints: { cli: 'packages/fanmill/src/cli/launch.ts' }, outdir, format: 'esm' }),
  ]);
  chmodSync(join(outdir, 'cli.js'), 0o755);
  const inputs = Object.keys({ ...modules.metafile.inputs, ...program.metafile.inputs });
  writeFileSync(join(outdir, 'THIRD_PARTY_LICENSES'), licencesOf(inputs));
}

/** The SDK, the worker thread and the Python package's engine, split so that what a job doesn't use is not loaded. */
function bundleModules(outdir) {
  return build({
    ...SHARED,
    entryPoints: {
      index: 'packages/fanmill/src/index.ts',
      'chunks/fanmill-thread': 'packages/fanmill/src/thread.ts',
      'chunks/fanmill-python': 'packages/fanmill/src/python-engine/main.ts',
    },
    outdir,
    chunkNames: 'chunks/[name]-[hash]',
    splitting: true,
    format: 'esm',
    // Bundled CommonJS libraries require Node's own modules.
    banner: {
      js: "import { createRequire as _createRequire } from 'node:module'; const require = _createRequire(import.meta.url);",
    },
  });
}

/** The CLI as one function, which `launch.ts` calls. Its parts still run only when first needed. */
async function bundleProgram(outfile) {
  const built = await build({
    ...SHARED,
    entryPoints: ['packages/fanmill/src/cli/main.ts'],
    outfile,
    format: 'cjs',
    define: { 'import.meta.url': '__moduleUrl' },
    minifyWhitespace: true,
    lineLimit: 200,
    write: false,
  });
  // A library that offers nothing to `require` must fail the build, and not a user's run: add it to BUNDLED.
  const [{ imports }] = Object.values(built.metafile.outputs);
  for (const { path, kind } of imports) {
    if (kind === 'require-call' && !path.startsWith('node:')) createRequire(import.meta.url).resolve(path);
  }
  mkdirSync(dirname(outfile), { recursive: true });
  const body = built.outputFiles[0].text
    // A cached script has no `import()` of its own.
    .replace(/(?<![\w$.])import\(/g, '__import(')
    // ASCII needs no decoding. esbuild leaves the rest in patterns and tagged templates, where an escape means the same
    // as long as `String.raw` is used only to make patterns.
    .replace(/[\u0080-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  writeFileSync(outfile, `(function (require, __import, __moduleUrl) {${body}\n})`);
  return built;
}

function licencesOf(inputs) {
  const folders = new Set(inputs.flatMap((input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []));
  const notices = [...folders].map((folder) => {
    const read = (name) => readFileSync(join(root, folder, name), 'utf8');
    const { name, version, license } = JSON.parse(read('package.json'));
    const texts = readdirSync(join(root, folder)).filter((file) => /^(?:licen[sc]e|notice)/i.test(file));
    return [`${name} ${version} (${license})`, ...texts.map(read)].join('\n\n');
  });
  return notices.join(`\n${'-'.repeat(80)}\n\n`);
}
