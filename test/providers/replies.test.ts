/** Replies in the shapes that real providers send, each through a whole run. */
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { overHttp } from '../support/over-http.ts';
import { textColumn } from '../support/virtual-run.ts';
import { anthropicSays, onServer, outputText, responsesSays, structuredColumn } from './support.ts';

const REPLIES = JSON.parse(readFileSync(new URL('../fixtures/provider-replies/replies.json', import.meta.url), 'utf8'));

describe.concurrent('a recorded reply has its outcome', () => {
  test.for(REPLIES)('$name', async ({ provider_type, outcome, ...reply }, { expect, onTestFinished }) => {
    const good = provider_type === 'anthropic' ? anthropicSays([{ type: 'text', text: 'Again.' }]) : 'Again.';
    const script = ({ index }) => (index === 0 ? reply : good);
    const { run, server } = await onServer(script, { provider_type }, onTestFinished);
    const { result, records, warnings } = await run();
    if (outcome === 'stop_run') {
      expect(result).toMatchObject({ error: { code: 'quota_exhausted' }, counts: { failed: 0, cancelled: 1 } });
    } else if (outcome.lost) {
      expect(result.terminal_failures).toMatchObject([{ failure_kind: outcome.lost }]);
    } else {
      expect(records).toMatchObject([{ text: outcome.kept ?? 'Again.' }]);
      expect(warnings).toEqual(reply.name.includes('length') ? ['truncated_text'] : []);
    }
    expect(server.calls).toHaveLength(outcome === 'retry' ? 2 : 1);
  });
});

test('a finish reason that is not known is warned of where the value may stand, and else loses the row', async () => {
  const { run } = await onServer(() => ({ text: '{"size": 1}', finish: 'novel' }));
  for (const column of [textColumn('text'), structuredColumn()]) {
    expect(await run({ columns: [column] })).toMatchObject({ records: [{}], warnings: ['unknown_finish'] });
  }
  for (const fields of [{ on_truncation: 'fail' }, { column_type: 'llm-code', code_lang: 'python' }]) {
    const { result } = await run({ columns: [{ ...textColumn('text'), ...fields }] });
    expect(result.terminal_failures).toMatchObject([{ failure_kind: 'truncated' }]);
  }
});

test('finish reasons are read in the words of any upstream', async () => {
  const { send } = await overHttp();
  const judged = async (finish_reason: string, native_finish_reason?: string) => {
    const choices = [{ message: { content: 'Half' }, finish_reason, native_finish_reason }];
    const exchange = await send({ body: { choices } });
    return exchange.ok ? exchange.reply.finish : exchange.fault.kind;
  };
  for (const reason of ['eos', 'STOP', 'end_turn', 'COMPLETE']) expect(await judged(reason)).toBe('stop');
  for (const reason of ['SAFETY', 'sensitive', 'content_filtered']) expect(await judged(reason)).toBe('filtered');
  for (const reason of ['insufficient_system_resource', 'abort', 'function_call_filter: MALFORMED_FUNCTION_CALL']) {
    expect(await judged(reason)).toBe('unavailable');
  }
  expect([await judged('stop', 'MAX_TOKENS'), await judged('stop', 'completed')]).toEqual(['length', 'stop']);
});

test("Mistral's reasoning parts reach the reasoning column", async () => {
  const { run } = await onServer(() => REPLIES.find(({ name }) => name.includes('array of parts')));
  const { records } = await run({ columns: [{ ...textColumn('text'), extract_reasoning_content: true }] });
  expect(records).toMatchObject([{ text__reasoning_content: 'A short answer will do.' }]);
});

test("Gemini's thought reaches the reasoning column", async () => {
  const message = { extra_content: { google: { thought: true } } };
  const { run } = await onServer(() => ({ text: '<thought>Hm.</thought>Noon.', message }));
  const { records } = await run({ columns: [{ ...textColumn('text'), extract_reasoning_content: true }] });
  expect(records).toMatchObject([{ text: 'Noon.', text__reasoning_content: 'Hm.' }]);
});

test.each([
  ['chat_completions', { text: null, message: { refusal: 'Not that.' } }],
  ['responses', responsesSays([{ type: 'message', content: [{ type: 'refusal', refusal: 'Not that.' }] }])],
])("explain shows the words of a model's refusal through %s", async (api, refusal) => {
  const answer = api === 'responses' ? responsesSays([outputText('Noon.')]) : 'Noon.';
  const { fanmill, job } = await onServer(({ index }) => (index === 0 ? refusal : answer), { api });
  const run = await fanmill.preview(job({ rows: 2 }), { num_records: 2 });
  const [lost] = await run.failures();
  const { stages } = await run.explain({ row: lost.seed_row_index });
  expect(stages[0].rows[0].detail.replies).toMatchObject([{ text: 'Not that.' }]);
  expect(JSON.stringify(run.result)).not.toContain('Not that.');
});

const said = (message: string, fields: object = {}) => ({ error: { message, ...fields } });
const quotaOf = (quotaId: string) => [said('Quota exceeded', { details: [{ violations: [{ quotaId }] }] })];

test.each([
  [400, [said('API key not valid. Please pass a valid API key.', { code: 400 })], 'auth'],
  [400, [said('The input token count (9) exceeds the maximum number of tokens allowed (8).')], 'context_too_long'],
  [429, quotaOf('GenerateRequestsPerDayPerProjectPerModel'), 'quota'],
  [429, quotaOf('GenerateRequestsPerMinutePerProjectPerModel'), 'throttled'],
  [400, { object: 'error', message: "This model's maximum context length is 8 tokens." }, 'context_too_long'],
  [400, { error: 'the input length exceeds the context length' }, 'context_too_long'],
  [403, said('m requires moderation on OpenAI. Your input was flagged for "x".', { code: 403 }), 'content_filtered'],
  [400, said('A message has no role.', { code: 'invalid_prompt' }), 'rejected'],
  [400, said('You have reached your specified API usage limits.'), 'quota'],
  [400, said('Bad input: "My credit balance is too low", it says.'), 'rejected'],
  [429, said('Too many tokens; reduce the length of the messages.'), 'throttled'],
  [500, said('invalid JSON schema in format'), 'rejected'],
])('HTTP %i with %j is %s', async (status, body, kind) => {
  expect(await (await overHttp()).send({ status, body })).toMatchObject({ fault: { kind } });
});

test.each([
  [[outputText('Wait.', { phase: 'commentary' }), outputText('Noon.')], {}, { reply: { text: 'Noon.' } }],
  [[{ type: 'reasoning', summary: [{ text: 'Hm' }] }], {}, { reply: { text: '', reasoning: 'Hm' } }],
  [[{ type: 'message', content: [{ type: 'refusal', refusal: 'No.' }] }], {}, { reply: { finish: 'filtered' } }],
  [[], { status: 'incomplete', incomplete_details: { reason: 'max_output_tokens' } }, { reply: { finish: 'length' } }],
  [[], { status: 'incomplete', incomplete_details: { reason: 'content_filter' } }, { reply: { finish: 'filtered' } }],
  [[outputText('Half')], { status: 'incomplete' }, { reply: { finish: 'unknown' } }],
  [
    [outputText('Half')],
    { status: 'cancelled' },
    { fault: { kind: 'unavailable' }, billed: { tokens: { input: 10 } } },
  ],
  [[], { status: 'failed', error: { code: 'rate_limit_exceeded' } }, { fault: { kind: 'throttled' } }],
  [[], { status: 'failed', error: { code: 'invalid_image' } }, { fault: { kind: 'rejected' } }],
])('the Responses API: %j with %j', async (output, fields, expected) => {
  const { send } = await overHttp({ provider: { api: 'responses' } });
  expect(await send(responsesSays(output, fields))).toMatchObject(expected);
});

describe("the provider's own message", () => {
  const secrets = { api_key: 'key-of-the-team', extra_headers: { 'x-gateway': 'Bearer gateway-token' } };
  const text = 'No tides for key-of-the-team,\ngateway-token or sk-proj-****************abcd.';

  test.each([400, 401, 402])('is shown by a health check that meets HTTP %i, with keys masked', async (status) => {
    const { fanmill, job } = await onServer(() => ({ status, text }), secrets);
    const checked = job();
    checked.config.model_configs[0].skip_health_check = false;
    await expect(fanmill.checkModels(checked)).rejects.toThrow(
      'The provider said: No tides for [masked], [masked] or [masked]',
    );
  });

  test.each([400, 402])("is not in the result when a row's request meets HTTP %i", async (status) => {
    const { run } = await onServer(({ isProbe }) => (isProbe ? 'Hi' : { status, text }), secrets);
    expect(JSON.stringify(await run())).not.toContain('tides');
  });
});
