import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { transformJSONSchema } from '@anthropic-ai/sdk/lib/transform-json-schema';
import { Ajv2020 } from 'ajv/dist/2020.js';
import fc from 'fast-check';
import { toStrictJsonSchema } from 'openai/lib/transform';
import { describe, expect, test } from 'vitest';
import { range, sleep } from '#base';
import type { Findings, Transport } from '#models';
import { nativeSchemaOf } from '../../packages/models/src/native-schema/native-schema.ts';
import { folderWith } from '../support/cli.ts';
import { chat, LOOKUP_TOOL, modelConfig, provider, testGateway } from '../support/gateway.ts';
import { overHttp } from '../support/over-http.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { FACTS, onServer, structuredColumn } from './support.ts';

const asking = (schema: object, prompt = 'Hi') => ({ ...chat(prompt), expect: { format: 'json', schema } });
const sentTo = (fields: object, schema: object) => nativeSchemaOf(provider(fields), modelConfig(), asking(schema));
const object = (properties: object, more: object = {}) => ({ type: 'object', properties, ...more });
const OPENAI = { endpoint: 'https://api.openai.com/v1' };
const ANTHROPIC = { provider_type: 'anthropic' };

describe('the schema that is sent', () => {
  /** Each schema comes with a value that follows it. */
  const { root } = fc.letrec((tie) => ({
    any: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(
        [{ type: 'string', minLength: 1, maxLength: 5000, default: 'x', title: 'T' }, 'a'],
        [{ type: 'string', format: 'iri', pattern: '^(?!b)\\w$' }, 'a'],
        [{ type: ['integer', 'null'], minimum: 1, multipleOf: 2, not: { const: 4 } }, 2],
        [{ enum: ['a', 1, null] }, 1],
        [{ const: true }, true],
        [{ $ref: '#/definitions/Shared', description: 'Shared.' }, { n: 1 }],
        [{ allOf: [{ $ref: '#/definitions/Shared/properties/n' }] }, 1],
      ),
      tie('any').map(([items, value]) => [{ type: 'array', items, minItems: 1, uniqueItems: true }, [value]]),
      tie('any').map(([schema, value]) => [{ oneOf: [schema, { const: 'other' }] }, value]),
      tie('root'),
    ),
    root: fc
      .dictionary(fc.constantFrom('a', 'type', 'if', '$ref', 'items'), fc.tuple(tie('any'), fc.boolean()), {
        minKeys: 1,
      })
      .map((fields) => {
        const entries = Object.entries(fields);
        const required = entries.filter(([, [, isRequired]]) => isRequired).map(([key]) => key);
        const pick = (index: number) => Object.fromEntries(entries.map(([key, [pair]]) => [key, pair[index]]));
        return [object(pick(0), { required }), pick(1)];
      }),
  }));

  test("is one that the providers' own SDKs would send as it is, and still admits a valid value", () => {
    const definitions = { Shared: object({ n: { type: 'number', maximum: 9 } }) };
    const ajv = new Ajv2020({ strict: false, validateSchema: false, code: { optimize: false } });
    const property = fc.property(root, ([schema, value]) => {
      const [strict, closed] = [OPENAI, ANTHROPIC].map((fields) => sentTo(fields, { ...schema, definitions }));
      expect(strict.strict).toBe(true);
      expect(toStrictJsonSchema(strict.schema)).toEqual(strict.schema);
      // Anthropic's SDK moves what the API refuses into a description, in braces.
      expect(JSON.stringify(transformJSONSchema(closed.schema))).not.toMatch(/"description":"[^"]*\{/);
      expect([ajv.validate(strict.schema, value), ajv.validate(closed.schema, value)]).toEqual([true, true]);
    });
    fc.assert(property, { seed: 1, numRuns: 60 });
  });

  const tree = object({ children: { type: 'array', items: { $ref: '#' } } });
  test.each([
    ['a tree', tree, true, true, false],
    ['a map', object({ a: { type: 'object', additionalProperties: { type: 'string' } } }), false, false, false],
    ['a tuple', object({ a: { type: 'array', prefixItems: [{ type: 'string' }] } }), false, false, false],
    ['any value', object({ a: {} }), false, false, false],
    ['a list at the root', { type: 'array', items: FACTS }, undefined, false, true],
  ])('for %s', (_, schema, strictAtOpenAi, strictElsewhere, goesToAnthropic) => {
    const sent = [sentTo(OPENAI, schema)?.strict, sentTo({}, schema)?.strict, sentTo(ANTHROPIC, schema) !== null];
    expect(sent).toEqual([strictAtOpenAi, strictElsewhere, goesToAnthropic]);
  });

  test.each([
    ['^[A-Z]{2}-\\d{3}$', '^[A-Z]{2}-[0-9]{3}$'],
    ['^[\\w-]+\\.(png|jpg)$', '^[A-Za-z0-9_-]+\\.(png|jpg)$'],
    ...['\\d+', '^.+$', '^[^x]+$', '^\\S+$', '^(?=a)a$', '^(a)\\1$', '^a{5000}$'].map((pattern) => [
      pattern,
      undefined,
    ]),
  ])('has the pattern %s as %s', (pattern, sent) => {
    const schema = object({ a: { type: 'string', pattern } }, { required: ['a'] });
    expect(sentTo({}, schema).schema.properties.a.pattern).toBe(sent);
  });

  test('is none if it is turned off, if the job sets a format itself, or if it would keep the model from its tools', () => {
    const off = { native_schema: false };
    const own = { extra_body: { response_format: { type: 'json_object' } } };
    for (const fields of [off, { models: { m: off } }, own]) expect(sentTo(fields, FACTS)).toBeNull();
    expect(sentTo({ ...off, models: { m: { native_schema: true } } }, FACTS)).not.toBeNull();
    const request = { ...asking(FACTS), tools: [LOOKUP_TOOL] };
    const withTools = [{}, OPENAI].map((fields) => nativeSchemaOf(provider(fields), modelConfig(), request));
    expect(withTools).toEqual([null, expect.anything()]);
  });

  test("stands beside the job's own output settings, at Anthropic and as text at Bedrock", async () => {
    const schema = { ...FACTS, properties: { size: { type: 'integer' }, note: { type: 'string' } } };
    const bodyAt = async (fields: object, extra_body: object) => {
      const { send, server } = await overHttp({ provider: fields, parameters: { extra_body } });
      await send({}, asking(FACTS));
      return server.requests[0].body;
    };
    expect((await bodyAt(ANTHROPIC, { output_config: { effort: 'low' } })).output_config).toEqual({
      effort: 'low',
      format: { type: 'json_schema', schema: { ...schema, additionalProperties: false } },
    });
    const { outputConfig } = await bodyAt({ provider_type: 'bedrock' }, { outputConfig: { effort: 'low' } });
    expect(outputConfig).toMatchObject({ effort: 'low', textFormat: { type: 'json_schema' } });
    expect(JSON.parse(outputConfig.textFormat.structure.jsonSchema.schema)).toMatchObject(schema);
  });
});

test('a run asks natively and in the prompt, and checks the reply against the original', async () => {
  const { run, server } = await onServer(({ repeat }) => JSON.stringify({ size: repeat, note: null }));
  const { records } = await run({ columns: [structuredColumn()] });
  expect(records).toMatchObject([{ facts: { size: 1, note: null } }]);
  expect(server.calls[0].prompt).toContain(JSON.stringify(FACTS));
  expect(server.calls[0].body.response_format).toMatchObject({
    type: 'json_schema',
    json_schema: { strict: true, schema: { required: ['size', 'note'], additionalProperties: false } },
  });
});

test('a run on a server that refuses loses no row, and keeps what it found for its other processes', async () => {
  const refusal = { status: 400, code: 'invalid_request_error', text: 'This type is unavailable now' };
  const { fanmill, job, server } = await onServer(({ body }) => (body.response_format ? refusal : '{"size": 1}'));
  const out = folderWith();
  const run = await fanmill.create(job({ rows: 60, parallel: 1, columns: [structuredColumn()] }), { out });
  expect(run.result.counts).toMatchObject({ produced: 60 });
  expect(server.calls.filter(({ body }) => body.response_format).length).toBeLessThanOrEqual(10);
  expect(readdirSync(join(out, '_work/generations/0000001/findings'))).toHaveLength(1);
});

test.each([
  ['a 403', { status: 403 }],
  ['only reasoning', { text: '', message: { reasoning_content: '{"size": 1}' } }],
])('a server that answers a schema with %s gets it in the prompt alone', async (_, answer) => {
  const { run, server } = await onServer(({ body }) => (body.response_format ? answer : '{"size": 1}'));
  const { result } = await run({ rows: 30, columns: [structuredColumn()], parameters: { max_parallel_requests: 1 } });
  expect(result.counts.produced).toBe(30);
  expect(server.calls.filter(({ body }) => body.response_format).length).toBeLessThan(10);
});

describe('finding out a refusal', () => {
  function setUp(faultOf: (isNative: boolean, row: number) => string | false, refusalMs = 5, findings?: Findings) {
    const clock = new VirtualClock();
    const sent: { isNative: boolean; row: number }[] = [];
    const transport: Transport = async (_, request) => {
      const [isNative, row] = [Boolean(request.expect), Number(request.messages[0].content[0].text)];
      if (!Number.isNaN(row)) sent.push({ isNative, row });
      const kind = faultOf(isNative, row);
      await sleep(clock, kind ? refusalMs : 30_000);
      if (kind) return { ok: false, fault: { kind, detail: 'HTTP' } };
      return { ok: true, reply: { text: '{}', finish: 'stop' }, tokens: null };
    };
    const { call } = testGateway({ models: [modelConfig({ max_parallel_requests: 16 })], clock, transport, findings });
    const rows = async (count: number) => {
      const calls = Array.from(range(0, count), (row) => call(asking(FACTS, String(row))));
      return (await clock.run(Promise.allSettled(calls))).flatMap(({ status }, row) =>
        status === 'rejected' ? row : [],
      );
    };
    return { rows, clock, sent, natives: () => sent.filter(({ isNative }) => isNative).length };
  }

  test('takes one request, and none in another process of the run', async () => {
    const kept = new Map<string, string>();
    const findings = { get: async (key) => kept.get(key) ?? null, put: async (key, text) => void kept.set(key, text) };
    for (const expected of [1, 0]) {
      const { rows, natives } = setUp((isNative) => isNative && 'rejected', 5, findings);
      expect([await rows(500), natives()]).toEqual([[], expected]);
    }
  });

  test.each([
    ['slow', 'rejected', 5_000],
    ['a 500', 'unavailable', 5],
  ])('spares the rows that are queued, even if the refusal is %s', async (_, kind, refusalMs) => {
    const { rows, natives } = setUp((isNative) => isNative && kind, refusalMs);
    expect(await rows(2_000)).toEqual([]);
    expect(natives()).toBeLessThan(200);
  });

  test('is not misled by a row that is rejected in any form', async () => {
    const { rows, sent } = setUp((_, row) => (row === 0 || row === 40) && 'rejected');
    expect(await rows(50)).toEqual([0, 40]);
    expect(sent.filter(({ isNative }) => !isNative)).toEqual([{ isNative: false, row: 0 }]);
  });

  test("holds up a slow model's other rows for one second at most", async () => {
    const { rows, clock } = setUp(() => false);
    const start = clock.now();
    await rows(16);
    expect(clock.now() - start).toBeLessThanOrEqual(31_000);
  });
});
