import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { describe, expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { type CreateOptions, DamagedRunError, Fanmill, InvalidJobError } from '#fanmill';
import { folderWith, runCli } from './support/cli.ts';
import { HUB_TOKEN, startHub } from './support/hub-server.ts';
import { startModelServer } from './support/model-server.ts';
import { numbered, pluginJob, startServing, steeredPlugins } from './support/serving.ts';
import { until } from './support/until.ts';

const REPO = 'acme/towns';
const DESCRIPTIONS = ['README.md', 'builder_config.json', 'metadata.json'];
const part = (index: number) => `parquet-files/batch_0000${index}.parquet`;
const expression = (name: string, expr: string, more = {}) => ({ name, column_type: 'expression', expr, ...more });
const jobOf = (rows: number, columns: object[], config = {}) => ({ seed_config: numbered(rows), columns, ...config });
const retrying = (expr: string, on_exhausted: string) => ({
  config: jobOf(6, [expression('ok', expr, { dtype: 'bool' })]),
  retry_until: { predicate_column: 'ok', max_attempts: 2, on_exhausted },
});

async function setUp(files = {}) {
  const hub = await startHub();
  const folder = folderWith(files);
  const env = { HF_ENDPOINT: hub.url, HF_TOKEN: HUB_TOKEN, HF_HOME: join(folder, 'hf'), HF_TOKEN_PATH: '' };
  const { steering, runtime } = steeredPlugins();
  const fanmill = new Fanmill({ env, plugins: runtime.plugins });
  let runs = 0;
  const text = (path: string) => String(hub.repos.get(REPO)?.files.get(path));
  return {
    hub,
    folder,
    env,
    fanmill,
    steering,
    text,
    create: (job: object, options: CreateOptions = {}) =>
      fanmill.create(job, { out: join(folder, `run-${++runs}`), ...options }),
    paths: () => [...(hub.repos.get(REPO)?.files.keys() ?? [])].sort(),
    frontMatter: () => parse(text('README.md').split(/^---$/m)[1], { version: '1.1' }),
    /** The rows on the Hub under a pattern, by another reader than ours. */
    rowsAt: async (pattern: string) => {
      const copy = folderWith(Object.fromEntries(hub.repos.get(REPO).files));
      const database = await DuckDBInstance.create();
      onTestFinished(() => database.closeSync());
      const read = await (await database.connect()).runAndReadAll('from read_parquet($1)', [join(copy, pattern)]);
      return read.getRowObjectsJson();
    },
  };
}

describe('a push', () => {
  it('uploads a partial run privately, with a card that counts the published rows, and no ids of failures', async () => {
    const { hub, create, paths, text, frontMatter, rowsAt } = await setUp();
    const run = await create(pluginJob('picky', 20, { run_config: { buffer_size: 10 } }));
    await run.report(join(run.location, 'report.html'));

    const pushed = await run.push(REPO, { license: 'mit', tags: ['towns'] });

    expect(pushed).toEqual({ url: `${hub.url}/datasets/${REPO}`, public: false, rows: 18, uploaded: 5, removed: 0 });
    expect(hub.repos.get(REPO)).toMatchObject({ private: true, commits: { length: 1 } });
    expect(paths()).toEqual([...DESCRIPTIONS, part(0), part(1)]);
    expect(frontMatter()).toEqual({
      license: 'mit',
      tags: ['synthetic', 'fanmill', 'towns'],
      size_categories: ['n<1K'],
      configs: [
        { config_name: 'data', default: true, data_files: [{ split: 'train', path: 'parquet-files/batch_*.parquet' }] },
      ],
    });
    const uploaded = await rowsAt(frontMatter().configs[0].data_files[0].path);
    expect(uploaded.map(({ id }) => id)).toEqual((await run.rows()).map(({ id }) => id));
    for (const line of ['**18 rows**', '**Partial.**', '| 20 | 18 | 2 | 0 | 0 | 0 |', '| made | custom_error | 2 |']) {
      expect(text('README.md')).toContain(line);
    }
    expect(text('README.md')).not.toMatch(/Simulated|Biased/);
    expect(paths().map(text).join()).not.toContain('14E0');
  });

  it('warns of bias, and counts a result with no rows as 0', async () => {
    const { create, text, rowsAt } = await setUp();
    await (await create(retrying('{{ n > 2 }}', 'return_partial'))).push(REPO);
    expect(text('README.md')).toMatch(/\*\*4 rows\*\*[^]*\*\*Biased\.\*\* 2 rows never passed/);

    const pushed = await (await create(retrying('{{ n > 9 }}', 'return_partial'))).push(REPO);
    expect(pushed.rows).toBe(0);
    expect(text('README.md')).toContain('**0 rows**');
    expect(await rowsAt('parquet-files/*.parquet')).toEqual([]);
  });

  it('sends images and processor outputs but no dropped column, and says that the run was simulated', async () => {
    const { create, paths, text, frontMatter, rowsAt } = await setUp();
    const model_configs = [
      { alias: 'painter', provider: 'openai', model: 'paint', inference_parameters: { generation_type: 'image' } },
    ];
    const columns = [
      { name: 'picture', column_type: 'image', model_alias: 'painter', prompt: 'Town {{ n }}' },
      expression('secret', 'hidden {{ n }}', { drop: true }),
    ];
    const transform = (name: string) => ({ processor_type: 'schema_transform', name, template: { text: '#{{ n }}' } });
    const config = jobOf(2, columns, { model_configs, processors: [transform('data'), transform('chat [v2]')] });
    const run = await create({ config }, { simulate: true });
    await run.push(REPO);

    for (const { picture } of await run.rows()) expect(paths()).toEqual(expect.arrayContaining([picture].flat()));
    expect(paths().join()).not.toMatch(/dropped|_work/);
    const { configs, tags } = frontMatter();
    expect(configs.map(({ config_name }) => config_name).sort()).toEqual(['chat [v2]', 'data', 'data_processor']);
    for (const { data_files } of configs.slice(1)) {
      expect(await rowsAt(data_files[0].path)).toEqual([{ text: '#1' }, { text: '#2' }]);
    }
    expect(tags).toContain('simulated');
    expect(text('README.md')).toContain('**Simulated.**');
  });

  it("gives a workflow's data set alone, with the ledger of each stage", async () => {
    const { create, paths, text } = await setUp();
    const stages = [
      { name: 'first', config: pluginJob('picky', 8).config },
      { name: 'second', config: { columns: [expression('line', 'Made {{ made }}')] } },
    ];
    await (await create({ stages })).push(REPO);
    expect(paths()).toEqual([...DESCRIPTIONS, part(0)]);
    expect(text('README.md')).toContain('| first | 8 | 7 | 1 | 0 | 0 | 0 |\n| second | 7 | 7 | 0 | 0 | 0 | 0 |');
  });

  it("removes what an earlier push left over, and nobody else's files", async () => {
    const { hub, create, paths, text, rowsAt } = await setUp();
    const large = await create(pluginJob('picky', 20, { run_config: { buffer_size: 5 } }));
    await large.push(REPO, { include_failures: true });
    expect(text('failures.jsonl')).toContain('"14E0"');
    for (const path of ['LICENSE', 'images/logo.png']) hub.repos.get(REPO).files.set(path, Buffer.from('mine'));

    const pushed = await (await create(pluginJob('picky', 3))).push(REPO);

    expect(pushed.removed).toBe(4);
    expect(paths()).toEqual(['LICENSE', 'images/logo.png', ...DESCRIPTIONS, part(0)].sort());
    expect(await rowsAt('parquet-files/*.parquet')).toHaveLength(3);
  });

  it('splits many files over commits with the card last, and goes on after a break without sending parts twice', async () => {
    const { hub, create, paths } = await setUp();
    const run = await create({ config: jobOf(205, [expression('m', '{{ n }}')]), run_config: { buffer_size: 1 } });
    let notices = 0;
    const onNotice = () => {
      if (++notices === 2) hub.failing = /commit/;
    };
    await expect(run.push(REPO, { onNotice })).rejects.toThrow(/503.*Push again/);
    expect(paths()).not.toContain('README.md');

    hub.failing = null;
    await run.push(REPO);
    expect(paths()).toHaveLength(208);
    expect(hub.repos.get(REPO).commits.at(-1)).toEqual(expect.arrayContaining(DESCRIPTIONS));
    expect(hub.requests.filter((route) => route.startsWith('PUT'))).toHaveLength(205);
  });

  it("keeps users' text as text in the card", async () => {
    const { create, text, frontMatter } = await setUp();
    const name = '<img src=x> | [a](http://b.test)\n# $x$';
    const seed = [{ [name]: 1, n: 1 }];
    const tags = ['no', 'a: b\n---\nlicense: mit', '\u2028*x'.repeat(2)];
    const run = await create({ columns: [expression('snake_case', '{{ n }}')] }, { seed });
    await run.push(REPO, { tags, description: '---\n\n1. <b>One</b> *two*\nwww.c.test' });

    expect(frontMatter().tags.slice(2)).toEqual(tags.map((tag) => tag.trim()));
    expect(frontMatter()).not.toHaveProperty('license');
    expect(text('README.md')).toContain(
      String.raw`| \<img src=x\> \| \[a\](http\://b.test)\\n\# \$x\$ | int64 | seed |`,
    );
    expect(text('README.md')).toContain('\\---\n\n1\\. \\<b\\>One\\</b\\> \\*two\\* www\\.c.test\n');
    expect(text('README.md')).toContain('| snake_case | string | expression |');
  });

  it("leaves the seed's folder and a validator's URL out of the config", async () => {
    const { create, folder, text } = await setUp({ 'towns.csv': 'n\n1\n' });
    const validator = await startModelServer(() => ({ body: { data: [{ is_valid: true }] } }));
    onTestFinished(() => validator.close());
    const check = {
      name: 'check',
      column_type: 'validation',
      target_columns: ['n'],
      validator_type: 'remote',
      validator_params: { endpoint_url: `${validator.url}?key=secret` },
    };
    await (await create({ columns: [check] }, { seed: join(folder, 'towns.csv') })).push(REPO);

    expect(JSON.parse(text('builder_config.json')).data_designer.seed_config.source.path).toBe('towns.csv');
    expect(DESCRIPTIONS.map(text).join()).not.toMatch(new RegExp(`secret|127\\.0|${folder}`));
  });

  it('reads a remote run through its API', async () => {
    const { hub, rowsAt } = await setUp();
    const api = await startServing({ runtime: steeredPlugins().runtime });
    const run = await Fanmill.remote(api.url, { token: api.token }).create(pluginJob('picky', 8));
    await run.push(REPO, { endpoint: hub.url, token: HUB_TOKEN });
    expect(await rowsAt('parquet-files/*.parquet')).toHaveLength(7);
  });

  it('never writes to a repository that is more or less public than asked', async () => {
    const { hub, create } = await setUp();
    const run = await create(pluginJob('picky', 2));
    await run.push(REPO, { public: true });
    await run.push('acme/closed');
    await expect(run.push(REPO)).rejects.toThrow('is public. Add --public');
    await expect(run.push('acme/closed', { public: true })).rejects.toThrow('is private.');
    expect([...hub.repos.values()].map((repo) => [repo.private, repo.commits.length])).toEqual([
      [false, 1],
      [true, 1],
    ]);
  });

  it('tells of a refused token or a failed upload without showing the token or a signed link', async () => {
    const { hub, create } = await setUp();
    const run = await create(pluginJob('picky', 2));
    await expect(run.push(REPO, { token: 'hf_wrong' })).rejects.toMatchObject({
      message: `The Hub answered with HTTP 401 (Invalid credentials). Check that the token may write to ${REPO}.`,
    });
    hub.failing = /PUT/;
    await expect(run.push(REPO)).rejects.toMatchObject({
      message: 'The Hub answered with HTTP 503. Push again to go on.',
    });
  });
});

describe('before any request, a push refuses', () => {
  it('a run that is going, stopped, failed, exhausted, a preview, or short of a part', async () => {
    const { hub, create, fanmill, folder, steering } = await setUp();
    const stop = new AbortController();
    const going = create(pluginJob('held', 2), { signal: stop.signal }).catch(() => {});
    await until(() => steering.holding > 0);
    const held = await fanmill.open(join(folder, 'run-1'));
    await expect(held.push(REPO)).rejects.toThrow('still going');
    stop.abort();
    steering.release();
    await going;

    const pushFailed = (job: object, options?: CreateOptions) =>
      create(job, options)
        .catch(({ location }) => fanmill.open(location))
        .then((run) => run.push(REPO));
    await expect(pushFailed(pluginJob('picky', 2), { signal: stop.signal })).rejects.toThrow('Resume it');
    await expect(pushFailed({ config: jobOf(2, [expression('m', '{{ n / 0 }}')]) })).rejects.toThrow(
      'Every row failed',
    );
    await expect(pushFailed(retrying('{{ n > 2 }}', 'raise'))).rejects.toThrow('The bound ran out');
    await expect((await fanmill.preview(pluginJob('picky', 2))).push(REPO)).rejects.toThrow('A preview');
    const damaged = await create(pluginJob('picky', 2));
    rmSync(join(damaged.location, part(0)));
    await expect(damaged.push(REPO)).rejects.toThrow(DamagedRunError);
    expect(hub.requests).toEqual([]);
  });

  it('a bad name, option or token', async () => {
    const { hub, create, env } = await setUp();
    const run = await create(pluginJob('picky', 2));
    for (const repo of ['towns', 'a/b/c', '../b', 'a/b?x=1', 'a/b.git', 'a/"b']) {
      await expect(run.push(repo), repo).rejects.toThrow('repo: must be owner/name');
    }
    for (const options of [{ private: false }, { license: 'MIT\n' }, { endpoint: 'hub' }, { token: 'sk-other' }]) {
      await expect(run.push(REPO, options)).rejects.toThrow(InvalidJobError);
    }
    env.HF_TOKEN = '';
    await expect(run.push(REPO)).rejects.toThrow('token: is missing. Set HF_TOKEN');
    expect(hub.requests).toEqual([]);
  });
});

it('pushes from the command line, with a saved token', async () => {
  const { hub, create, env, folder, paths, frontMatter, text } = await setUp({ 'hf/token': '' });
  const { location } = await create(pluginJob('picky', 8));
  const flags = ['--public', '--include-failures', '--tag', 'a', '--license', 'mit', '--description', 'Towns.'];
  const push = () => runCli(['push', location, REPO, ...flags, '--json'], { env: { ...env, HF_TOKEN: undefined } });
  expect(await push()).toMatchObject({ code: 2, stderr: expect.stringContaining('Set HF_TOKEN') });

  writeFileSync(join(folder, 'hf/token'), `${HUB_TOKEN}\n`);
  const { code, json } = await push();

  expect({ code, json }).toMatchObject({
    code: 0,
    json: { url: `${hub.url}/datasets/${REPO}`, public: true, rows: 7 },
  });
  expect(paths()).toContain('failures.jsonl');
  expect(frontMatter()).toMatchObject({ license: 'mit', tags: ['synthetic', 'fanmill', 'a'] });
  expect(text('README.md')).toContain('\nTowns.\n');
  expect(text('metadata.json')).toBe(readFileSync(join(location, 'metadata.json'), 'utf8'));
});
