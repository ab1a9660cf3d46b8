/** Reusing a run whose seed now comes in reverse, beside the same job on a model that answers at once. */
import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Figure } from './local.ts';
import { ROOT, runOnce, type Sample, SCRATCH } from './measure.ts';

const ROWS = Number(process.env.FANMILL_BENCH_ROWS ?? 1_000_000);
const MOST_MEGABYTES = 400;

const JOB = {
  seed_id_column: 'id',
  config: {
    model_configs: [{ alias: 'a', model: 'm', provider: 'mock', inference_parameters: { max_parallel_requests: 64 } }],
    columns: [
      { name: 'tone', column_type: 'sampler', sampler_type: 'category', params: { values: ['dry', 'warm', 'brisk'] } },
      { name: 'reply', column_type: 'llm-text', model_alias: 'a', prompt: 'Answer in a {{ tone }} way: {{ message }}' },
      { name: 'size', column_type: 'expression', dtype: 'int', expr: '{{ reply | length }}' },
    ],
  },
};

function create(name: string, ids: number[], ...flags: string[]): Sample {
  const [job, seed, out] = ['reuse.json', `${name}.csv`, name].map((file) => join(SCRATCH, file)) as [
    string,
    string,
    string,
  ];
  writeFileSync(job, JSON.stringify(JOB));
  writeFileSync(
    seed,
    ['id,message', ...ids.map((id) => `T-${id},Order ${id} came a day late and its box was wet.`)].join('\n'),
  );
  return runOnce({
    args: [join(ROOT, 'dist/cli.js'), 'create', job, '--simulate', '--seed', seed, '--out', out, ...flags],
    out,
  });
}

function measure(rows: number): { fresh: Sample; reusing: Sample } {
  const ids = Array.from({ length: rows }, (_, id) => id);
  const fresh = create('earlier', ids);
  const reusing = create('later', ids.reverse(), '--reuse', join(SCRATCH, 'earlier'));
  const { reuse, usage } = JSON.parse(readFileSync(join(SCRATCH, 'later/result.json'), 'utf8'));
  assert.deepEqual([reuse.columns.reply, usage], [{ reused: rows, computed: 0 }, {}]);
  return { fresh, reusing };
}

export function reuse(): Figure[] {
  mkdirSync(SCRATCH, { recursive: true });
  const [tenth, { fresh, reusing }] = [measure(ROWS / 10).reusing, measure(ROWS)];
  const shown = ({ seconds, megabytes }: Sample): string => `${seconds.toFixed(1)} s, ${Math.round(megabytes)} MB`;
  const against = (baseline: string, other: Sample, most: number): Figure => ({
    work: `reusing ${ROWS.toLocaleString('en')} rows in reverse`,
    ours: shown(reusing),
    baseline: `${baseline}: ${shown(other)}`,
    result: `${(reusing.seconds / other.seconds).toFixed(2)}×`,
    target: `at most ${most}×, under ${MOST_MEGABYTES} MB`,
    met: reusing.seconds <= most * other.seconds && reusing.megabytes < MOST_MEGABYTES,
  });
  return [against('the same job on the simulated model', fresh, 2), against('a tenth', tenth, 12)];
}
