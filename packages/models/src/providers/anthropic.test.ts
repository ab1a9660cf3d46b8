import { expect, test } from 'vitest';
import { LOOKUP_TOOL, TOOL_CONVERSATION } from '../../../../test/support/gateway.ts';
import { PNG } from '../../../../test/support/model-server.ts';
import { overHttp } from '../../../../test/support/over-http.ts';

const provider = { provider_type: 'anthropic', api_key: 'THE_KEY' };
const usage = { input_tokens: 7, output_tokens: 3, cache_creation_input_tokens: null, cache_read_input_tokens: 20 };
const answer = (fields: object) => ({
  body: { type: 'message', content: [{ type: 'text', text: 'Hi' }], stop_reason: 'end_turn', usage, ...fields },
});
const text = (text: string) => ({ type: 'text', text });

test.each(['', '/v1/'])('finds the Messages API under the endpoint path "%s"', async (path) => {
  const { send, server } = await overHttp({ provider, path });
  expect(await send(answer({}))).toEqual({
    ok: true,
    reply: { text: 'Hi', finish: 'stop' },
    tokens: { input: 27, output: 3, cached: 20 },
  });
  const [request] = server.requests;
  expect(request).toMatchObject({
    path: '/v1/messages',
    headers: { 'x-api-key': 'secret', 'anthropic-version': '2023-06-01' },
  });
  expect(request.body).toEqual({ model: 'm', max_tokens: 4096, messages: [{ role: 'user', content: [text('Hi')] }] });
});

test('translates the system prompt, images, tools and their turns', async () => {
  const { send, server } = await overHttp({
    provider,
    parameters: { max_tokens: 50, top_p: 0.5, extra_body: { top_k: 4 } },
  });
  await send(answer({}), TOOL_CONVERSATION);
  expect(server.requests[0].body).toEqual({
    model: 'm',
    max_tokens: 50,
    top_p: 0.5,
    top_k: 4,
    system: [text('Be brief.')],
    tools: [{ name: 'lookup', description: 'Finds a city.', input_schema: LOOKUP_TOOL.parameters }],
    messages: [
      {
        role: 'user',
        content: [{ type: 'image', source: { type: 'base64', media_type: 'image/png', data: PNG } }, text('Where?')],
      },
      {
        role: 'assistant',
        content: [
          { type: 'tool_use', id: 'a', name: 'lookup', input: { city: 'Oslo' } },
          { type: 'tool_use', id: 'b', name: 'lookup', input: {} },
        ],
      },
      {
        role: 'user',
        content: [
          { type: 'tool_result', tool_use_id: 'a', content: [text('cold')] },
          { type: 'tool_result', tool_use_id: 'b', content: [] },
        ],
      },
    ],
  });
});

test('refuses audio without a request', async () => {
  const { send, server } = await overHttp({ provider });
  const content = [{ type: 'input_audio' as const, input_audio: { data: '', format: 'wav' } }];
  expect(await send({}, { kind: 'chat', messages: [{ role: 'user', content }] })).toMatchObject({
    fault: { kind: 'rejected', detail: "Anthropic's API takes no input_audio part" },
  });
  expect(server.requests).toEqual([]);
});

test.each([
  [{ stop_reason: 'max_tokens' }, { reply: { text: 'Hi', finish: 'length' } }],
  [{ stop_reason: 'model_context_window_exceeded' }, { reply: { finish: 'length' } }],
  [{ stop_reason: 'refusal', content: [] }, { reply: { finish: 'filtered' } }],
  [{ content: [] }, { reply: { text: '', finish: 'stop' } }],
  [{ stop_reason: 'schema_enforcement_failed' }, { fault: { kind: 'unavailable' }, billed: { tokens: { output: 3 } } }],
  [{ usage: undefined }, { ok: true, tokens: null }],
  [
    {
      content: [
        { type: 'thinking', thinking: 'Hm', signature: 's' },
        { type: 'redacted_thinking', data: 'x' },
        text('A'),
        text('B'),
      ],
    },
    { reply: { text: 'AB', reasoning: 'Hm' } },
  ],
  [
    { stop_reason: 'tool_use', content: [{ type: 'tool_use', id: 'a', name: 'lookup', input: { city: 'Oslo' } }] },
    {
      reply: {
        finish: 'tool_calls',
        tool_calls: [{ id: 'a', function: { name: 'lookup', arguments: '{"city":"Oslo"}' } }],
      },
    },
  ],
])('reads %j', async (fields, expected) => {
  expect(await (await overHttp({ provider })).send(answer(fields))).toMatchObject(expected);
});

test.each([
  [400, 'invalid_request_error', 'rejected'],
  [400, 'billing_error', 'quota'],
  [401, 'authentication_error', 'auth'],
  [403, 'permission_error', 'auth'],
  [404, 'not_found_error', 'unknown_model'],
  [413, 'request_too_large', 'context_too_long'],
  [429, 'rate_limit_error', 'throttled'],
  [500, 'api_error', 'unavailable'],
  [529, 'overloaded_error', 'unavailable'],
])('HTTP %i %s is %s', async (status, type, kind) => {
  const body = { type: 'error', error: { type, message: 'MARKER' } };
  const exchange = await (await overHttp({ provider })).send({ status, body });
  expect(exchange).toMatchObject({ fault: { kind } });
  expect(JSON.stringify(exchange)).not.toContain('MARKER');
});
