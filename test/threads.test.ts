import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folderWith, runCli } from './support/cli.ts';

const COUNT_THREADS = `
  require('node:os').availableParallelism = () => 2;
  process.on('worker', () => console.error('a thread began'));`;

const jobWith = (workers) => ({
  num_records: 200_000,
  random_seed: 3,
  capture_terminal_failures: true,
  run_config: { non_inference_max_parallel_workers: workers, buffer_size: 10_000 },
  columns: [
    { name: 'n', column_type: 'sampler', sampler_type: 'uniform', params: { low: 0, high: 5000 } },
    { name: 'lossy', column_type: 'expression', expr: "{{ 'kept' if n >= 1 }}" },
  ],
});

test('worker threads give the files and failures of one thread', async () => {
  const cwd = folderWith({ '1.json': jobWith(1), '2.json': jobWith(2), 'count.cjs': COUNT_THREADS });
  const env = { NODE_OPTIONS: '--require ./count.cjs' };
  const create = async (name) => {
    const { json, stderr } = await runCli(['create', `${name}.json`, '--out', name, '--json'], { cwd, env });
    const folder = join(cwd, name, 'parquet-files');
    const files = readdirSync(folder).map((file) => readFileSync(join(folder, file), 'base64'));
    return {
      counts: json.counts,
      failures: json.terminal_failures,
      files,
      hadThread: stderr.includes('a thread began'),
    };
  };
  const [alone, together] = await Promise.all([create('1'), create('2')]);

  expect(alone).toMatchObject({ hadThread: false, files: { length: 20 } });
  expect(alone.failures.length).toBeGreaterThan(10);
  expect(together).toEqual({ ...alone, hadThread: true });
});
