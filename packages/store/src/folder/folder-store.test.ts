import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { buildSync } from 'esbuild';
import { afterAll, afterEach, beforeEach, expect, test, vi } from 'vitest';
import { collect } from '#base';
import { StoreError } from '#schema';
import { FolderStore } from '../index.ts';

vi.mock('node:fs', async (original) => {
  const real = await original<typeof fs>();
  return { ...real, linkSync: vi.fn(real.linkSync) };
});

const scratch = fs.mkdtempSync(join(tmpdir(), 'fanmill-folder-'));
const bundle = join(scratch, 'store.cjs');
buildSync({
  entryPoints: [join(import.meta.dirname, 'folder-store.ts')],
  outfile: bundle,
  bundle: true,
  platform: 'node',
});

let root: string;
beforeEach(() => void (root = fs.mkdtempSync(join(scratch, 'root-'))));
afterEach(() => void vi.mocked(fs.linkSync).mockReset());
afterAll(() => fs.rmSync(scratch, { recursive: true }));

const onDisk = (folder = root) => fs.readdirSync(folder, { recursive: true, encoding: 'utf8' }).sort();
const listed = async (store: FolderStore, prefix = '') => (await collect(store.list(prefix))).map(({ key }) => key);

/** Runs code in a process of its own, with `store` open on the same folder. */
async function elsewhere(code: string) {
  const script = `const store = new (require(process.argv[1]).FolderStore)(process.argv[2]); (async () => { ${code} })()`;
  const child = spawn(process.execPath, ['-e', script, bundle, root], { stdio: ['ignore', 'pipe', 'inherit'] });
  const [printed, [, signal]] = await Promise.all([text(child.stdout), once(child, 'exit')]);
  return { printed, signal };
}

test('processes that race to increment a counter lose no update', async () => {
  await new FolderStore(root).put('a/counter', '0');
  const increment = `for (let won = 0; won < 100; ) {
    const { body, tag } = await store.get('a/counter');
    if (await store.put('a/counter', String(Number(body) + 1), { ifTag: tag })) won++;
  }`;
  await Promise.all([1, 2, 3].map(() => elsewhere(increment)));
  expect(fs.readFileSync(join(root, 'a/counter'), 'utf8')).toBe('300');
  expect(onDisk()).toEqual(['a', 'a/counter']);
});

test.each([
  [1, 'ours'],
  [2, 'ours'],
  [3, 'theirs'],
])('a process killed at rename %i of a conditional write holds up no one', async (fatal, winner) => {
  const store = new FolderStore(root);
  await new FolderStore(root).put('a/k', 'old');
  const { tag } = (await store.stat('a/k'))!;
  const { signal } = await elsewhere(`
    const fs = require('node:fs'), rename = fs.renameSync;
    let renames = 0;
    fs.renameSync = (...paths) => (++renames === ${fatal} ? process.kill(process.pid, 'SIGKILL') : rename(...paths));
    await store.put('a/k', 'theirs', { ifTag: '${tag}' });`);
  expect([signal, await listed(store)]).toEqual(['SIGKILL', ['a/k']]);
  expect(await store.put('a/k', 'ours', { ifTag: tag })).toBe(winner === 'ours');
  expect((await store.get('a/k'))?.body.toString()).toBe(winner);
  expect(onDisk()).toEqual(['a', 'a/k']);
});

test('a kill keeps every line of a log, and no part of a stream', async () => {
  await elsewhere(`
    store.openLog('journal').append('paid for');
    await store.putStream('parquet-files/x', (async function* () { yield 'half'; process.kill(process.pid, 'SIGKILL'); })());`);
  const store = new FolderStore(root);
  expect(await collect(store.list(''))).toEqual([{ key: 'journal', size: 9 }]);
  await store.put('next', '');
  expect(onDisk()).toEqual(['journal', 'next']);
});

test('a copy is a file of its own, also of one behind a symbolic link', async () => {
  const store = new FolderStore(root);
  await store.put('real', 'x');
  fs.symlinkSync('real', join(root, 'a'));
  await store.copy('a', 'b/c', { ifTag: null });
  expect(fs.statSync(join(root, 'b/c')).nlink).toBe(1);
});

test('copies and conditions hold on a file system without hard links', async () => {
  vi.mocked(fs.linkSync).mockImplementation(() => {
    throw Object.assign(new Error('operation not permitted'), { code: 'EPERM' });
  });
  const store = new FolderStore(root);
  expect([await store.put('a', '1', { ifTag: null }), await store.put('a', '2', { ifTag: null })]).toEqual([
    true,
    false,
  ]);
  expect(await store.copy('a', 'b/c', { ifTag: null })).toBe(true);
  expect([fs.readFileSync(join(root, 'b/c'), 'utf8'), onDisk()]).toEqual(['1', ['a', 'b', 'b/c']]);
});

test('reading creates no folder, and removing prunes those that the store made', async () => {
  const store = new FolderStore(join(root, 'new/run'));
  await Promise.all([store.get('a'), store.stat('a'), listed(store), store.put('a', '', { ifTag: 'stale' })]);
  expect(onDisk()).toEqual([]);
  await store.put('x/y/z', '');
  await store.put('x/kept', '');
  await store.child('x').remove(['y/z']);
  expect(onDisk()).toEqual(['new', 'new/run', 'new/run/x', 'new/run/x/kept']);
  await store.remove(['x/kept']);
  expect(onDisk()).toEqual([]);
});

test('lists from the root of the disk, follows links to files, and no others', async () => {
  fs.writeFileSync(join(root, 'seed-1.csv'), 'a');
  fs.symlinkSync('seed-1.csv', join(root, 'seed-2.csv'));
  fs.symlinkSync('nowhere', join(root, 'seed-3.csv'));
  fs.symlinkSync('.', join(root, 'seed-loop'));
  const prefix = `${root.slice(1)}/seed-`;
  expect(await listed(new FolderStore('/'), prefix)).toEqual([`${prefix}1.csv`, `${prefix}2.csv`]);
});

test('a fault of the disk is a StoreError that names the file', async () => {
  const store = new FolderStore(root);
  await store.put('file', '');
  await expect(store.put('file/x', '')).rejects.toThrow(`Could not write ${root}/file/x`);
  await expect(store.put('file/x/y', '', { ifTag: null })).rejects.toThrow(StoreError);
  expect(() => store.openLog('file/log').append('a')).toThrow(StoreError);
  expect(onDisk()).toEqual(['file']);
});
