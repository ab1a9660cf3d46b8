import { expect, onTestFinished, test, vi } from 'vitest';
import { LOOKUP_TOOL, TOOL_CONVERSATION } from '../../../../test/support/gateway.ts';
import { PNG } from '../../../../test/support/model-server.ts';
import { overHttp } from '../../../../test/support/over-http.ts';

const provider = { provider_type: 'bedrock', region: 'eu-west-3' };
const usage = { inputTokens: 7, outputTokens: 3, totalTokens: 30, cacheReadInputTokens: 20 };
const answer = ({ content = [{ text: 'Hi' }], ...fields }: { content?: object[] }) => ({
  body: { output: { message: { role: 'assistant', content } }, stopReason: 'end_turn', usage, ...fields },
});

test("signs with the default credentials for the provider's region", async () => {
  const { send, server } = await overHttp({
    provider: { ...provider, extra_headers: { 'X-Team': 'a' } },
    path: '',
    model: 'eu.amazon.nova-lite-v1:0',
  });
  expect(await send(answer({}))).toEqual({
    ok: true,
    reply: { text: 'Hi', finish: 'stop' },
    tokens: { input: 27, output: 3, cached: 20 },
  });
  const [{ path, headers }] = server.requests;
  expect(path).toBe('/model/eu.amazon.nova-lite-v1%3A0/converse');
  expect(headers.authorization).toMatch(
    /^AWS4-HMAC-SHA256 Credential=testing\/\d+\/eu-west-3\/bedrock\/aws4_request, .*x-team/,
  );
});

test('sends an API key as a bearer token', async () => {
  const { send, server } = await overHttp({ provider: { ...provider, api_key: 'THE_KEY' } });
  await send(answer({}));
  expect(server.requests[0].headers.authorization).toBe('Bearer secret');
});

test('says so when no region is set', async () => {
  vi.stubEnv('AWS_REGION', undefined).stubEnv('AWS_DEFAULT_REGION', undefined);
  vi.stubEnv('AWS_CONFIG_FILE', '.cache/none').stubEnv('AWS_SHARED_CREDENTIALS_FILE', '.cache/none');
  onTestFinished(() => void vi.unstubAllEnvs());
  const { send } = await overHttp({ provider: { provider_type: 'bedrock' } });
  expect(await send(answer({}))).toMatchObject({ fault: { kind: 'auth', detail: expect.stringContaining('region') } });
});

test('translates the system prompt, images, tools, their turns and extra_body', async () => {
  const guardrailConfig = { guardrailIdentifier: 'g', guardrailVersion: '1' };
  const extra_body = { top_k: 4, guardrailConfig, inferenceConfig: { stopSequences: ['.'] }, modelId: 'x' };
  const { send, server } = await overHttp({ provider, parameters: { max_tokens: 50, temperature: 0.5, extra_body } });
  await send(answer({}), TOOL_CONVERSATION);
  expect(server.requests[0].path).toBe('/v1/model/m/converse');
  expect(server.requests[0].body).toEqual({
    system: [{ text: 'Be brief.' }],
    inferenceConfig: { maxTokens: 50, temperature: 0.5, stopSequences: ['.'] },
    guardrailConfig,
    additionalModelRequestFields: { top_k: 4 },
    toolConfig: {
      tools: [
        { toolSpec: { name: 'lookup', description: 'Finds a city.', inputSchema: { json: LOOKUP_TOOL.parameters } } },
      ],
    },
    messages: [
      { role: 'user', content: [{ image: { format: 'png', source: { bytes: PNG } } }, { text: 'Where?' }] },
      {
        role: 'assistant',
        content: [
          { toolUse: { toolUseId: 'a', name: 'lookup', input: { city: 'Oslo' } } },
          { toolUse: { toolUseId: 'b', name: 'lookup', input: {} } },
        ],
      },
      {
        role: 'user',
        content: [
          { toolResult: { toolUseId: 'a', content: [{ text: 'cold' }] } },
          { toolResult: { toolUseId: 'b', content: [] } },
        ],
      },
    ],
  });
});

test('refuses a linked image without a request', async () => {
  const { send, server } = await overHttp({ provider });
  const content = [{ type: 'image_url' as const, image_url: { url: `${server.url}/a.png` } }];
  expect(await send({}, { kind: 'chat', messages: [{ role: 'user', content }] })).toMatchObject({
    fault: { kind: 'rejected' },
  });
  expect(server.requests).toEqual([]);
});

test.each([
  [{ stopReason: 'max_tokens' }, { reply: { text: 'Hi', finish: 'length' } }],
  [{ stopReason: 'content_filtered' }, { reply: { finish: 'filtered' } }],
  [{ stopReason: 'guardrail_intervened' }, { reply: { finish: 'filtered' } }],
  [{ stopReason: 'malformed_tool_use' }, { fault: { kind: 'unavailable' }, billed: { tokens: { output: 3 } } }],
  [{ content: [] }, { reply: { text: '', finish: 'stop' } }],
  [{ usage: undefined }, { ok: true, tokens: null }],
  [
    {
      content: [
        { reasoningContent: { reasoningText: { text: 'Hm' } } },
        { reasoningContent: { redactedContent: 'AA==' } },
        { text: 'A' },
      ],
    },
    { reply: { text: 'A', reasoning: 'Hm' } },
  ],
  [
    { stopReason: 'tool_use', content: [{ toolUse: { toolUseId: 'a', name: 'lookup', input: { city: 'Oslo' } } }] },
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
  [400, 'ValidationException', 'rejected'],
  [400, 'ServiceQuotaExceededException', 'quota'],
  [403, 'AccessDeniedException', 'auth'],
  [404, 'ResourceNotFoundException', 'unknown_model'],
  [408, 'ModelTimeoutException', 'timeout'],
  [424, 'ModelErrorException', 'unavailable'],
  [429, 'ThrottlingException', 'throttled'],
  [503, 'ServiceUnavailableException', 'unavailable'],
])('HTTP %i %s is %s, and the SDK does not retry it', async (status, exception, kind) => {
  const { send, server } = await overHttp({ provider });
  const exchange = await send({
    status,
    headers: { 'x-amzn-errortype': exception, 'retry-after': '3' },
    body: { message: 'MARKER' },
  });
  expect(exchange).toEqual({ ok: false, fault: { kind, detail: `HTTP ${status}`, retryAfterMs: 3000 } });
  expect(server.requests).toHaveLength(1);
});

test('a model that is not ready is loading, though its status is 429', async () => {
  const { send } = await overHttp({ provider });
  const reply = { status: 429, headers: { 'x-amzn-errortype': 'ModelNotReadyException' }, body: {} };
  expect(await send(reply)).toMatchObject({ fault: { kind: 'unavailable', isLoading: true } });
});
