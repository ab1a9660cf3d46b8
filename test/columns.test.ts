import { describe, expect, it, onTestFinished } from 'vitest';
import { type Clock, collect, systemClock, toPlain } from '#base';
import { defineColumn } from '#columns';
import { runLocally } from '#run';
import { operatorSchema, parseJob } from '#schema';
import { MemoryStore, openStore } from '#store';
import { startMcpServer, stdioProvider } from './support/mcp-server.mjs';
import { type Handler, PNG, startModelServer } from './support/model-server.ts';
import { until } from './support/until.ts';
import { startValidatorServer } from './support/validator-server.ts';

/** Stands in cells, replies and errors. No failure or warning may hold it. */
const SECRET = 'hunter2';
const SEED = [
  { id: 'a', text: 'good' },
  { id: 'b', text: `bad ${SECRET}` },
  { id: 'c', text: 'fine' },
];

const model = (alias, generation_type, name = alias) => ({
  alias,
  model: name,
  provider: 'local',
  skip_health_check: true,
  inference_parameters: { generation_type },
});
const MODELS = [model('chat', 'chat-completion'), model('embed', 'embedding'), model('draw', 'image', 'dall-e-3')];

async function started<T extends { close(): unknown }>(starting: Promise<T>) {
  const server = await starting;
  onTestFinished(async () => {
    await server.close();
  });
  return server;
}

interface Options {
  reply?: Handler;
  seed?: object[];
  config?: object;
  job?: object;
  operator?: object;
  plugins?: object;
  store?: MemoryStore;
  retryFailed?: boolean;
  simulate?: boolean;
  clock?: Clock;
}

async function run(columns: object[], options: Options = {}) {
  const server = await started(startModelServer(options.reply));
  const seed_config = { source: { seed_type: 'df', df: options.seed ?? SEED } };
  const job = parseJob({
    config: { columns, model_configs: MODELS, seed_config, ...options.config },
    seed_id_column: 'id',
    random_seed: 1,
    ...options.job,
  });
  const operator = operatorSchema.parse({ providers: [server.provider], ...options.operator });
  const runtime = {
    operator,
    plugins: options.plugins ?? {},
    env: { TOOL_KEY: 'key-1' },
    clock: options.clock ?? systemClock,
    openStore,
  };
  const { result, folder } = await runLocally(options.store ?? new MemoryStore(), job, runtime, {
    retryFailed: options.retryFailed,
    simulate: options.simulate,
  });
  expect(JSON.stringify([result.terminal_failures, result.warnings, result.error])).not.toContain(SECRET);
  const rows = (await collect(folder.rows())).flat().map((row) => toPlain(row));
  const lost = result.terminal_failures.map(
    (lost) => `${lost.seed_record_id as string} ${lost.column} ${lost.failure_kind}: ${lost.reason}`,
  );
  return { result, rows, lost, calls: server.calls };
}

const column = (column_type, more = {}) => ({ name: 'out', column_type, ...more });
const chat = (type, more = {}) => column(type, { model_alias: 'chat', prompt: '{{ text }}', ...more });
const validation = (validator_type, validator_params, more = {}) =>
  column('validation', { target_columns: ['text'], validator_type, validator_params, ...more });
const custom = column('custom', { generator_function: 'make' });
const code = chat('llm-code', { code_lang: 'python' });
const structured = chat('llm-structured', {
  output_format: { type: 'object', properties: { n: { type: 'integer' } }, required: ['n'] },
});
const judge = chat('llm-judge', {
  scores: [{ name: 'q', description: 'Good?', options: { 1: 'no', 2: 'yes', Unsure: '?' } }],
});
const scored = (score) => `{"q": {"reasoning": "So.", "score": ${score}, "extra": 1}}`;
const isBad = (text) => text.includes('bad');
const replying = (good, bad): Options => ({ reply: ({ prompt }) => (isBad(prompt) ? bad : good) });
const making = (make): Options => ({ plugins: { columns: { make } } });
const failOnBad = (value) => (row) => {
  if (isBad(row.text)) throw new Error(row.text);
  return value;
};
const seedOf = (...values) => values.map((text, index) => ({ id: 'abcdefgh'[index], text }));

describe('a column that fails for one row loses that row alone, and names it', () => {
  const picture = chat('llm-text', { prompt: 'Describe.', multi_modal_context: [{ column_name: 'text' }] });
  const cutOff = { text: `{"n": 1, "m": "${SECRET}`, finish: 'length' };
  // biome-ignore format: one case a line
  it.each([
    ['expression, blank', column('expression', { expr: "{{ text if 'bad' not in text else ' ' }}" }), {}, /template_error: expr rendered as blank/],
    ['expression, cast', column('expression', { expr: "{{ text if 'bad' in text else 1 }}", dtype: 'int' }), {}, /cast_error: .* int/],
    ['expression, overflow', column('expression', { expr: "{{ 2 ** 70 if 'bad' in text else 1 }}", dtype: 'int' }), {}, /cast_error/],
    ['llm-text, filtered', chat('llm-text'), replying('Yes.', { text: null, finish: 'content_filter' }), /content_filtered/],
    ['llm-text, cut off', chat('llm-text', { on_truncation: 'fail' }), replying('Yes.', cutOff), /truncated/],
    ['llm-text, unreadable image', picture, { seed: seedOf(PNG, `${SECRET}?`, `data:image/png;base64,${PNG}`) }, /template_error: the image in "text" is neither a web address nor base64/],
    ['llm-code', code, replying('```python\nx = 1\n```', `\`\`\`js\n${SECRET}\n\`\`\``), /invalid_output: the reply held no python code block after 6 tries/],
    ['llm-structured', structured, replying('{"n": 1}', `{"n": "${SECRET}"}`), /invalid_output: the reply did not match the schema after 6 tries/],
    ['llm-judge', judge, replying(scored(1), scored(`"${SECRET}"`)), /invalid_output/],
    ['embedding', column('embedding', { target_column: 'text', model_alias: 'embed' }), { seed: seedOf('x', null, 'y') }, /template_error: "text" holds no text/],
    ['image', chat('image', { model_alias: 'draw' }), replying(undefined, { body: { data: [{ b64_json: btoa(SECRET) }] } }), /invalid_output/],
    ['validation, code', validation('code', { code_lang: 'python' }), { seed: seedOf('x = 1', null, 'def (') }, /validator_error: .* no text in "text"/],
    ['validation, callable', validation('local_callable', { validation_function: 'check' }, { batch_size: 1 }), { plugins: { validators: { check: (records) => records.map(failOnBad({ is_valid: false })) } } }, /validator_error: the plugin "check" threw/],
    ['validation, bad verdict', validation('local_callable', { validation_function: 'check' }), { plugins: { validators: { check: (records) => records.map(({ text }) => ({ is_valid: isBad(text) ? text : null })) } } }, /validator_error: .* without is_valid/],
    ['custom, throwing', custom, making({ type: 'int', cell: failOnBad(1) }), /custom_error: the plugin "make" threw/],
    ['custom, wrong type', custom, making({ type: 'int', batch: (rows) => rows.map(({ text }) => (isBad(text) ? text : 1)) }), /custom_error: .* out is not of type int/],
    ['custom, no side effect', custom, making({ type: 'int', side_effect_columns: { more: 'int' }, cell: ({ text }) => (isBad(text) ? { out: 1 } : { out: 1, more: 2 }) }), /custom_error: .* without "more"/],
    ['custom, model error', custom, { ...replying('Yes.', { finish: 'content_filter' }), ...making({ type: 'string', model_aliases: ['chat'], cell: (row, { models }) => models.chat.generate(row.text) }) }, /content_filtered/],
  ])('%s', async (_, config, options, reason) => {
    const { lost, rows } = await run([config], options);
    expect(lost).toEqual([expect.stringMatching(new RegExp(`^b out ${reason.source}`))]);
    expect(rows.map(({ id }) => id)).toEqual(['a', 'c']);
  });

  it('a prompt that reaches into a missing field sends nothing', async () => {
    const seed = [
      { id: 'a', person: { address: { street: 'Elm' } } },
      { id: 'b', person: { name: SECRET } },
    ];
    const { lost, calls } = await run([chat('llm-text', { prompt: 'At {{ person.address.street }}' })], { seed });
    expect(lost).toEqual([expect.stringMatching(/^b out template_error: .*person\.address/)]);
    expect(calls.map(({ prompt }) => prompt)).toEqual(['At Elm']);
  });

  it.each([
    ['code at the token limit', code, { text: '```python\nx = 1', finish: 'length' }],
    ['whole JSON at the token limit', judge, { text: scored(1), finish: 'length' }],
    ['JSON that stops short', structured, { ...cutOff, finish: 'stop' }],
  ])('%s is not asked for again', async (_, config, reply) => {
    const { lost, calls } = await run([config], { seed: seedOf('x'), reply: () => reply });
    expect(lost).toEqual([expect.stringMatching(/^a out truncated/)]);
    expect(calls).toHaveLength(1);
  });
});

describe('a conversation', () => {
  it('corrects, then restarts, and traces only the conversation that succeeded', async () => {
    const { rows, calls } = await run(
      [{ ...structured, with_trace: 'all_messages', system_prompt: 'Be {{ text }}.' }],
      {
        seed: seedOf('brief'),
        job: { run_config: { max_conversation_correction_steps: 1 } },
        reply: ({ repeat }) => (repeat < 3 ? `{"m": ${repeat}}` : '{"n": 9007199254740993, "m": 0}'),
      },
    );
    expect(calls.map(({ body }) => body.messages.length)).toEqual([2, 4, 2, 4]);
    expect(calls[0].prompt).toMatch(/^brief\n\n.*<response_schema>\n\{"type":"object".*\}\n<\/response_schema>$/s);
    expect(rows[0].out).toEqual({ n: 9007199254740993n });
    expect(rows[0].out__trace.map(({ content }) => content[0].text)).toEqual([
      'Be brief.',
      calls[0].prompt,
      '{"m": 2}',
      expect.stringContaining("required property 'n'"),
      expect.stringContaining('9007199254740993'),
    ]);
  });

  it("stores a judge's option by its own key", async () => {
    const { rows } = await run([judge], {
      seed: seedOf('2.0', '" unsure "'),
      reply: ({ prompt }) => scored(prompt.split('\n')[0] === '2.0' ? '2.0' : '" unsure "'),
    });
    expect(rows.map(({ out }) => out)).toEqual(['2', 'Unsure'].map((score) => ({ q: { reasoning: 'So.', score } })));
  });

  it('counts cut-off text, missing fields and conditions that fail', async () => {
    const seed = [
      { id: 'a', info: { size: 1 } },
      { id: 'b', info: { size: 1 } },
    ];
    const skipped = { name: 'skipped', skip: { when: '{{ info.sise > 0 }}', value: 'n/a' } };
    const { result, rows } = await run(
      [chat('llm-text', { prompt: 'Size {{ info.sise }}' }), chat('llm-text', { prompt: '{{ id }}', ...skipped })],
      {
        seed,
        reply: () => ({ text: ' Half a ', finish: 'length' }),
      },
    );
    expect(rows[1]).toMatchObject({ out: 'Half a', skipped: 'n/a' });
    expect(result.warnings.map(({ code, column, count }) => `${column} ${code} ${count}`)).toEqual(
      expect.arrayContaining(['out truncated_text 2', 'out missing_field 2', 'skipped skip_error 2']),
    );
  });
});

it('a computed key waits for the columns listed earlier', async () => {
  const picked = { name: 'picked', column_type: 'expression', expr: '{{ row[text] }}' };
  const { rows } = await run([chat('llm-text'), picked], { seed: seedOf('out', 'id') });
  expect(rows.map((row) => row.picked)).toEqual(['Reply to: out', 'b']);
});

it('an embedding takes a list, however it is written', async () => {
  const embedding = column('embedding', { target_column: 'text', model_alias: 'embed' });
  const { calls, rows } = await run([embedding], { seed: seedOf(['x', 'y'], `['it\\'s', "b",]`, '[1] A note', 42) });
  expect(calls.flatMap(({ body }) => body.input)).toEqual(['x', 'y', "it's", 'b', '[1] A note', '42']);
  // The server's vectors begin with the length of their text.
  expect(rows.map(({ out }) => out.embeddings.map(([length]) => Number(length)))).toEqual([[1, 1], [4, 1], [10], [2]]);
  expect(rows[0].out).toMatchObject({ num_embeddings: 2, dimension: 4 });
});

it('a prompt may be empty beside media, as for an OCR model', async () => {
  const ocr = chat('llm-text', { prompt: '', multi_modal_context: [{ column_name: 'text' }] });
  const { lost, calls } = await run([ocr], { seed: seedOf(PNG) });
  expect(lost).toEqual([]);
  expect(calls[0].body.messages[0].content).toMatchObject([{ type: 'image_url' }, { text: '' }]);
  await expect(run([chat('llm-text', { prompt: '' })])).rejects.toThrow('the prompt is empty');
});

it('the profile measures the prompts that were sent, also where they read a dropped column', async () => {
  const store = new MemoryStore();
  const asking = chat('llm-text', { system_prompt: 'Hey.', skip: { when: '{{ id == "c" }}' } });
  const config = { processors: [{ processor_type: 'drop_columns', name: 'tidy', column_names: ['text'] }] };
  await run([asking], { store, config, seed: seedOf('four', 'twelve bytes', 'never sent'.repeat(9)) });
  const metadata = JSON.parse((await store.get('metadata.json')).body.toString());
  expect(metadata.column_statistics).toMatchObject([
    {
      input_tokens_mean: 3,
      input_tokens_median: 3,
      input_tokens_stddev: 1.41,
      estimated: ['input_tokens', 'output_tokens'],
    },
  ]);
});

describe('code validators', () => {
  it.each(['python', 'sql:sqlite', 'sql:tsql', 'sql:bigquery', 'sql:mysql', 'sql:postgres', 'sql:ansi'])(
    "pass the simulated provider's %s",
    async (code_lang) => {
      const written = chat('llm-code', { name: 'program', code_lang });
      const checked = validation('code', { code_lang }, { target_columns: ['program'] });
      const seed = seedOf('select', 'Zoë O’Neil', '3 for 2', '東京');
      const { rows } = await run([written, checked], { seed, simulate: true });
      expect(rows.map(({ out }) => out.is_valid)).toEqual([true, true, true, true]);
    },
  );

  it('score Python by its statements', async () => {
    const source = 'import os\na = 1\nb = 2\nc = 3\nd = 4\nl = 5\nprint(a, b, c, d)\nprint(missing)';
    const { rows } = await run([validation('code', { code_lang: 'python' })], { seed: seedOf(source) });
    expect(rows[0].out).toMatchObject({
      is_valid: false,
      python_linter_score: 2.5,
      python_linter_messages: [
        { type: 'error', symbol: 'F821', line: 8, column: 7 },
        { type: 'refactor', symbol: 'E741' },
      ],
    });
  });

  it.each(['sqlite', 'tsql', 'bigquery', 'mysql', 'postgres', 'ansi'])('parse SQL as %s', async (dialect) => {
    const seed = seedOf(
      'SELECT a FROM t WHERE b > 1',
      'SELECT (a FROM t',
      'CREATE TABLE t (a DECIMAL(10))',
      'hello world',
    );
    const { rows } = await run([validation('code', { code_lang: `sql:${dialect}` })], { seed });
    expect(rows.map(({ out }) => out.is_valid)).toEqual([true, false, false, false]);
  });

  it.each([
    ['tsql', 'USE shop;\nGO\nSELECT a FROM t\ngo\n'],
    ['mysql', 'DELIMITER $$\nCREATE PROCEDURE p() BEGIN SELECT 1; END$$\nDELIMITER ;\nCALL p();\n'],
    ['bigquery', 'SELECT a, b,\nFROM t;\n'],
  ])("take a %s script in the dialect's own habits", async (dialect, script) => {
    const seed = seedOf(script, `${script}SELECT (a FROM t`);
    const { rows } = await run([validation('code', { code_lang: `sql:${dialect}` })], { seed });
    expect(rows.map(({ out }) => out.is_valid)).toEqual([true, false]);
  });
});

describe('a remote validator', () => {
  const valid = (records) => records.map(() => ({ is_valid: true }));
  const busy = { status: 503, headers: { 'retry-after': '0' }, body: SECRET };

  it.each([
    ['stays busy', busy, 'answered HTTP 503 after 3 tries', 5],
    ['refuses', { status: 400, body: SECRET }, 'answered HTTP 400', 3],
    ['redirects', { status: 307, headers: { location: '/elsewhere' } }, 'answered HTTP 307', 3],
    ['sends a page', { status: 200, body: SECRET }, 'did not answer with usable JSON', 3],
    ['sends too few verdicts', [], 'did not return 1 verdict, one for each record', 3],
  ])('that %s loses the rows of that call', async (_, answer, reason, requests) => {
    const server = await started(startValidatorServer((records) => (isBad(records[0].text) ? answer : valid(records))));
    const { lost } = await run([validation('remote', { endpoint_url: server.url, max_retries: 2 }, { batch_size: 1 })]);
    expect(lost).toEqual([`b out validator_error: the validator ${reason}`]);
    expect(server.requests).toHaveLength(requests);
  });

  it('that never answers is given up', async () => {
    const server = await started(startValidatorServer(() => new Promise(() => {})));
    const { lost } = await run([validation('remote', { endpoint_url: server.url, max_retries: 0, timeout: 0.05 })]);
    expect(lost).toEqual(
      ['a', 'b', 'c'].map((id) => `${id} out validator_error: the validator gave no answer within 0.05 s after 1 try`),
    );
  });

  it("is found by the operator's name, retried, and held to its parallel limit", async () => {
    let onSecond = () => {};
    const server = await started(
      startValidatorServer(async (records) => {
        const isFirst = server.requests.length === 1;
        if (isFirst) await new Promise<void>((resolve) => (onSecond = resolve));
        else onSecond();
        return isFirst ? busy : valid(records);
      }),
    );
    const { result } = await run(
      [validation('remote', { endpoint_url: 'grader', max_parallel_requests: 2 }, { batch_size: 1 })],
      {
        seed: seedOf(1, 2, 3, 4, 5, 6),
        operator: { validators: { grader: server.url } },
      },
    );
    expect([result.counts.produced, server.requests.length, server.peak]).toEqual([6, 7, 2]);
  });

  it('is held to its output schema, verdict by verdict', async () => {
    const verdict = { type: 'object', properties: { is_valid: { type: 'boolean' }, score: { type: 'number' } } };
    const output_schema = { type: 'object', properties: { data: { type: 'array', items: verdict } } };
    const server = await started(
      startValidatorServer((records) =>
        records.map(({ text }) => ({ is_valid: true, ...(isBad(text) && { [text]: 1 }) })),
      ),
    );
    const { lost, rows } = await run([validation('remote', { endpoint_url: server.url, output_schema })]);
    expect(lost).toEqual([expect.stringMatching(/^b out validator_error: .* output_schema/)]);
    expect(rows[0].out).toEqual({ is_valid: true, score: null });
  });
});

describe('tools', () => {
  const asking = chat('llm-text', { tool_alias: 'kb' });
  const calling = (name, input = `{"term": "${SECRET}"}`) => ({
    text: null,
    finish: 'tool_calls',
    message: { tool_calls: [{ id: 'call', type: 'function', function: { name, arguments: input } }] },
  });
  const lastText = ({ body }) => body.messages.at(-1).content[0].text;
  const lookUpOnce: Handler = (request) =>
    request.body.messages.length === 1 ? calling('lookup', '{"term": "tide"}') : lastText(request);

  async function withTools(tool = {}, provider_type = 'streamable_http') {
    const server = await started(startMcpServer());
    const remote = {
      provider_type,
      endpoint: `${server.url}/${provider_type === 'sse' ? 'sse' : 'mcp'}`,
      api_key: 'TOOL_KEY',
    };
    const operator = { mcp_providers: [{ name: 'glossary', ...(provider_type === 'stdio' ? stdioProvider : remote) }] };
    return { server, operator, config: { tool_configs: [{ tool_alias: 'kb', providers: ['glossary'], ...tool }] } };
  }

  const [thinking, redacted] = [{ text: 'Hm', signature: 'sig' }, 'AAEC'];
  it.each([
    {
      provider_type: 'anthropic',
      turn: [
        { type: 'thinking', thinking: thinking.text, signature: thinking.signature },
        { type: 'redacted_thinking', data: redacted },
        { type: 'tool_use', id: 'a', name: 'lookup', input: { term: 'tide' } },
      ],
      answer: (content = [{ type: 'text', text: 'Done' }]) => ({ content }),
    },
    {
      provider_type: 'bedrock',
      turn: [
        { reasoningContent: { reasoningText: thinking } },
        { reasoningContent: { redactedContent: redacted } },
        { toolUse: { toolUseId: 'a', name: 'lookup', input: { term: 'tide' } } },
      ],
      answer: (content = [{ text: 'Done' }]) => ({ output: { message: { role: 'assistant', content } } }),
    },
  ])(
    'go back to $provider_type with the signed thinking that asked for them',
    async ({ provider_type, turn, answer }) => {
      const { operator, config } = await withTools();
      const claude = await started(
        startModelServer(({ body }) => ({ body: body.messages.length === 1 ? answer(turn) : answer() })),
      );
      const providers = [
        { name: 'local', provider_type, endpoint: claude.url, region: 'us-east-1', api_key: 'TOOL_KEY' },
      ];
      const traced = { ...asking, with_trace: 'all_messages' };
      const { rows } = await run([traced], { config, operator: { ...operator, providers }, seed: seedOf('Tide?') });
      expect(claude.requests[1].body.messages[1]).toEqual({ role: 'assistant', content: turn });
      expect(rows).toMatchObject([{ out: 'Done', out__trace: [{}, { reasoning_content: 'Hm' }, {}, {}] }]);
      expect(JSON.stringify(rows)).not.toContain(redacted);
    },
  );

  it.each(['stdio', 'sse', 'streamable_http'])('are called over %s', async (transport) => {
    const { server, ...options } = await withTools({ allow_tools: ['lookup'] }, transport);
    const { rows, calls } = await run([asking], { ...options, reply: lookUpOnce });
    expect(rows.map(({ out }) => out)).toEqual(Array(3).fill('tide is known'));
    expect(calls[0].body.tools).toMatchObject([{ function: { name: 'lookup', description: 'The lookup tool.' } }]);
    expect(calls.at(-1).body.messages[1]).toMatchObject({ role: 'assistant', content: '' });
    expect([...server.keys]).toEqual(transport === 'stdio' ? [] : ['Bearer key-1']);
  });

  it.each([
    ['an unknown tool', calling(SECRET), 'the model called a tool that "kb" does not offer'],
    [
      'malformed arguments',
      calling('lookup', `{${SECRET}`),
      'the model called "lookup" with arguments that are not a JSON object',
    ],
    ['a failed call', calling('crash'), 'the tool "crash" of "glossary" failed'],
  ])('lose a row to %s', async (_, call, reason) => {
    const { lost } = await run([asking], { ...(await withTools()), ...replying('Yes.', call) });
    expect(lost).toEqual([`b out tool_error: ${reason}`]);
  });

  it('lose a row to a timeout', async () => {
    const { server, ...options } = await withTools({ timeout_sec: 900 });
    // Listing the tools has the same deadline, so time is up only once the call has arrived.
    let timeIsUp = () => {};
    const clock: Clock = {
      ...systemClock,
      after(delayMs, callback) {
        if (delayMs === 900_000) timeIsUp = callback;
        return systemClock.after(delayMs, callback);
      },
    };
    const running = run([asking], { ...options, ...replying('Yes.', calling('hang')), clock });
    await until(() => server.calls.length > 0);
    timeIsUp();
    expect((await running).lost).toEqual([
      'b out tool_error: the tool "hang" of "glossary" gave no answer within 900 s',
    ]);
  });

  it('are refused past the turn limit, and then the row is lost', async () => {
    const { server, ...options } = await withTools({ max_tool_call_turns: 1 });
    const { lost, calls } = await run([asking], { ...options, seed: seedOf('x'), reply: () => calling('lookup', '') });
    expect(calls.map(lastText)).toEqual([
      'x',
      'give a term',
      ...Array(2).fill(expect.stringContaining('no tool turns are left')),
    ]);
    expect(server.calls).toHaveLength(1);
    expect(lost).toEqual(['a out tool_error: the model kept calling tools past the limit of 1 turn']);
  });

  it('are not called again by a restart', async () => {
    const { server, ...options } = await withTools();
    const reply: Handler = ({ repeat }) => [calling('lookup'), 'Hm.', '{"n": 1}'][repeat];
    const { calls, rows } = await run([{ ...structured, tool_alias: 'kb' }], { ...options, seed: seedOf('x'), reply });
    expect(calls.map(({ body }) => body.messages.length)).toEqual([1, 3, 3]);
    expect([rows[0].out, server.calls.length]).toEqual([{ n: 1 }, 1]);
  });

  it('are called again when the connection was lost', async () => {
    const { server, ...options } = await withTools();
    server.dropNextCall();
    const { rows } = await run([asking], { ...options, seed: seedOf('x'), reply: lookUpOnce });
    expect([rows[0].out, server.calls.length]).toEqual(['tide is known', 2]);
  });

  it('stop the run before any row if an allowed one is missing', async () => {
    const { result, calls } = await run([asking], await withTools({ allow_tools: ['lookups'] }));
    expect(result).toMatchObject({ status: 'stopped', counts: { failed: 0 }, error: { code: 'health_check_failed' } });
    expect(result.error.message).toContain('Did you mean "lookup"?');
    expect(calls).toEqual([]);
  });
});

describe('a custom column', () => {
  it('gets copies of what it declared, with its params and models', async () => {
    const make = defineColumn({
      type: { seen: ['string'], reply: 'string' },
      required_columns: ['upper'],
      model_aliases: ['chat'],
      async cell(row, { params, models }) {
        const reply = await models.chat.generate(`${params.verb as string} ${row.upper as string}`, {
          system_prompt: 'Be brief.',
        });
        row.text = params.verb = 'changed';
        return { seen: Object.keys(row), reply };
      },
    });
    const expressions = ['upper', 'lower'].map((name) => ({
      name,
      column_type: 'expression',
      expr: `{{ text | ${name} }}`,
    }));
    const { rows, calls } = await run([...expressions, { ...custom, generator_params: { verb: 'Say' } }], making(make));
    expect(rows[2]).toMatchObject({
      text: 'fine',
      out: { seen: ['id', 'text', 'upper'], reply: 'Reply to: Say FINE' },
    });
    expect(calls[0].body.messages[0].role).toBe('system');
  });

  it('loses every row of a batch for which it returns too few', async () => {
    const batch = (rows) => rows.filter(({ text }) => !isBad(text)).map(() => 1);
    const { lost, rows } = await run([custom], {
      ...making({ type: 'int', batch }),
      job: { run_config: { buffer_size: 2 } },
    });
    expect(lost).toEqual(
      ['a', 'b'].map((id) => `${id} out custom_error: the plugin "make" did not return a list of 2 results`),
    );
    expect(rows).toMatchObject([{ id: 'c', out: 1 }]);
  });

  it('is not run again when a later column of its row is retried', async () => {
    let runs = 0;
    const columns = [custom, chat('llm-text', { name: 'later', prompt: '{{ text }} {{ out }}' })];
    const options = { ...making({ type: 'int', cell: () => ++runs }), store: new MemoryStore() };
    await run(columns, { ...options, ...replying('Yes.', { finish: 'content_filter' }) });
    const { rows } = await run(columns, { ...options, retryFailed: true });
    expect([rows.length, runs]).toEqual([3, 3]);
  });
});
