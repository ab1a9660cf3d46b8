import { writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { openRun } from '#run';
import { openStore } from '#store';
import { folderWith } from './support/cli.ts';
import { PNG } from './support/model-server.ts';
import { listening } from './support/network.ts';
import { numbered, runtimeWith, startServing } from './support/serving.ts';

const NOWHERE = 'http://127.0.0.1:9/v1';
const id = { name: 'uid', column_type: 'sampler', sampler_type: 'uuid', params: {} };
const model = { alias: 'writer', model: 'small', provider: 'local' };
const text = { name: 'text', column_type: 'llm-text', model_alias: 'writer', prompt: 'Write.' };

const withSeed = (source: object) => ({ seed_config: { source }, columns: [id] });
const withPath = (path: string) => withSeed({ seed_type: 'local', path });
const withModel = (more: object) => ({ model_configs: [{ ...model, ...more }], columns: [text] });
const withValidator = (validator_type: string, validator_params: object) => ({
  columns: [id, { name: 'ok', column_type: 'validation', target_columns: ['uid'], validator_type, validator_params }],
});

const SEED = 'config.seed_config.source';
const MODEL = 'config.model_configs[0]';
const PARAMS = 'config.columns[1].validator_params';

// biome-ignore format: one line for each case
const REFUSED: [what: string, job: object | string, path: string, why: RegExp][] = [
  ['providers of its own', { config: withModel({}), providers: [{ name: 'local', endpoint: NOWHERE }] }, 'providers', /set by whoever runs/],
  ['an endpoint', withModel({ endpoint: NOWHERE }), `${MODEL}.endpoint`, /set by whoever runs/],
  ['an environment variable', withModel({ api_key: 'STAGE_SECRET' }), `${MODEL}.api_key`, /environment variables/],
  ['an endpoint in extra_body', withModel({ inference_parameters: { extra_body: { api_base: NOWHERE } } }), `${MODEL}.inference_parameters.extra_body.api_base`, /not allowed/],
  ['another model in extra_body', withModel({ inference_parameters: { extra_body: { model: 'large' } } }), MODEL, /model/],
  ['an unknown provider', withModel({ provider: NOWHERE }), MODEL, /provider/],
  ["a validator's URL", withValidator('remote', { endpoint_url: NOWHERE }), `${PARAMS}.endpoint_url`, /can't supply a URL/],
  ['a validator named like a built-in property', withValidator('remote', { endpoint_url: 'constructor' }), `${PARAMS}.endpoint_url`, /Known: grader/],
  ['a Hub seed', withSeed({ seed_type: 'hf', path: 'datasets/a/b/*.csv', token: 'STAGE_SECRET', endpoint: NOWHERE }), `${SEED}.seed_type`, /endpoint or read a token/],
  ['a local path', withPath('/srv/private/people.csv'), `${SEED}.path`, /local path/],
  ['a relative path', withPath('people.csv'), `${SEED}.path`, /local path/],
  ['a local folder', withSeed({ seed_type: 'file_contents', path: '/srv/private' }), `${SEED}.path`, /local path/],
  ['a URL as its seed', withPath(`${NOWHERE}/seed.csv`), `${SEED}.path`, /outside the places/],
  ['another bucket', withPath('s3://elsewhere/approved/a.csv'), `${SEED}.path`, /outside the places/],
  ['a prefix that only begins alike', withPath('s3://seeds/approved-not/a.csv'), `${SEED}.path`, /outside the places/],
  ['a glob over the prefix', withPath('s3://seeds/approved*/a.csv'), `${SEED}.path`, /outside the places/],
  ['a key with ..', withPath('s3://seeds/approved/../a.csv'), `${SEED}.path`, /"\.\."/],
  ['a key with an encoded ..', withPath('s3://seeds/approved/%2E%2e/a.csv'), `${SEED}.path`, /"\.\."/],
  ['a pattern with ..', withSeed({ seed_type: 'directory', path: 's3://seeds/approved', file_pattern: '../*' }), `${SEED}.file_pattern`, /"\.\."/],
  ['a path to its config', { config: '/srv/private/config.yaml' }, 'config', /not a path/],
  ['code as a column', { columns: [{ name: 'x', column_type: 'custom', generator_function: '() => 1' }] }, 'config.columns[0].generator_function', /can't supply code/],
  ['code as a validator', withValidator('local_callable', { validation_function: 'lambda df: df' }), `${PARAMS}.validation_function`, /can't supply code/],
  ['code as a processor', { columns: [id], processors: [{ processor_type: 'custom', name: 'p', processor_function: './p.js' }] }, 'config.processors[0].processor_function', /can't supply code/],
  ['code as a callback', { stages: [{ name: 'a', config: { columns: [id] }, on_success: 'toString' }] }, 'stages[0].on_success', /can't supply code/],
  ['a plugin file', { config: { columns: [id] }, plugins: ['./p.js'] }, 'plugins', /code/],
  ['too many rows', { config: { columns: [id] }, num_records: 101 }, 'num_records', /ceiling of 100 rows/],
  ['too many rows in a later stage', { stages: [{ name: 'a', config: { columns: [id] } }, { name: 'b', config: { columns: [{ ...id, name: 'b' }] }, num_records: 101 }] }, 'stages[1].num_records', /ceiling/],
  ['too many inline rows', { seed_config: numbered(101), columns: [id] }, `${SEED}.df`, /ceiling/],
  ['too many attempts', { config: { columns: [id] }, retry_until: { predicate_column: 'uid', max_attempts: 1_001 } }, 'retry_until.max_attempts', /limit of 1,000/],
  ['too many candidates', { config: { columns: [id] }, retry_until: { predicate_column: 'uid', max_candidate_records: 101 } }, 'retry_until.max_candidate_records', /ceiling/],
  ['too many requests at once', withModel({ inference_parameters: { max_parallel_requests: 17 } }), 'config.model_configs', /ceiling of 16/],
  ['too large a budget', { config: { columns: [id] }, budget: { max_total_tokens: 1_001 } }, 'budget.max_total_tokens', /ceiling of 1000/],
  ['too many columns', { columns: Array.from({ length: 2_001 }, (_, index) => ({ ...id, name: `c${index}` })) }, 'config.columns', /limit of 2,000 columns/],
  ['too many bytes', `"${'x'.repeat(5 * 2 ** 20)}"`, 'body', /limit of 4 MiB/],
  ['too deep a nesting', '['.repeat(200_000) + ']'.repeat(200_000), 'body', /limit of 64 levels/],
];

function startGuarded(operator: object = {}, seedPrefixes = ['s3://seeds/approved']) {
  const providers = [{ name: 'local', endpoint: NOWHERE }];
  return startServing({
    runtime: { ...runtimeWith({ providers, validators: { grader: NOWHERE }, ...operator }), readLocalImage: readFile },
    seedPrefixes,
    ceilings: { max_rows: 100, max_parallel_requests: 16, budget: { max_total_tokens: 1_000 } },
  });
}

describe('a job is refused on every route', () => {
  it.each(REFUSED)('if it gives %s', async (_what, job, path, why) => {
    const api = await startGuarded();
    for (const route of ['/runs', '/validate', '/preview']) {
      const { status, body } = await api.post(route, job);
      expect([status, body.error?.code]).toEqual([400, 'invalid_job']);
      expect(body.error.problems[0].path.slice(0, path.length)).toBe(path);
      expect(body.error.problems[0].message).toMatch(why);
    }
    expect((await api.get('/runs')).body.runs).toEqual([]);
  });
});

describe('the trust check', () => {
  it('lets in what the operator set up, and gives a job the ceiling as its budget', async () => {
    const seeds = folderWith();
    writeFileSync(join(seeds, 'a..b.csv'), 'n\n1\n');
    const api = await startGuarded({}, [seeds]);
    expect((await api.post('/validate', withValidator('remote', { endpoint_url: 'grader' }))).status).toBe(200);
    const run = await api.start(withPath(join(seeds, 'a..b.csv')));
    expect((await api.ended(run)).status).toBe('succeeded');
    const { job } = await (await openRun(openStore(join(api.out, 'runs', run)))).invocation();
    expect(job.budget).toEqual({ max_total_tokens: 1_000, max_cost_usd: null });
  });

  it("holds on a resume, and keeps the service's own files from being seeds", async () => {
    const api = await startGuarded();
    const run = await api.start({ columns: [id] });
    await api.ended(run);
    const elsewhere = withPath(join(api.out, 'control', 'running.json'));
    for (const body of [{ num_records: 101 }, { job: elsewhere }]) {
      expect((await api.post(`/runs/${run}/resume`, body)).body.error.code).toBe('invalid_job');
    }
  });

  it('fails a run whose seed turns out to be past the ceiling', async () => {
    const api = await startGuarded();
    const run = await api.start(withPath(await api.upload('long.csv', `n\n${'1\n'.repeat(101)}`)));
    expect(await api.ended(run)).toMatchObject({ status: 'failed', error: { code: 'invalid_job' } });
  });

  it.each(['/estimate', '/validate'])('refuses such a seed on %s too', async (route) => {
    const api = await startGuarded();
    const ask = async (rows) => api.post(route, withPath(await api.upload('seed.csv', `n\n${'1\n'.repeat(rows)}`)));
    expect((await ask(100)).status).toBe(200);
    expect(await ask(101)).toMatchObject({
      status: 400,
      body: { error: { code: 'invalid_job', message: expect.stringContaining('limit of 100 rows') } },
    });
  });
});

describe('a cell or a reply', () => {
  /** Answers chat and image requests, and records every other path that is asked for. */
  async function startProvider() {
    const seen = { bodies: '', downloads: [] as string[] };
    const server = createServer((request, response) => {
      request.on('data', (chunk) => (seen.bodies += chunk));
      request.on('end', () => {
        if (request.method === 'GET') seen.downloads.push(request.url!);
        const choices = [{ message: { content: 'Fine.' }, finish_reason: 'stop' }];
        response.end(JSON.stringify({ choices, data: [{ url: `${url}/generated.png` }] }));
      });
    });
    const url = `http://${await listening(server)}`;
    return { seen, url, api: await startGuarded({ providers: [{ name: 'local', endpoint: url }] }) };
  }

  it("can't make the service read a file or fetch a URL", async () => {
    const { seen, url, api } = await startProvider();
    const file = join(api.out, 'private.png');
    writeFileSync(file, Buffer.from(PNG, 'base64'));
    const columns = [{ ...text, multi_modal_context: [{ column_name: 'picture' }] }];
    const runOn = async (cell: string) => {
      const seed = await api.upload('seed.csv', `picture\n${cell}\n`);
      return api.ended(await api.start({ ...withPath(seed), model_configs: [model], columns }));
    };
    for (const path of [file, '../../private.png']) expect((await runOn(path)).error.message).toMatch(/can't be found/);
    const made = { name: 'picture', column_type: 'expression', expr: file };
    const derived = await api.start({
      config: { model_configs: [model], columns: [made, ...columns] },
      num_records: 1,
    });
    expect((await api.ended(derived)).counts).toMatchObject({ produced: 0, failed: 1 });
    expect((await runOn(`${url}/cell.png`)).status).toBe('succeeded');
    expect(seen.bodies).not.toContain(PNG);
    expect(seen.downloads).toEqual([]);
  });

  it("can't make the service download from a host that was not approved", async () => {
    const { seen, api } = await startProvider();
    const painter = { ...model, skip_health_check: true, inference_parameters: { generation_type: 'image' } };
    const config = { model_configs: [painter], columns: [{ ...text, column_type: 'image' }] };
    expect((await api.ended(await api.start({ config, num_records: 1 }))).counts.produced).toBe(0);
    expect([seen.bodies !== '', seen.downloads]).toEqual([true, []]);
  });
});
