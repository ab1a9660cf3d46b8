/** What `--batch-api` itself takes in time and memory, against a provider whose jobs end at once. */
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Figure } from './local.ts';
import { ROOT, runOnce, SCRATCH } from './measure.ts';

const MOST_MEGABYTES = 400;
const WORK = [
  { work: '10,000 rows through a chain of three columns', rows: 10_000, columns: 3, promptBytes: 400 },
  { work: '60,000 prompts of 4.5 KB, which pass the size of one job', rows: 60_000, columns: 1, promptBytes: 4_500 },
];

function jobOf({ rows, columns, promptBytes }: (typeof WORK)[number]): object {
  const chain = Array.from({ length: columns }, (_, at) => ({
    name: `c${at + 1}`,
    column_type: 'llm-text',
    model_alias: 'm',
    prompt: `{{ c${at} }} ${'word '.repeat(promptBytes / 5)}`,
  }));
  const first = { name: 'c0', column_type: 'sampler', sampler_type: 'uuid', params: {} };
  const model_configs = [{ alias: 'm', model: 'm', provider: 'local' }];
  return { num_records: rows, batch_api: true, config: { model_configs, columns: [first, ...chain] } };
}

export async function batchApi(): Promise<Figure[]> {
  mkdirSync(SCRATCH, { recursive: true });
  const [job, providers, out] = ['job.json', 'providers.json', 'out'].map((name) => join(SCRATCH, name));
  const figures: Figure[] = [];
  for (const provider_type of ['openai', 'anthropic']) {
    const entry = join(ROOT, 'bench/batch-server.ts');
    const server = spawn(process.execPath, ['--import', 'tsx', entry], { stdio: ['pipe', 'pipe', 'inherit'] });
    try {
      const endpoint = `http://127.0.0.1:${Number((await once(server.stdout, 'data'))[0])}/v1`;
      writeFileSync(
        providers,
        JSON.stringify({ providers: [{ name: 'local', provider_type, endpoint, batch_api: true }] }),
      );
      for (const one of WORK) {
        writeFileSync(job, JSON.stringify(jobOf(one)));
        const args = [join(ROOT, 'dist/cli.js'), 'create', job, '--providers', providers, '--out', out];
        const { seconds, megabytes } = runOnce({ args, out });
        assert.equal(
          JSON.parse(readFileSync(join(out, 'result.json'), 'utf8')).usage.m.requests,
          one.rows * one.columns,
        );
        figures.push({
          work: `${provider_type}'s batch API: ${one.work}`,
          ours: `${seconds.toFixed(1)} s`,
          baseline: '',
          result: `${Math.round(megabytes)} MB`,
          target: `under ${MOST_MEGABYTES} MB`,
          met: megabytes < MOST_MEGABYTES,
        });
      }
    } finally {
      server.kill();
    }
  }
  return figures;
}
