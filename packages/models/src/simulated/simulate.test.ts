import { inflateSync } from 'node:zlib';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { describe, expect, test } from 'vitest';
import { randomAt } from '#base';
import { chat, modelConfig, provider, testGateway } from '../../../../test/support/gateway.ts';
import { VirtualClock } from '../../../../test/support/virtual-clock.ts';

const simulated = (parameters: object = {}) =>
  testGateway({ simulate: true, providers: [], models: [modelConfig(parameters)] });

test('a reply depends only on the request and the random stream, and speaks of what the prompt names', async () => {
  const ask = (position: number) =>
    simulated().call(chat('Describe Bay Springs.'), { random: randomAt([7, 7], position) });
  const reply = await ask(1);
  expect(reply).toEqual({
    text: expect.stringContaining('Bay Springs'),
    finish: 'stop',
    reasoning: expect.any(String),
  });
  expect(await ask(1)).toEqual(reply);
  expect(await ask(2)).not.toEqual(reply);
});

test("it needs no key, waits for no limit, and costs the operator's prices", async () => {
  const models = { m: { input_usd_per_million_tokens: 1e6, output_usd_per_million_tokens: 1e6 } };
  const providers = [provider({ api_key: 'UNSET_KEY', requests_per_minute: 1, models })];
  const { call, usage, healthCheck } = testGateway({ simulate: true, providers, clock: new VirtualClock() });
  await healthCheck('text');
  await Promise.all([call(chat('a')), call(chat('b'))]);
  expect(usage.m.output_tokens).toBeGreaterThan(20);
  expect(usage.m).toMatchObject({ requests: 2, requests_without_usage: 0, cost_usd: usage.m.total_tokens });
});

test.each([
  [30, 'stop', /\.$/],
  [3, 'length', /^.{12}$/],
])('text within %i tokens ends by %s', async (max_tokens, finish, text) => {
  const { call, usage } = simulated({ max_tokens });
  expect(await call(chat('Hi'))).toMatchObject({ finish, text: expect.stringMatching(text) });
  expect(usage.m.output_tokens).toBeLessThanOrEqual(max_tokens);
});

test.each([
  ['python', /^```python\ndef \w+\(.*\n {4}return .*\n```$/],
  ['sql:tsql', /^```sql\nSELECT [^`]*;\n```$/],
  ['rust', /^```rust\nfn [^`]*\n```$/],
])('%s comes in one labelled fence', async (language, text) => {
  expect((await simulated().call({ ...chat('Hi'), expect: { format: 'code', language } })).text).toMatch(text);
});

test('embeddings are unit vectors of the asked size, equal for equal texts', async () => {
  const { embeddings } = await simulated({ dimensions: 5 }).call({ kind: 'embedding', input: ['a', 'b', 'a'] });
  expect(embeddings[0]).toHaveLength(5);
  expect(Math.hypot(...embeddings[0])).toBeCloseTo(1);
  expect(embeddings[2]).toEqual(embeddings[0]);
  expect(embeddings[1]).not.toEqual(embeddings[0]);
});

test('an image is a PNG of 8 by 8 pixels', async () => {
  const { images } = await simulated({ generation_type: 'image' }).call({
    kind: 'image',
    prompt: 'A cat',
    context: [],
  });
  const png = Buffer.from(images[0], 'base64');
  expect([png.toString('latin1', 1, 4), png.readUInt32BE(16), png.readUInt32BE(20)]).toEqual(['PNG', 8, 8]);
  expect(inflateSync(png.subarray(41, 41 + png.readUInt32BE(33)))).toHaveLength(8 * (1 + 8 * 3));
  expect(png.subarray(-12).toString('hex')).toBe('0000000049454e44ae426082');
});

describe('structured replies', () => {
  const ref = (name: string) => ({ $ref: `#/$defs/${name}` });
  const object = (properties: object, more: object = {}) => ({
    type: 'object',
    properties,
    required: Object.keys(properties),
    ...more,
  });
  const string = (more: object = {}) => ({ type: 'string', ...more });
  const patterns = [
    '^[A-Z]{3}$',
    '^\\d{3}-\\d{2,4}(-[a-f]+)?$',
    '^(?:red|green|blue)_[^\\s_]+$',
    '^\\+?[1-9]\\d{1,14}$',
    '^[\\w.+-]+@[a-z]+\\.(com|org)$',
    '^#[0-9a-fA-F]{6}$',
    '^(?=.*\\d)(?=.*[A-Z]).{0}[A-Za-z\\d]{8,}$',
    '^\\p{Lu}\\p{Ll}+ [\\u00e0-\\u00ff]$',
    '^(?!^[-+.]*$)[+-]?0*\\d*\\.?\\d{0,2}0*$',
    '^https?://',
    '\\?$',
  ];
  const SCHEMAS: Record<string, object> = {
    anything: {},
    numbers: object({
      a: { type: 'integer', minimum: 1, maximum: 5 },
      b: { type: 'number', exclusiveMinimum: 0, exclusiveMaximum: 0.001 },
      c: { type: 'integer', exclusiveMaximum: -3, multipleOf: 7 },
      d: { type: 'number', multipleOf: 0.1, minimum: 1900 },
      e: { type: 'integer', minimum: 1e15, maximum: 1e15 + 2 },
      f: { type: 'number', maximum: 1 },
      g: { type: 'integer', minimum: 0, maximum: 1, not: { const: 0 } },
    }),
    lengths: object({
      a: string({ maxLength: 3 }),
      b: string({ minLength: 500, maxLength: 501 }),
      name: string({ minLength: 40 }),
      c: string({ maxLength: 0 }),
    }),
    patterns: object(Object.fromEntries(patterns.map((pattern, index) => [`p${index}`, string({ pattern })]))),
    'a repeated group': string({ pattern: '(\\w+ ?)+!', minLength: 80 }),
    'a pattern with lengths': string({ pattern: '^[a-z]+$', minLength: 20, maxLength: 24 }),
    formats: object({ at: string({ format: 'date-time' }), id: string({ format: 'uuid' }) }),
    arrays: object({
      a: { type: 'array', items: { enum: ['x', 'y', 'z'] }, uniqueItems: true, minItems: 3 },
      b: { type: 'array', prefixItems: [{ type: 'boolean' }, { const: null }], items: false },
      c: { type: 'array', items: { type: 'integer' }, contains: { minimum: 1000 } },
      d: { type: 'array', maxItems: 0 },
      e: { type: 'array', items: { const: 1 }, uniqueItems: true },
    }),
    maps: object({
      a: { type: 'object', additionalProperties: { type: 'integer' }, minProperties: 30 },
      b: { type: 'object', patternProperties: { '^x_\\d+$': { type: 'boolean' } }, additionalProperties: false },
      c: { type: 'object', propertyNames: { enum: ['a', 'b'] } },
      d: { type: 'object', required: ['undeclared'], maxProperties: 1 },
    }),
    allOf: {
      allOf: [
        object({ a: { type: 'number', minimum: 5 } }),
        object({ a: { type: 'integer', minimum: 0, maximum: 6 }, b: string() }),
      ],
    },
    'a tagged union': {
      oneOf: [ref('Cat'), ref('Dog')],
      $defs: {
        Cat: object({ kind: { const: 'cat' }, lives: { type: 'integer' } }),
        Dog: object({ kind: { const: 'dog' } }),
      },
    },
    'one of two properties': {
      type: 'object',
      properties: { a: string(), b: string() },
      oneOf: [{ required: ['a'] }, { required: ['b'] }],
    },
    'a condition': object(
      { a: { enum: [1, 2] }, b: string() },
      JSON.parse(
        '{"if": {"properties": {"a": {"const": 1}}}, "then": {"properties": {"b": {"maxLength": 2}}}, "else": false}',
      ),
    ),
    'a tree': object({ label: string(), children: { type: 'array', items: { $ref: '#' } } }),
    'a linked list': { ...ref('Node'), $defs: { Node: object({ next: { anyOf: [ref('Node'), { type: 'null' }] } }) } },
    'a formula': {
      ...ref('Term'),
      $defs: {
        Term: { anyOf: [ref('Sum'), ref('Leaf')] },
        Sum: object({ l: ref('Term'), r: ref('Term') }),
        Leaf: { type: 'number' },
      },
    },
    'odd references': {
      ...object({ a: ref('a~1b%20c'), b: { $ref: '#here' } }),
      $defs: { 'a/b c': { type: 'boolean' }, x: { $anchor: 'here', type: ['integer', 'null'] } },
    },
  };
  const formats = {
    'date-time': (text: string) => !Number.isNaN(Date.parse(text)),
    uuid: /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/,
  };
  const ajv = new Ajv2020({ strict: false, formats });
  const instanceOf = async ({ call }: ReturnType<typeof simulated>, schema: object) => {
    const { text } = await call({ ...chat('Hi'), expect: { format: 'json', schema: schema as never } });
    return JSON.parse(/^```json\n(.*)\n```$/.exec(text)![1]);
  };

  test.each(Object.keys(SCHEMAS))('fit a schema of %s', async (name) => {
    const gateway = simulated();
    const validate = ajv.compile(SCHEMAS[name]);
    for (let round = 0; round < 40; round++) {
      const instance = await instanceOf(gateway, SCHEMAS[name]);
      expect(validate(instance) || [instance, validate.errors]).toBe(true);
    }
  });

  test('use every option of an enum', async () => {
    const gateway = simulated();
    const scores = await Promise.all(Array.from({ length: 60 }, () => instanceOf(gateway, { enum: ['1', '2', '3'] })));
    expect(new Set(scores)).toEqual(new Set(['1', '2', '3']));
  });

  test.each([
    object({ a: { $ref: '#' }, b: { $ref: '#' } }),
    { allOf: [{ $ref: '#' }, { $ref: '#' }] },
    { type: 'array', minItems: 1e9, items: { type: 'array', minItems: 1e9 } },
    string({ pattern: '^((a{9999}){9999}){9999}($', minLength: 1e9 }),
  ])('still come, for a schema that nothing of a sensible size fits (%#)', async (schema) => {
    expect(JSON.stringify(await instanceOf(simulated(), schema)).length).toBeLessThan(10_000_000);
  });
});
