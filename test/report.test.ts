import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Browser, Page } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { type CreateOptions, Fanmill, type Run } from '#fanmill';
import { chromiumPath, HOW_TO_GET_CHROMIUM, launchChromium } from './support/chromium.ts';
import { folderWith, runCli } from './support/cli.ts';
import { startModelServer } from './support/model-server.ts';
import { numbered, pluginJob, startServing, steeredPlugins } from './support/serving.ts';
import { until } from './support/until.ts';

const expression = (name: string, expr: string, more = {}) => ({ name, column_type: 'expression', expr, ...more });
const model_configs = [{ alias: 'writer', provider: 'openai', model: 'small' }];
const note = { name: 'note', column_type: 'llm-text', model_alias: 'writer', prompt: 'About {{ n }}' };
const run_config = { disable_early_shutdown: true };

/** The run, whatever its status. */
async function create(job: object, options: CreateOptions = {}, providers?: object[]): Promise<Run> {
  const fanmill = new Fanmill({ plugins: steeredPlugins().runtime.plugins, providers });
  return fanmill.create(job, { out: join(folderWith(), 'towns'), ...options }).catch((error) => {
    if (!error.location) throw error;
    return fanmill.open(error.location);
  });
}

describe('fanmill report', () => {
  it("writes into the run's folder, to a file, or to stdout", async () => {
    const run = await create(pluginJob('picky', 8));
    const cwd = folderWith();
    const [byDefault, toFile, toStdout, missing] = await Promise.all([
      runCli(['report', run.location, '--json'], { cwd }),
      runCli(['report', run.location, '--out', 'pages/towns.html'], { cwd }),
      runCli(['report', run.location, '--out', '-'], { cwd }),
      runCli(['report', 'nowhere'], { cwd }),
    ]);
    const page = await run.report();
    expect(page).toContain('7 of 8 rows produced');
    expect(byDefault.json).toEqual({ file: join(run.location, 'report.html') });
    expect(readFileSync(byDefault.json.file, 'utf8')).toContain('7 of 8 rows produced');
    expect(toFile).toMatchObject({ code: 0, stdout: 'Wrote pages/towns.html\n' });
    expect(readFileSync(join(cwd, 'pages/towns.html'), 'utf8')).toBe(toStdout.stdout);
    expect(missing.code).toBe(2);
  });

  it('still gives the account when the rows are damaged', async () => {
    const run = await create(pluginJob('picky', 8));
    for (const copy of ['parquet-files/batch_00000.parquet', '_work/rounds/0/rows/parts'])
      rmSync(join(run.location, copy), { recursive: true });
    expect(await run.report()).toMatch(/7 of 8 rows produced[^]*be read: .*\.part is missing/);
  });
});

const isSkipped = !chromiumPath && process.env.CI !== 'true';
if (isSkipped) console.warn(HOW_TO_GET_CHROMIUM);

describe.skipIf(isSkipped)('the report in Chromium', () => {
  let browser: Browser;
  let page: Page;
  /** Errors, breaches of the content policy, dialogs, and requests for anything but the page. */
  const incidents: string[] = [];

  beforeAll(async () => {
    browser = await launchChromium();
    page = await browser.newPage();
    page.setDefaultTimeout(0);
    page.on('console', (message) => incidents.push(message.text()));
    page.on('pageerror', (error) => incidents.push(error.message));
    page.on('dialog', (dialog) => void (incidents.push('dialog'), dialog.dismiss()));
    page.on('request', (request) => request.isNavigationRequest() || incidents.push(request.url()));
  });
  afterAll(() => browser?.close());

  /** Opens a run's report, having checked that it fits a phone and a desktop. */
  async function open(run: Run): Promise<void> {
    const file = join(folderWith(), 'report.html');
    await run.report(file);
    await page.goto(pathToFileURL(file).href);
    for (const width of [360, 1200]) {
      await page.setViewportSize({ width, height: 800 });
      expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(width);
    }
    onTestFinished(() => expect(incidents.splice(0)).toEqual([]));
  }

  const texts = async (selector: string) =>
    (await page.locator(`${selector}:visible`).allInnerTexts()).map((text) => text.replace(/\s+/g, ' ').trim());
  const nodes = () =>
    page
      .locator('.graph svg:visible .node')
      .evaluateAll((all) => all.map((node) => [...node.querySelectorAll('text')].map((text) => text.textContent)));

  async function search(section: string, query: string): Promise<string[]> {
    await page
      .locator(section)
      .getByLabel(/Search by/)
      .fill(query);
    return texts(`${section} .finder td:first-child`);
  }

  it('shows a clean, simulated run with its distributions and rows', async () => {
    const scores = [{ name: 'useful', description: 'Is it?', options: { 1: 'No', 2: 'Yes' } }];
    const columns = [
      { name: 'kind', column_type: 'sampler', sampler_type: 'category', params: { values: ['town'] } },
      { name: 'age', column_type: 'sampler', sampler_type: 'uniform', params: { low: 1, high: 9 } },
      note,
      { name: 'review', column_type: 'llm-judge', model_alias: 'writer', prompt: '{{ note }} {{ n }}', scores },
    ];
    await open(await create({ seed_config: numbered(12), model_configs, columns }, { simulate: true }));

    expect(await page.title()).toBe('towns: succeeded · Fanmill');
    expect(await texts('h1')).toEqual(['12 of 12 rows produced']);
    expect(await texts('.callout')).toEqual([expect.stringContaining('Simulated run.')]);
    expect(await texts('nav a')).toEqual(await texts('h2'));
    expect(await texts('#failures p')).toEqual(['No row failed.']);
    expect(await texts('figcaption')).toEqual(['kind', 'age', 'review: useful']);
    expect((await texts('.bars'))[0]).toBe('town 12 100%');
    expect(await page.locator('.graph svg:visible .edge').count()).toBe(2);
    expect(await page.locator('#samples details').count()).toBe(10);
    expect((await texts('#samples dl'))[0]).toMatch(/^id 1E0 n 1 kind town .* review\.useful\.score [12]/);

    const paper = () => page.evaluate('getComputedStyle(document.body).backgroundColor');
    const light = await paper();
    await page.emulateMedia({ colorScheme: 'dark' });
    expect(await paper()).not.toBe(light);
  });

  it('draws losses on their columns, and gives attempts, unresolved slots and cost', async () => {
    const server = await startModelServer();
    onTestFinished(() => server.close());
    const prices = { small: { input_usd_per_million_tokens: 1000, output_usd_per_million_tokens: 2000 } };
    const { config, ...job } = pluginJob('picky', 20);
    const columns = [...config.columns, { ...note, prompt: '{{ made }}' }];
    columns.push(expression('ok', '{{ note != "" and n > 3 }}', { dtype: 'bool' }));
    const retry_until = { predicate_column: 'ok', max_attempts: 2, on_exhausted: 'return_partial' };
    const providers = [{ name: 'openai', endpoint: server.url, models: prices }];
    await open(await create({ ...job, config: { ...config, model_configs, columns }, retry_until }, {}, providers));

    expect(await texts('.ledger b')).toEqual(['15', '2', '3', '0', '0']);
    expect(await nodes()).toEqual([
      ['Seed', '2 columns'],
      ['made', 'custom', '2 failed · 10%'],
      ['note', 'llm-text'],
      ['ok', 'expression', '3 rejected · 15%'],
    ]);
    expect(await texts('#warnings li')).toEqual([expect.stringContaining('biased')]);
    expect(await texts('#attempts tbody tr')).toEqual(['1 20 15 3 2 75%', '2 5 0 3 2 0%']);
    expect(await texts('#cost tbody tr')).toEqual(['small 21 0 0 210 105 $0.42']);
    expect(await search('#failures', ' 14e0')).toEqual(['14E0']);
    expect(await search('#failures', '6')).toEqual(['7E0']);
    expect(await search('#failures', '3E0')).toEqual([]);
    expect(await texts('#failures output')).toEqual(['No match']);
    await page.locator('#unresolved').getByLabel('Cause').selectOption('rejected');
    expect(await search('#unresolved', '')).toEqual(['1E0', '2E0', '3E0']);
  });

  it('says which column cost what, how its values are spread, and how it scored', async () => {
    const server = await startModelServer(({ prompt, repeat, path }) => {
      if (path.endsWith('/embeddings')) return undefined;
      const n = Number.parseInt(prompt, 10);
      if (n === 12 || (n <= 3 && repeat === 0)) return 'No JSON.';
      const steps = [{ minutes: n * 1.5 }];
      return JSON.stringify({
        topic: n % 2 ? '<i>odd</i>' : 'even',
        urgent: n > 9,
        why: `${n} ${'word '.repeat(200)}end`,
        steps,
      });
    });
    onTestFinished(() => server.close());
    const price = { input_usd_per_million_tokens: 1000, output_usd_per_million_tokens: 2000 };
    const providers = [{ name: 'openai', endpoint: server.url, models: { small: price, vectors: price } }];
    const inference_parameters = { generation_type: 'embedding', dimensions: 256 };
    const embedder = { alias: 'embedder', provider: 'openai', model: 'vectors', inference_parameters };
    const steps = { type: 'array', items: { type: 'object', properties: { minutes: { type: 'number' } } } };
    const properties = {
      topic: { enum: ['<i>odd</i>', 'even'] },
      urgent: { type: 'boolean' },
      why: { type: 'string' },
      steps,
    };
    const columns = [
      {
        ...note,
        name: 'triage',
        column_type: 'llm-structured',
        prompt: '{{ n }}',
        output_format: { type: 'object', properties },
      },
      { name: 'vector', column_type: 'embedding', model_alias: 'embedder', target_column: 'triage' },
    ];
    const config = { seed_config: numbered(12), model_configs: [...model_configs, embedder], columns };
    const run = await create({ config, seed_id_column: 'id', run_config: { buffer_size: 5 } }, {}, providers);
    const against = [1, 2, 3, 12].map((n) => ({ id: `${n}E0`, truth: n === 1 ? '<I>ODD</I>' : 'even' }));
    await run.score({ against, columns: { 'triage.topic': 'truth' } });
    await open(run);

    const [dearest, other] = await texts('#column-cost tbody tr');
    expect([dearest, other]).toEqual([
      expect.stringMatching(/^triage 20 8 200 100 \$0\.40 /),
      expect.stringMatching(/^vector \d+ 0 /),
    ]);
    expect(await texts('figure')).toEqual([
      'triage.topic <i>odd</i> 6 54.5% even 5 45.5%',
      'triage.urgent false 9 81.8% true 2 18.2%',
      expect.stringMatching(/^triage\.steps\[]\.minutes .*min 1\.5 median 9 mean 9 max 16\.5/),
    ]);
    expect(await texts('#score .shares b')).toEqual(['50.0%', '2', '1', '1']);
    expect(await texts('#score .grid tbody tr')).toEqual(['<i>odd</i> 1 0 0', 'even 1 1 1']);
    await page.getByText('1 disagreement').click();
    expect(await texts('#score details tbody tr')).toEqual(['3E0 even <i>odd</i>']);

    const [long, vector] = await texts('#samples dd summary');
    expect([long.slice(0, 23), vector]).toEqual(['1,005 characters 1 word', '1 vector of 256 numbers']);
    expect((await texts('#samples dd')).join()).not.toContain('word end');
    await page.locator('#samples dd summary').first().click();
    expect((await texts('#samples dd')).join()).toContain('word end');

    await new Fanmill({ providers }).resume(run.location, { retry_failed: true });
    await open(run);
    expect(await texts('nav a')).not.toContain('Score');
    expect((await texts('#column-cost tbody tr'))[0]).toMatch(/^triage 26 13 /);
  });

  it('finds any of 100,000 failures of an all-failed run, and keeps the page small', async () => {
    const seed = Array.from({ length: 100_000 }, (_, n) => ({ id: `town-${99_999 - n}` }));
    const config = { columns: [expression('number', '{{ id }}', { dtype: 'int' })] };
    await open(await create({ config, seed_id_column: 'id', run_config }, { seed }));

    expect(await texts('.callout')).toEqual([expect.stringMatching(/^Why it failed\. Every row failed.*no_records$/)]);
    expect((await nodes())[1]).toEqual(['number', 'expression', '100,000 failed · 100%']);
    expect(await texts('#failures output')).toEqual(['Showing 8 of 100,000']);
    expect(await search('#failures', 'town-0')).toEqual(['town-0']);
    expect((await search('#failures', 'town-12')).slice(0, 2)).toEqual(['town-12', 'town-12999']);
    await page.getByRole('button', { name: 'Show more' }).click();
    expect(await texts('#failures output')).toEqual(['Showing 108 of 1,111 found']);
    expect(await page.locator('*').count()).toBeLessThan(1000);
  });

  it('puts rejections on the predicate when the bound ran out', async () => {
    const config = { seed_config: numbered(4), columns: [expression('ok', '{{ n > 1 }}', { dtype: 'bool' })] };
    await open(await create({ config, retry_until: { predicate_column: 'ok', max_attempts: 1 } }));
    expect(await texts('.callout code')).toEqual(['retry_exhausted']);
    expect((await nodes())[1]).toEqual(['ok', 'expression', '1 rejected · 25%']);
  });

  it('shows a run while it goes, and after a stop', async () => {
    const { steering, runtime } = steeredPlugins();
    const fanmill = new Fanmill({ plugins: runtime.plugins });
    const [out, stop] = [join(folderWith(), 'towns'), new AbortController()];
    const { config, ...job } = pluginJob('held', 5);
    const columns = [...config.columns, { ...note, prompt: '{{ made }}' }];
    const options = { out, signal: stop.signal, simulate: true };
    const going = fanmill.create({ ...job, config: { ...config, columns, model_configs } }, options).catch(() => {});
    await until(() => steering.holding > 0);
    const run = await fanmill.open(out);
    await open(run);
    expect(await texts('h1')).toEqual(['0 of 5 rows produced so far']);
    expect(await texts('.ledger div.pending b')).toEqual(['5']);

    await run.cancel();
    stop.abort();
    steering.release();
    await going;
    await open(run);
    expect((await texts('.callout'))[0]).toMatch(/^Why it stopped\..*fanmill resume/);
    expect(await texts('.ledger b')).toEqual(['0', '0', '0', '0', '5']);
  });

  it('shows each stage of a remote workflow', async () => {
    const api = await startServing({ runtime: steeredPlugins().runtime });
    const stages = [
      { name: 'first', config: pluginJob('picky', 8).config },
      { name: 'second', config: { columns: [expression('share', '{{ 1 / (n - 2) }}')] } },
    ];
    await open(await Fanmill.remote(api.url, { token: api.token }).create({ stages, seed_id_column: 'id' }));

    expect(await texts('h1')).toEqual(['6 of 7 rows produced, after 1 lost in earlier stages']);
    expect(await texts('#ledger h3')).toEqual(['first partial 8 requested', 'second partial 7 requested']);
    expect((await nodes()).filter((lines) => lines.length > 2)).toEqual([
      ['made', 'custom', '1 failed · 12.5%'],
      ['share', 'expression', '1 failed · 14.3%'],
    ]);
    expect(await search('#failures', '2E0')).toEqual(['2E0']);
    expect(await texts('#failures .finder td:nth-child(3)')).toEqual(['second / share']);
    expect(await texts('#samples h3')).toEqual(['first', 'second']);
  });

  it('draws the columns that lost rows, however many others there are', async () => {
    const columns = Array.from({ length: 100 }, (_, at) => expression(`c${at}`, `{{ ${at ? `c${at >> 1}` : 'n'} }}`));
    await open(
      await create({ seed_config: numbered(2), columns: [...columns, expression('last', '{{ 1 / (n - 1) }}')] }),
    );
    expect((await nodes()).at(-1)).toEqual(['last', 'expression', '1 failed · 50%']);
    expect(await texts('#columns .graph + p')).toEqual(['21 more columns are not drawn.']);
  });

  it('keeps cells, ids and names as text, and runs no script but its own', async () => {
    const markup = `</script><!--<img src="x" onerror='alert(1)'>&amp;${'w'.repeat(150)}`;
    const name = '"><i>name</i>';
    const seed = [
      { id: markup, n: 0, [markup]: 'a' },
      { id: 'two', n: 1, [markup]: `${markup}\u202e` },
    ];
    const columns = [
      expression(name, '{{ 1 / n }}'),
      { name: 'kind', column_type: 'sampler', sampler_type: 'category', params: { values: ['<i>town</i>'] } },
    ];
    await open(await create({ config: { columns }, seed_id_column: 'id' }, { seed }));

    expect(await page.locator('img, i').count()).toBe(0);
    expect(await search('#failures', '</script>')).toEqual([markup]);
    expect(await texts('#samples dd')).toContain(`${markup}\\u202e`);
    expect(await texts('.bars dt')).toEqual(['<i>town</i>']);
    expect((await nodes())[1][0]).toBe(name);
    expect(incidents).toEqual([]);

    await expect(page.addScriptTag({ content: 'document.title = "ran"' })).rejects.toThrow(/Trusted|Content Security/);
    await expect(page.evaluate('fetch("data:,x")')).rejects.toThrow('Failed to fetch');
    await until(() => incidents.some((text) => text.includes('data:,x')));
    await page.goto('about:blank');
    incidents.length = 0;
  });
});
