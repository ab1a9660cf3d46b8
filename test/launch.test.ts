/** The built CLI is one script, escaped to ASCII and run from V8's bytecode. */
import { execFile } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { builtCli, folderWith, runCli } from './support/cli.ts';
import { startModelServer } from './support/model-server.ts';

test('the bytecode that a first run leaves serves the next', async () => {
  const built = dirname(await builtCli());
  const copy = mkdtempSync(`${built}-copy-`);
  onTestFinished(() => rmSync(copy, { recursive: true }));
  cpSync(built, copy, { recursive: true, filter: (path) => !path.endsWith('.cache') });
  const server = await startModelServer();
  onTestFinished(() => server.close());
  const cwd = folderWith({
    'providers.json': [server.provider],
    'job.json': {
      model_configs: [{ alias: 'a', model: 'm', provider: 'local' }],
      columns: [{ name: 'text', column_type: 'llm-text', model_alias: 'a', prompt: 'Hello' }],
    },
  });
  const cachesAfterRun = async (out: string) => {
    const args = ['create', 'job.json', '-n', '1', '--providers', 'providers.json', '--out', out];
    await promisify(execFile)(process.execPath, [join(copy, 'cli.js'), ...args], { cwd });
    const names = readdirSync(join(copy, 'chunks')).filter((name) => name.endsWith('.cache'));
    return names.map((name) => statSync(join(copy, 'chunks', name)).mtimeMs);
  };
  const first = await cachesAfterRun('first');
  expect(first).toHaveLength(1);
  expect(await cachesAfterRun('second')).toEqual(first);
});

test('patterns keep the letters that they have beyond ASCII', async () => {
  const sentences = ['「一二三四五六七八九。」', '一二三四五六七八九十。'];
  const config = {
    seed_config: { source: { seed_type: 'local', path: 'seed.jsonl' } },
    columns: [{ name: 'copy', column_type: 'expression', expr: '{{ passage }}' }],
  };
  const reshape = [{ type: 'chunk', column: 'text', as: 'passage', max_chars: 15 }];
  const cwd = folderWith({
    'seed.jsonl': `${JSON.stringify({ text: sentences.join('') })}\n`,
    'job.json': { stages: [{ name: 'passages', reshape, config }] },
  });
  const { json } = await runCli(['preview', 'job.json', '--json'], { cwd });
  expect(json).toMatchObject({ records: sentences.map((copy) => ({ copy })) });
});
