#!/usr/bin/env node
// The `fanmill` command. It runs the program as one script and keeps V8's bytecode beside it. Node 20 has no compile
// cache, and on Node 24 a run of ten calls takes 0.58 s of CPU with this one and 0.71 s with Node's own.
import { collectGarbageSooner, optimiseParserLater } from '../v8-flags.ts';

// An `import` of Node's own modules would load all of their lazy parts.
const fs = process.getBuiltinModule('node:fs');
const { createRequire } = process.getBuiltinModule('node:module');
const { fileURLToPath } = process.getBuiltinModule('node:url');
const { Script } = process.getBuiltinModule('node:vm');

type Program = (require: NodeJS.Require, importModule: (name: string) => Promise<unknown>, moduleUrl: string) => void;

const LONG_RUN_MS = 3000;

const programUrl = new URL('chunks/program.cjs', import.meta.url);
const filename = fileURLToPath(programUrl);
const cacheFile = `${filename}.${process.version}-${process.arch}.cache`;

function readCache(): Buffer | undefined {
  try {
    return fs.readFileSync(cacheFile);
  } catch {
    return undefined;
  }
}

function writeCache(script: InstanceType<typeof Script>): void {
  const draft = `${filename}.${process.pid}.cache`;
  try {
    fs.accessSync(new URL('.', programUrl), fs.constants.W_OK);
    fs.writeFileSync(draft, script.createCachedData());
    fs.renameSync(draft, cacheFile);
  } catch {
    // An install that can't be written to is compiled each time.
  }
}

const cachedData = readCache();
const script = new Script(fs.readFileSync(filename, 'latin1'), { filename, cachedData });
// Only functions that have run are in the cache, so it is taken after a whole run, or well into a long one.
let wantsCache = (!cachedData || script.cachedDataRejected) && ['create', 'preview'].includes(process.argv[2] ?? '');
process.on('exit', (code) => {
  if (wantsCache && code === 0 && !process.argv.some((word) => word === '--help' || word === '-h')) writeCache(script);
});
setTimeout(() => {
  if (wantsCache) writeCache(script);
  wantsCache = false;
  collectGarbageSooner();
}, LONG_RUN_MS).unref();
if (!wantsCache) optimiseParserLater();
(script.runInThisContext() as Program)(createRequire(programUrl), (name) => import(name), programUrl.href);
