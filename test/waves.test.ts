/** Waves of batch jobs and their accidents, through whole runs on a virtual clock. */
import { describe, expect, test } from 'vitest';
import { collect, range, sleep } from '#base';
import { openRun } from '#run';
import { operatorSchema } from '#schema';
import { BatchProvider, errorReply, type Exchange, type LineScript, type Vendor } from './support/batch-provider.ts';
import { type JobShape, jobOf, PRICES, textColumn, VirtualRun } from './support/virtual-run.ts';

const HOUR = 3_600_000;
const CHAIN = [textColumn('a'), textColumn('b', 'b {{ a }}')];
const STRUCTURED = {
  ...textColumn('review'),
  column_type: 'llm-structured',
  output_format: { type: 'object', properties: { answer: { type: 'string' } }, required: ['answer'] },
};
const VALID = { text: '{"answer": "yes"}' };
const isCreation = ({ method, url }: Exchange) => method === 'POST' && url.endsWith('/batches');

/** Jobs take an hour. Direct calls go to the run's own scripted model, and show in `run.calls`. */
function setUp(provider_type: Vendor = 'openai', script: LineScript = () => {}, driver: 'local' | 'spread' = 'spread') {
  const [run, provider] = [new VirtualRun(), new BatchProvider()];
  provider.script = script;
  provider.now = () => run.clock.now();
  provider.isDue = ({ createdAt }) => run.clock.now() - createdAt >= HOUR;
  const endpoint = 'http://127.0.0.1:9/v1';
  const providers = [
    { name: 'local', endpoint, provider_type, batch_api: true, models: PRICES },
    { name: 'other', endpoint },
  ];
  run.runtime = { operator: operatorSchema.parse({ providers }), batchTransport: provider.transport };
  const settings = { batch_api: true, resume: 'if_possible' };
  const go = async (job: object, options = {}) => {
    const resume = (await run.store.stat('_work/run.json')) ? 'always' : 'never';
    return run[driver]({ ...settings, ...job, resume }, options);
  };
  const create = (shape: JobShape, options = {}) => go(jobOf({ run_config: { buffer_size: 20 }, ...shape }), options);
  const sizes = () => provider.accepted.map(({ size }) => size);
  return { run, provider, go, create, sizes };
}

describe.each(['openai', 'anthropic'] as const)('on %s', (vendor) => {
  test('lines that are missing, expired or failing join the next wave, and doubled ones count once', async () => {
    const accidents = ['missing', 'expired', { status: 500 }, { status: 429 }] as const;
    const { run, provider, create, sizes } = setUp(
      vendor,
      ({ row, repeat, prompt }) => prompt.startsWith('a') && repeat === 0 && accidents[row % 10],
    );
    provider.arrange = (results) => [...results.slice(25), ...results.toReversed(), { ...results[9], id: 'foreign' }];
    const result = await create({ rows: 50, columns: CHAIN });
    expect(sizes()).toEqual([50, 50, 20]);
    expect(result).toMatchObject({ status: 'succeeded', usage: { m: { requests: 100, failed_requests: 10 } } });
    expect(await run.rows()).toMatchObject(Array.from(range(0, 50), (n) => ({ n, b: `<b <a #${n}>>` })));
    expect([provider.billed.length, provider.leftovers, run.calls]).toEqual([100, [], []]);
  });

  test('a line that always fails loses its row alone, until --retry-failed', async () => {
    const faults = [{ status: 400, message: 'Why' }, { status: 500 }, 'missing', { status: 401 }] as const;
    const { run, provider, create, sizes } = setUp(vendor, ({ row, prompt }) => prompt.startsWith('b') && faults[row]);
    const result = await create({ rows: 50, columns: CHAIN });
    expect([result.counts.produced, sizes()]).toEqual([46, [50, 50, 2, 2]]);
    expect((await run.failures()).map(({ failure_kind, reason }) => `${failure_kind}: ${reason}`)).toEqual([
      'provider_rejected: the request was rejected (HTTP 400)',
      'provider_unavailable: the provider failed (HTTP 500) after 3 tries',
      'provider_unavailable: the provider failed (no result came back for it) after 3 tries',
      expect.stringMatching(/^auth: /),
    ]);
    expect(JSON.stringify(await (await openRun(run.store)).explain({ id: 'r0' }))).toContain('Why');
    provider.script = () => {};
    expect((await create({ rows: 50, columns: CHAIN }, { retryFailed: true })).counts.produced).toBe(50);
    expect(provider.billed).toHaveLength(100);
  });

  test.each([
    [{ status: 400, message: 'Your credit balance is too low' }, 'quota_exhausted', 1],
    [{ status: 400 }, 'batch_refused', 1],
    [{ status: 404 }, 'batch_refused', 1],
    [{ status: 401 }, 'auth', 1],
    [{ status: 500 }, 'provider_outage', 5],
    ['expired', 'provider_outage', 5],
  ] as const)(
    'a complete job with every line %j stops the run as %s, and loses no row',
    async (outcome, code, jobs) => {
      const { provider, create } = setUp(vendor, () => outcome);
      expect(await create({ rows: 50 })).toMatchObject({ error: { code }, counts: { failed: 0, cancelled: 50 } });
      expect([provider.jobs.length, provider.leftovers]).toEqual([jobs, []]);
      provider.script = () => {};
      expect((await create({ rows: 50 })).counts.produced).toBe(50);
    },
  );

  test('credit that runs out halfway keeps the rows that were answered', async () => {
    const spent = { status: 400, message: 'Your credit balance is too low' };
    const { create } = setUp(vendor, ({ row }) => row >= 25 && spent);
    const counts = { produced: 25, failed: 0 };
    expect(await create({ rows: 50 })).toMatchObject({ error: { code: 'quota_exhausted' }, counts });
  });

  test.each(['arrived', 'never arrived', 'got a 502'])('a creation with no reply that %s runs once', async (how) => {
    const { provider, create } = setUp(vendor);
    let creations = 0;
    provider.intercept = (request, serve) => {
      if (!isCreation(request) || creations++ > 0) return serve();
      if (how !== 'never arrived') serve();
      return how === 'got a 502' ? errorReply(vendor, 502) : 'lost';
    };
    expect((await create({ rows: 30 })).status).toBe('succeeded');
    expect([provider.jobs.length, provider.billed.length, provider.leftovers]).toEqual([1, 30, []]);
  });

  test("another run's job of the same size is not taken for one that never arrived", async () => {
    const { run, provider, create } = setUp(vendor);
    provider.intercept = (request, serve) => {
      if (!isCreation(request) || provider.jobs.length > 0) return serve();
      serve();
      const [job] = provider.jobs;
      job.metadata = null;
      job.lines = job.lines.map((line) => ({ ...line, custom_id: `x${line.custom_id}`, prompt: 'theirs' }));
      return 'lost';
    };
    expect((await create({ rows: 5 })).status).toBe('succeeded');
    expect((await run.rows())[0].text).toBe('<text #0>');
    expect(provider.jobs.map(({ isDeleted }) => isDeleted)).toEqual([false, vendor === 'anthropic']);
  });

  test('a job that is larger than the queue goes in parts, and a full queue is waited for', async () => {
    const { run, provider, create, sizes } = setUp(vendor);
    const fullUntil = run.clock.now() + 20_000;
    provider.validate = ({ size }) => {
      const queued = provider.running.reduce((lines, job) => lines + job.size, size);
      return queued > 30 || run.clock.now() < fullUntil ? [{ code: 'token_limit_exceeded' }] : [];
    };
    expect((await create({ rows: 100 })).status).toBe('succeeded');
    expect([provider.billed.length, provider.leftovers]).toEqual([100, []]);
    expect(sizes().length).toBeLessThan(12);
  });

  test.each(['local', 'spread'] as const)(
    'a cancel ends the jobs, and keeps what they finished (%s)',
    async (driver) => {
      const { run, provider, create } = setUp(vendor, undefined, driver);
      run.clock.after(HOUR / 2, () => void openRun(run.store).then((folder) => folder.cancel()));
      const started = run.clock.now();
      expect(await create({ rows: 30 })).toMatchObject({ error: { code: 'cancelled' }, counts: { produced: 15 } });
      expect(run.clock.now() - started).toBeLessThan(0.6 * HOUR);
      expect([provider.running, provider.leftovers]).toEqual([[], []]);
      expect((await create({ rows: 30 })).counts.produced).toBe(30);
      expect(provider.billed).toHaveLength(30);
    },
  );

  test('an outage of its routes is waited out for an hour, and then leaves the jobs for a resume', async () => {
    for (const [downMs, code] of [
      [HOUR / 2, undefined],
      [9 * HOUR, 'provider_outage'],
    ] as const) {
      const { run, provider, create } = setUp(vendor);
      const isDown = () => provider.jobs.length > 0 && run.clock.now() - provider.jobs[0].createdAt < downMs;
      provider.intercept = (_, serve) => (isDown() ? errorReply(vendor, 503) : serve());
      expect((await create({ rows: 5 })).error?.code).toBe(code);
      provider.intercept = (_, serve) => serve();
      expect([(await create({ rows: 5 })).status, provider.jobs.length]).toEqual(['succeeded', 1]);
    }
  });

  test('a job that the key no longer finds stops the run, and is sent again only after a cancel', async () => {
    const { run, provider, create } = setUp(vendor);
    await create({ rows: 5, wait: false });
    provider.jobs.length = 0;
    expect((await create({ rows: 5 })).error).toMatchObject({ code: 'auth', message: expect.stringContaining('key') });
    expect(await (await openRun(run.store)).cancelJobsOnResume()).toBe(true);
    expect([(await create({ rows: 5 })).error?.code, provider.jobs]).toEqual(['cancelled', []]);
    expect((await create({ rows: 5 })).status).toBe('succeeded');
  });

  test('a provider with no such routes stops the run, and direct calls then finish it', async () => {
    const { provider, create } = setUp(vendor);
    provider.intercept = () => errorReply(vendor, 404);
    expect((await create({ rows: 5 })).error?.code).toBe('batch_refused');
    expect((await create({ rows: 5, batch_api: false })).status).toBe('succeeded');
  });
});

describe('a job that fails validation', () => {
  test('stops the run, and loses no row', async () => {
    const { run, provider, create } = setUp();
    provider.validate = () => [{ code: 'model_not_found', message: 'PRIVATE', line: 1 }];
    const { error, counts } = await create({ rows: 5 });
    expect([error?.code, counts.failed, provider.jobs.length, provider.leftovers]).toEqual(['batch_refused', 0, 1, []]);
    expect(error?.message).toMatch(/failed validation as model_not_found/);
    expect(error?.message).not.toContain('PRIVATE');
    const said = await run.store.get(/_work\S+\.txt/.exec(error?.message ?? '')?.[0] ?? '');
    expect(String(said?.body)).toBe('PRIVATE\n');
  });

  test('for one line has that one called directly, and the others sent again', async () => {
    const { run, provider, create, sizes } = setUp();
    provider.validate = ({ lines }) =>
      lines.flatMap(({ row }, at) => (row === 23 ? { code: 'invalid', line: at + 1 } : []));
    expect((await create({ rows: 30 })).status).toBe('succeeded');
    expect([sizes(), run.calls.map(({ row }) => row)]).toEqual([[29], [23]]);
  });
});

describe('waves', () => {
  test('hold every call that is ready, in a job for each model, and leave out rows that are lost', async () => {
    const { run, provider, go } = setUp('openai', ({ prompt }) => prompt === 'a #0' && { status: 400 });
    const job = jobOf({
      rows: 4,
      columns: [
        ...CHAIN,
        { ...textColumn('near'), model_alias: 'direct' },
        textColumn('after_near', 'after {{ near }}'),
        { name: 'vector', column_type: 'embedding', model_alias: 'embedder', target_column: 'a' },
      ],
    });
    const embedder = { alias: 'embedder', model: 'e', provider: 'local', skip_health_check: true };
    const models = [
      { alias: 'direct', model: 'd', provider: 'other' },
      { ...embedder, inference_parameters: { generation_type: 'embedding' } },
    ];
    const result = await go({
      ...job,
      config: { ...job.config, model_configs: [...job.config.model_configs, ...models] },
    });
    const shapes = provider.jobs.map(({ endpoint, size }) => `${endpoint} ${size}`);
    expect([shapes[0], ...shapes.slice(1).sort()]).toEqual([
      '/v1/chat/completions 8',
      '/v1/chat/completions 3',
      '/v1/embeddings 3',
    ]);
    expect([result.counts.produced, run.calls.length]).toEqual([3, 4]);
    expect((await run.rows())[0].vector).toMatchObject({ embeddings: [[8, 1]] });
  });

  test("are split at the provider's limits", async () => {
    const { provider, go } = setUp();
    const df = Array.from(range(0, 3), (n) => ({ id: `r${n}`, texts: Array(20_000).fill('t') }));
    const inference_parameters = { generation_type: 'embedding' };
    await go({
      wait: false,
      config: {
        seed_config: { source: { seed_type: 'df', df } },
        model_configs: [{ alias: 'e', model: 'e', provider: 'local', skip_health_check: true, inference_parameters }],
        columns: [{ name: 'vectors', column_type: 'embedding', model_alias: 'e', target_column: 'texts' }],
      },
    });
    expect(provider.running.map(({ size }) => size)).toEqual([2, 1]);
  });

  test('carry corrections and restarts', async () => {
    const { provider, create, sizes } = setUp('openai', ({ row, body, repeat }) => {
      const isCorrection = body.messages.length > 1;
      return row === 0 || (row === 1 && isCorrection) || (row === 2 && !isCorrection && repeat > 0)
        ? VALID
        : { text: 'No' };
    });
    const run_config = { max_conversation_correction_steps: 1, max_conversation_restarts: 1 };
    const result = await create({ rows: 4, columns: [STRUCTURED], run_config });
    expect([sizes(), provider.billed.length]).toEqual([[4, 3, 2, 1], 10]);
    expect(result).toMatchObject({ counts: { produced: 3 }, losses: [{ failure_kind: 'invalid_output' }] });
  });

  test('ask without a schema once it is refused', async () => {
    const { create, sizes } = setUp('openai', ({ body }) => (body.response_format ? { status: 400 } : VALID));
    expect([(await create({ rows: 50, columns: [STRUCTURED] })).status, sizes()]).toEqual(['succeeded', [50, 50]]);
  });

  test('stop before a third try at a column that no row gets right', async () => {
    const { create, sizes } = setUp('openai', () => ({ text: 'No' }));
    const result = await create({ rows: 50, columns: [STRUCTURED] });
    expect([result.error?.code, sizes()]).toEqual(['early_shutdown', [50, 50]]);
  });

  test('that end in a stop begin no plugin, which might take its refused call for a failure', async () => {
    const { run, create } = setUp('openai', ({ row }) => row === 0 && { status: 400, code: 'insufficient_quota' });
    const cell = (_, { models }) => models.a.generate('more #1').catch(() => 'fallback');
    run.plugins = { columns: { more: { type: 'string', required_columns: ['text'], model_aliases: ['a'], cell } } };
    const columns = [textColumn('text'), { name: 'more', column_type: 'custom', generator_function: 'more' }];
    expect(await create({ rows: 3, columns })).toMatchObject({ counts: { cancelled: 3 } });
    expect(run.calls).toEqual([]);
  });

  test('show a whole-batch plugin its whole batch, once, and leave its own calls direct', async () => {
    const { run, create } = setUp('openai', ({ row, repeat }) => row === 2 && repeat === 0 && 'expired');
    const seen: number[] = [];
    run.plugins = {
      columns: {
        count: {
          type: 'string',
          required_columns: ['text'],
          model_aliases: ['a'],
          batch: (rows, { models }) => Promise.all(rows.map(() => models.a.generate(`of #${seen.push(rows.length)}`))),
        },
      },
    };
    const columns = [textColumn('text'), { name: 'count', column_type: 'custom', generator_function: 'count' }];
    expect((await create({ rows: 3, columns })).status).toBe('succeeded');
    expect([seen, run.calls.length]).toEqual([[3, 3, 3], 3]);
  });

  test.each(['local', 'spread'] as const)('serve retry_until and workflows as direct calls do (%s)', async (driver) => {
    const passes = {
      name: 'ok',
      column_type: 'expression',
      dtype: 'bool',
      expr: '{{ text and retry.attempt > n % 3 }}',
    };
    const { config, ...settings } = jobOf({
      rows: 9,
      columns: [textColumn('text', 'try {{ retry.attempt }} #{{ n }}'), passes],
    });
    const stages = [
      {
        name: 'draft',
        config,
        retry_until: { predicate_column: 'ok', max_attempts: 2, on_exhausted: 'return_partial' },
      },
      {
        name: 'title',
        config: { model_configs: config.model_configs, columns: [textColumn('title', 'title {{ text }}')] },
      },
    ];
    const [{ run, go, sizes }, direct] = [setUp('anthropic', undefined, driver), new VirtualRun()];
    const [result, expected] = [await go({ ...settings, stages }), await direct[driver]({ ...settings, stages })];
    expect(sizes()).toEqual([9, 6, 6]);
    expect(result.stages.map(({ counts, retry }) => [counts, retry])).toEqual(
      expected.stages.map(({ counts, retry }) => [counts, retry]),
    );
    expect(await run.rows()).toEqual(await direct.rows());
  });

  test('that are out keep their stage from being run again', async () => {
    const { go } = setUp('openai', undefined, 'local');
    const { config } = jobOf({ rows: 2 });
    const job = { stages: [{ name: 'only', config }], wait: false };
    expect((await go(job)).error?.code).toBe('waiting');
    await expect(go({ ...job, rerun_from: 'only' })).rejects.toThrow(/abandon batch jobs.*fanmill cancel/);
  });

  test('that a run left out are collected by a resume that calls directly', async () => {
    const { run, provider, create } = setUp();
    expect((await create({ rows: 7, num_records: 5, columns: CHAIN, wait: false })).warnings).toMatchObject([
      { code: 'batch_jobs' },
    ]);
    expect(await create({ rows: 7, columns: CHAIN, batch_api: false })).toMatchObject({
      status: 'succeeded',
      warnings: [],
    });
    expect([provider.billed.length, run.calls.length]).toEqual([5, 9]);
  });

  test('of a whole day take few calls of the plan', async () => {
    const { run, provider, create } = setUp();
    provider.isDue = ({ createdAt }) => run.clock.now() - createdAt >= 24 * HOUR;
    const result = await create({ rows: 5 });
    expect('outcomes' in result && result.outcomes.length).toBeLessThan(330);
  });
});

describe('a wave whose files are damaged', () => {
  const alter = async ({ store }: VirtualRun, pattern: RegExp) => {
    const { key } = (await collect(store.list(''))).find((file) => pattern.test(file.key))!;
    await store.put(key, String((await store.get(key))?.body).replace('text #', 'test #'));
  };
  const texts = Array.from(range(0, 30), (n) => ({ text: `<text #${n}>` }));

  test('fetches its results again', async () => {
    const { run, provider, create } = setUp();
    const putStream = run.store.putStream.bind(run.store);
    let copies = 0;
    run.store.putStream = async (key, ...rest) => {
      const written = await putStream(key, ...rest);
      if (key.includes('/results/') && copies++ === 0) await alter(run, /\/results\//);
      return written;
    };
    await create({ rows: 30 });
    expect([await run.rows(), provider.billed.length]).toMatchObject([texts, 30]);
  });

  test("sends again only that batch's requests, and counts what both cost", async () => {
    const { run, create, sizes } = setUp();
    await create({ rows: 30, wait: false });
    await alter(run, /\/asks\/.*1$/);
    expect(await create({ rows: 30 })).toMatchObject({ status: 'succeeded', usage: { m: { requests: 40 } } });
    expect([await run.rows(), sizes()]).toMatchObject([texts, [30, 10]]);
  });
});

describe('a wave that is out while an earlier stage is retried', () => {
  async function waitingInSecondStage(driver: 'local' | 'spread') {
    const given = setUp('openai', ({ row, repeat }) => row === 0 && repeat === 0 && { status: 400 }, driver);
    const { config, ...settings } = jobOf({ rows: 5, parameters: { max_tokens: 20 } });
    const second = { model_configs: config.model_configs, columns: [textColumn('title')] };
    const stages = [
      { name: 'first', config },
      { name: 'second', config: second },
    ];
    const job = { ...settings, stages, wait: false };
    await given.go(job);
    await given.run.clock.run(sleep(given.run.clock, HOUR));
    await given.go(job);
    expect(given.sizes()).toEqual([5, 4]);
    return { ...given, job };
  }

  test.each(['local', 'spread'] as const)('is ended by a cancel too (%s)', async (driver) => {
    const { run, provider, go, job } = await waitingInSecondStage(driver);
    await go(job, { retryFailed: true });
    expect(provider.running).toHaveLength(2);
    await (await openRun(run.store)).cancelJobsOnResume();
    expect([(await go(job)).error?.code, provider.running]).toEqual(['cancelled', []]);
    provider.script = () => {};
    expect([(await go({ ...job, wait: true })).counts.produced, provider.billed.length]).toEqual([5, 10]);
  });

  test('keeps its share of the budget', async () => {
    const { go, job, sizes } = await waitingInSecondStage('spread');
    // 60 tokens are spent, and each request reserves about 30.
    const result = await go({ ...job, budget: { max_total_tokens: 190 } }, { retryFailed: true });
    expect([result.error?.code, sizes()]).toEqual(['budget_exceeded', [5, 4]]);
  });
});

describe('a budget', () => {
  test.each([
    ['max_total_tokens', 600, 'total_tokens'],
    ['max_cost_usd', 0.03, 'cost_usd'],
  ] as const)('in %s is never passed, and a higher one finishes the run', async (field, limit, figure) => {
    const { provider, create } = setUp();
    const shape = { rows: 50, parameters: { max_tokens: 20 } };
    const stopped = await create({ ...shape, budget: { [field]: limit } });
    expect(stopped).toMatchObject({ error: { code: 'budget_exceeded' }, counts: { produced: provider.billed.length } });
    expect(stopped.usage.m[figure]).toSatisfy((spent) => spent <= limit && spent > 0.9 * limit);
    // Each request reserves 30 tokens, and uses 15.
    expect(provider.jobs[0].size).toBe(20);
    expect((await create({ ...shape, budget: { [field]: 10 * limit } })).counts.produced).toBe(50);
    expect(provider.billed).toHaveLength(50);
  });
});
