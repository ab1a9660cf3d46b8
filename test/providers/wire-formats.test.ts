import { execFile } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { openAiHeaders, openAiOperation } from '../../packages/models/src/providers/openai.ts';
import { root } from '../../scripts/bundle.mjs';
import { folderWith } from '../support/cli.ts';
import { chat, LOOKUP_TOOL, message, modelConfig, provider, TOOL_CONVERSATION } from '../support/gateway.ts';
import { overHttp } from '../support/over-http.ts';
import { anthropicSays, FACTS, onServer, outputText, responsesSays, structuredColumn, TOOL_COLUMN } from './support.ts';

const IMAGE = 'data:image/png;base64,iVBORw0KGgo=';
const lookUp = (term: string, id = 'c1') => ({
  id,
  type: 'function',
  function: { name: 'lookup', arguments: JSON.stringify({ term }) },
});
const REASONING = { type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: 'sealed' };
const FUNCTION_CALL = { type: 'function_call', id: 'fc_1', call_id: 'c1', ...lookUp('map').function };
const OUTPUT = [REASONING, outputText('Looking.', { phase: 'commentary' }), FUNCTION_CALL];

/** For each API: a turn that asks the tool for a map, and an answer. */
const LOOPS = {
  chat: [{}, { text: null, message: { tool_calls: [lookUp('map'), lookUp('tide', 'c2')] } }, (text) => text],
  responses: [{ api: 'responses' }, responsesSays(OUTPUT), (text) => responsesSays([outputText(text)])],
  anthropic: [
    { provider_type: 'anthropic' },
    anthropicSays([
      { type: 'thinking', thinking: 'Hm', signature: 'signed' },
      { type: 'tool_use', id: 'c1', name: 'lookup', input: { term: 'map' } },
    ]),
    (text) => anthropicSays([{ type: 'text', text }]),
  ],
};

/** The bodies of a tool turn, a reply that needs correcting, a good one, and a second column's request. */
async function bodiesOf(api: keyof typeof LOOPS) {
  const [settings, toolTurn, say] = LOOPS[api];
  const script = [toolTurn, say('Oops'), say('{"size": 1}'), say('{"size": 2}')];
  const { run, server } = await onServer(({ index }) => script[index], settings);
  const columns = [
    { ...structuredColumn(), tool_alias: 'tools', system_prompt: 'Be brief.', with_trace: 'all_messages' },
    { ...structuredColumn(FACTS, 'more'), prompt: '{{ facts.size }}' },
  ];
  const run_config = { max_conversation_correction_steps: 1 };
  const { records } = await run({ columns, run_config, parameters: { max_tokens: 99 } });
  expect(records).toMatchObject([{ more: { size: 2 } }]);
  return server.requests.map(({ body }) => body);
}

describe('whole conversations', () => {
  const sent = {};

  test("are of OpenAI's and Anthropic's published types", async () => {
    const types = {
      chat: 'OpenAI.ChatCompletionCreateParamsNonStreaming',
      responses: 'OpenAI.Responses.ResponseCreateParamsNonStreaming',
      anthropic: 'Anthropic.MessageCreateParamsNonStreaming',
    };
    const lines = ["import type Anthropic from '@anthropic-ai/sdk';", "import type OpenAI from 'openai';"];
    const declare = (body: object, type: string) => lines.push(`(${JSON.stringify(body)}) satisfies ${type};`);
    const bodyOf = async (request: object, settings: object) => {
      const { send, server } = await overHttp(settings);
      await send({}, request);
      return server.requests[0].body;
    };
    for (const [api, type] of Object.entries(types)) {
      for (const body of (sent[api] = await bodiesOf(api))) declare(body, type);
      declare(await bodyOf(TOOL_CONVERSATION, { provider: LOOPS[api][0] }), type);
    }
    const extra_body = { reasoning_effort: 'low', verbosity: 'low', response_format: { type: 'json_object' } };
    const translated = await bodyOf(chat('Hi'), {
      provider: { api: 'responses' },
      parameters: { extra_body, top_p: 1 },
    });
    expect(translated).toMatchObject({ reasoning: { effort: 'low' }, text: { verbosity: 'low', format: {} } });
    declare(translated, types.responses);
    const embedding = await bodyOf({ kind: 'embedding', input: ['a'] }, { parameters: { dimensions: 2 } });
    declare(embedding, 'OpenAI.EmbeddingCreateParams');
    declare(
      await bodyOf({ kind: 'image', prompt: 'A cat', context: [] }, { model: 'dall-e-3' }),
      'OpenAI.ImageGenerateParams',
    );
    lines.push('// @ts-expect-error A field that the API lacks must not pass.');
    declare({ ...sent.chat[0], messages: [{ role: 'user', content: '', echo: {} }] }, types.chat);

    const compilerOptions = { strict: true, noEmit: true, skipLibCheck: true, module: 'nodenext', types: [] };
    const cwd = folderWith({ 'requests.mts': lines.join('\n'), 'tsconfig.json': { compilerOptions } });
    symlinkSync(join(root, 'node_modules'), join(cwd, 'node_modules'));
    const tsc = [join(root, 'node_modules/typescript/bin/tsc'), '-p', '.'];
    const outcome = await new Promise((resolve) =>
      execFile(process.execPath, tsc, { cwd }, (error, stdout) => resolve(error ? `failed: ${stdout}` : 'ok')),
    );
    expect(outcome).toBe('ok');
  });

  test("bring a tool's image to the model as an image, and no other bytes as text", async () => {
    const secondOf = async (api) => (sent[api] ?? (await bodiesOf(api)))[1];
    const { messages } = await secondOf('chat');
    expect(messages.map(({ role }) => role)).toEqual(['system', 'user', 'assistant', 'tool', 'tool', 'user']);
    expect(messages[5].content[1]).toEqual({ type: 'image_url', image_url: { url: IMAGE } });
    expect(JSON.stringify(messages.slice(3, 5))).not.toMatch(/iVBOR|UklGR/);
    const { input, store, include } = await secondOf('responses');
    expect([store, include, input.slice(2, 5)]).toEqual([false, ['reasoning.encrypted_content'], OUTPUT]);
    expect(input[5]).toMatchObject({ call_id: 'c1', output: [{}, { type: 'input_image', image_url: IMAGE }, {}] });
    const [result] = (await secondOf('anthropic')).messages[2].content;
    expect(result.content[1]).toMatchObject({ type: 'image', source: { data: 'iVBORw0KGgo=' } });
  });
});

test('a tool loop sends back what the server sent beside its calls, in the field that it came in', async () => {
  const signed = { ...lookUp('tide'), extra_content: { google: { thought_signature: 'sealed' } } };
  const turns = [
    { tool_calls: [signed] },
    { tool_calls: [lookUp('tide')], reasoning_content: 'Hm' },
    { tool_calls: [lookUp('tide')], reasoning_content: '' },
    { tool_calls: [lookUp('tide')], reasoning: 'Hm' },
    { tool_calls: [lookUp('tide')], reasoning_details: [{ type: 'reasoning.encrypted', data: 'sealed' }] },
  ];
  const turnOf = ({ prompt }) => turns[Number(prompt.at(-1))];
  const { run, server } = await onServer((request) =>
    request.repeat === 0 ? { text: null, message: turnOf(request) } : 'Done',
  );
  expect((await run({ rows: turns.length, columns: [TOOL_COLUMN] })).records).toHaveLength(turns.length);
  const followUps = server.calls.filter(({ repeat }) => repeat === 1);
  expect(followUps).toHaveLength(turns.length);
  for (const request of followUps) {
    expect(request.body.messages[1]).toEqual({ role: 'assistant', content: '', ...turnOf(request) });
  }
});

test.each([
  ['deepseek-v4-pro', ['Hm', '']],
  ['deepseek-reasoner', [undefined, undefined]],
  ['m', [undefined, undefined]],
])('%s gets the reasoning of finished turns as %j', async (model, expected) => {
  const { send, server } = await overHttp({ model });
  const messages = [{ ...message('assistant', 'A'), reasoning_content: 'Hm' }, message('assistant', 'B')];
  await send({}, { kind: 'chat', messages });
  expect(server.requests[0].body.messages.map((turn) => turn.reasoning_content)).toEqual(expected);
});

test.each([
  ['gpt-5.6-sol', true, {}, '/responses'],
  ['gpt-6-luna', true, {}, '/responses'],
  ['gpt-5-pro', false, {}, '/responses'],
  ['gpt-5.6-sol', false, {}, '/chat/completions'],
  ['gpt-4.1', true, {}, '/chat/completions'],
  ['gpt-5.6-sol', true, { api: 'chat_completions' }, '/chat/completions'],
  ['gemini-3-pro', true, { endpoint: 'https://gateway.example/v1' }, '/chat/completions'],
])('%s, with tools %s and %j, goes to %s', (model, hasTools, fields, route) => {
  const request = { ...chat('Hi'), tools: hasTools ? [LOOKUP_TOOL] : [] };
  const call = { provider: provider({ endpoint: 'https://api.openai.com/v1', ...fields }), request, random: () => 0 };
  expect(openAiOperation({ ...call, model: modelConfig({}, { model }) })).toMatchObject({ route });
});

test('a server that points to the Responses API is followed, and asked only once', async () => {
  const text =
    'Function tools with reasoning_effort are not supported for m in /v1/chat/completions. Use /v1/responses.';
  const { run, server } = await onServer(({ path, body }) => {
    if (path !== '/v1/responses') return { status: 400, text };
    return responsesSays(body.input.length === 1 ? OUTPUT : [outputText('Done')]);
  });
  const { records } = await run({ rows: 3, parallel: 1, columns: [TOOL_COLUMN] });
  expect(records.map((row) => row.text)).toEqual(['Done', 'Done', 'Done']);
  expect(server.requests.filter(({ path }) => path !== '/v1/responses')).toHaveLength(1);
});

test.each([
  ['https://team.openai.azure.com/openai/v1', 'k', ['api-key']],
  ['https://team.services.ai.azure.com/openai/v1', 'eyJhbGc.eyJhdWQ.c2ln', ['authorization']],
  ['https://gateway.example/openai/deployments/d?api-version=2025-04-01', 'k', ['authorization', 'api-key']],
  ['https://openai.azure.com.example/v1', 'k', ['authorization']],
])('%s gets the key %s in %j', (endpoint, key, names) => {
  expect(Object.keys(openAiHeaders({ provider: provider({ endpoint }), key }))).toEqual(names);
});
