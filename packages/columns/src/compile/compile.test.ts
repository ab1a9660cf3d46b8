import { describe, expect, it } from 'vitest';
import { INT, STRING } from '#base';
import { configSchema, InvalidJobError, operatorSchema } from '#schema';
import { contextWith } from '../../../../test/support/compile-context.ts';
import { type CompileContext, compileConfig, imagePaths, referencedNames } from '../index.ts';

const model_configs = [
  { alias: 'writer', provider: 'p', model: 'm' },
  { alias: 'embedder', provider: 'p', model: 'e', inference_parameters: { generation_type: 'embedding' } },
];
const seedFields = [
  { name: 'city', type: STRING },
  { name: 'Airport Name', type: STRING },
  { name: 'stock', type: INT },
];
const text = (name, prompt, more = {}) => ({ name, column_type: 'llm-text', prompt, model_alias: 'writer', ...more });
const expression = (name, expr, more = {}) => ({ name, column_type: 'expression', expr, ...more });
const structured = (output_format) => text('s', '{{ city }}', { column_type: 'llm-structured', output_format });
const validation = (validator_type, validator_params, target_columns = ['city']) => ({
  name: 'v',
  column_type: 'validation',
  target_columns,
  validator_type,
  validator_params,
});
const custom = (more = {}) => ({ name: 'c', column_type: 'custom', generator_function: 'make', ...more });
const plugin = (make) => ({ plugins: { columns: { make } } });

function compile(columns, context: Partial<CompileContext> = {}, more = {}) {
  return compileConfig(
    configSchema.parse({ columns, model_configs, ...more }),
    contextWith({ seedFields, ...context }),
  );
}

async function problems(...args: Parameters<typeof compile>) {
  const error = await compile(...args).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InvalidJobError);
  return error.message.split('\n');
}

describe('problems', () => {
  it('lists them all at once, in the order of the config', async () => {
    expect(
      await problems([
        text('a', '{{ ctiy }} {{ b }}', { model_alias: 'writter' }),
        expression('b', '{{ a }}'),
        { name: 'u', column_type: 'sampler', sampler_type: 'uuid', params: {}, skip: { when: '{{ city }}' } },
      ]),
    ).toEqual([
      'config.columns[0].model_alias: column "a": there is no model with the alias "writter". Did you mean "writer"?',
      'config.columns[0].prompt: column "a": there is no column "ctiy". Did you mean "city"?',
      expect.stringMatching(/^config.columns\[0]: column "a": .* cycle.* "a" → "b" → "a"/),
      expect.stringMatching(/^config.columns\[2].skip: column "u": a sampler can't be skipped/),
    ]);
  });

  const tools = { tool_configs: [{ tool_alias: 'kb', providers: ['local'] }] };
  const keyed = operatorSchema.parse({
    mcp_providers: [{ name: 'local', provider_type: 'sse', endpoint: 'http://127.0.0.1:9', api_key: 'KB_KEY' }],
  });
  const cell = () => '';
  // biome-ignore format: one case a line
  it.each([
    ['a repeated name', [[expression('a', 'x'), expression('a', 'y')]], /\[1].name: .* earlier column/],
    ['a clash with the seed', [[expression('city', 'x')]], /\[0].name: .* column of the seed/],
    ['a clash with a side effect', [[text('a', 'x', { with_trace: 'last_message' }), expression('a__trace', 'x')]], /side effect of "a"/],
    ['a name that is no identifier', [[expression('a', '{{ Airport }}')]], /row\["Airport Name"]/],
    ['a column that reads itself', [[expression('a', 'x', { skip: { when: '{{ a }}' } })]], /skip.when: .* makes itself/],
    ['bad syntax', [[text('a', 'x', { system_prompt: '{{ city' })]], /\[0].system_prompt: column "a"/],
    ['a condition without braces', [[expression('a', 'x', { skip: { when: 'stock == 0' } })]], /inside braces/],
    ['a fill value of another type', [[text('a', 'x', { skip: { when: '{{ stock }}', value: 0 } })]], /skip.value: .* string/],
    ['a fill value that does not convert', [[expression('a', '1', { dtype: 'int', skip: { when: '{{ stock }}', value: 'x' } })]], /skip.value/],
    ['a model of another kind', [[text('a', 'x', { model_alias: 'embedder' })]], /generation_type embedding/],
    ["a profiler's model", [[expression('a', 'x')], {}, { profilers: [{ model_alias: 'judge' }] }], /profilers\[0].model_alias/],
    ['an unknown tool alias', [[text('a', 'x', { tool_alias: 'kbb' })], {}, tools], /tool_alias: .* "kb"\?/],
    ['an unknown MCP provider', [[text('a', 'x', { tool_alias: 'kb' })], {}, tools], /tool_configs\[0].providers\[0]/],
    ["an MCP provider's unset key", [[text('a', 'x', { tool_alias: 'kb' })], { operator: keyed }, tools], /KB_KEY/],
    ['an unknown JSON type', [[structured({ type: 'strng' })]], /output_format: .* not a valid JSON Schema/],
    ['a property that is no schema', [[structured({ properties: { a: 'string' } })]], /must hold schemas/],
    ['a dangling $ref', [[structured({ $ref: '#/$defs/Gone' })]], /Gone/],
    ['base64 without a format', [[text('a', 'x', { multi_modal_context: [{ column_name: 'city', data_type: 'base64' }] })]], /image_format/],
    ['an audio format on an image', [[text('a', 'x', { multi_modal_context: [{ column_name: 'city', audio_format: 'wav' }] })]], /"modality": "audio"/],
    ['code in another language', [[text('q', 'x', { column_type: 'llm-code', code_lang: 'go' }), validation('code', { code_lang: 'python' }, ['q'])]], /holds go/],
    ['a language with no checker', [[validation('code', { code_lang: 'rust' })]], /only python/],
    ['an unknown target', [[validation('code', { code_lang: 'python' }, ['code'])]], /target_columns\[0]/],
    ['an endpoint that is no URL', [[validation('remote', { endpoint_url: 'file:///x' })]], /endpoint_url/],
    ['an output schema of one verdict', [[validation('remote', { endpoint_url: 'http://127.0.0.1:9', output_schema: { properties: { is_valid: {} } } })]], /whole response/],
    ['a Python validator', [[validation('local_callable', { validation_function: 'ok' })]], /Python .* --plugin.* validators: \{ "ok"/],
    ['a Python column', [[custom()]], /Python .* --plugin.* columns: \{ "make"/],
    ['a plugin that is a bare function', [[custom(), ], plugin(cell)], /cell or batch/],
    ['a plugin with a bad type', [[custom()], plugin({ type: 'text', cell })], /"text" is not a type/],
    ['a plugin of the other strategy', [[custom({ generation_strategy: 'full_column' })], plugin({ type: 'string', cell })], /works cell_by_cell/],
    ['retry outside retry_until', [[expression('a', '{{ retry.attempt }}')]], /only under retry_until/],
    ['a misspelt previous column', [[expression('answer', '{{ retry.previous.anser }}')], { retrying: true }], /no column "anser". Did you mean "answer"/],
    ['a seed entry that the seed lacks', [[{ name: 'gone', column_type: 'seed-dataset' }]], /must name a column of the seed/],
  ])('refuses %s', async (_, args, expected) => {
    expect(await problems(...args)).toEqual([expect.stringMatching(expected)]);
  });
});

describe('a config that compiles', () => {
  it('separates what a column reads from what it waits for', async () => {
    const { columns, fields, models } = await compile(
      [
        { name: 'city', column_type: 'seed-dataset' },
        text('a', '{{ row["Airport Name"] }} {{ retry.previous.a }}', {
          skip: { when: '{{ stock == 0 }}' },
          extract_reasoning_content: true,
        }),
      ],
      { retrying: true },
    );
    expect(columns).toMatchObject([{ requires: ['Airport Name'], waitsFor: ['stock'], modelAliases: ['writer'] }]);
    expect(fields.map(({ name }) => name)).toEqual(['city', 'Airport Name', 'stock', 'a', 'a__reasoning_content']);
    expect(models.map(({ alias }) => alias)).toEqual(['writer']);
  });

  it('lets a column be named retry', async () => {
    const { columns } = await compile([expression('a', '{{ retry.x }}'), expression('retry', '1')], { retrying: true });
    expect(columns[0].requires).toEqual(['retry']);
  });

  it("falls back to the operator's models", async () => {
    const operator = operatorSchema.parse({ model_configs: [{ alias: 'writer', provider: 'home', model: 'm' }] });
    const { models } = await compile([text('a', '{{ city }}')], { operator }, { model_configs: null });
    expect(models).toMatchObject([{ provider: 'home' }]);
  });

  it('presumes that unknown names are in a seed that was not read', async () => {
    const { columns } = await compile([expression('a', '{{ later }}')], { seedFields: null, seedUnknown: true });
    expect(columns[0].requires).toEqual(['later']);
  });

  it.each([
    ['str', 1, '1'],
    ['str', true, 'True'],
    ['int', 2.9, 2],
    ['int', true, 1],
    ['float', '1.5', 1.5],
    ['bool', 'false', true],
    ['bool', 0, false],
  ])('converts a fill value to %s: %j', async (dtype, value, expected) => {
    const { columns } = await compile([expression('a', '1', { dtype, skip: { when: '{{ stock }}', value } })]);
    expect(columns[0].skipValue).toBe(expected);
  });

  it('names each field that Data Designer accepts and ignores', async () => {
    const sampler = (name, sampler_type, params, more) => ({
      name,
      column_type: 'sampler',
      sampler_type,
      params,
      ...more,
    });
    const multi_modal_context = [{ column_name: 'city', data_typ: 'url' }];
    const { warnings } = await compile(
      [
        sampler('id', 'uuid', {}, { convert_to: 'int' }),
        structured({ type: 'object', properties: { title: { type: 'string' } }, additionalProperties: true }),
        text('picture', 'Draw it', { column_type: 'image', model_alias: 'painter', multi_modal_context }),
      ],
      {},
      {
        seed_config: { source: { seed_type: 'local', path: 'a.csv', read_option: {} } },
        model_configs: [
          ...model_configs,
          {
            ...model_configs[0],
            alias: 'painter',
            model: 'dall-e-3',
            inference_parameters: { generation_type: 'image' },
          },
        ],
      },
    );
    expect(warnings.map(({ column, message }) => `${column}: ${message}`)).toEqual([
      'null: seed_config.source.read_option is not a known key, and has no effect. Did you mean "read_options"?',
      'id: convert_to has no effect on a uuid sampler',
      expect.stringMatching(/: additionalProperties has no effect beside properties/),
      'picture: multi_modal_context[0].data_typ is not a known key, and has no effect. Did you mean "data_type"?',
      'picture: multi_modal_context is not sent, because "dall-e-3" draws from text alone',
    ]);
  });

  it('warns of what is probably a slip', async () => {
    const { warnings } = await compile([
      text('a', 'Describe {city} } briefly'),
      structured({ type: 'object', properties: { title: { type: 'string' } } }),
      expression('b', '{{ s.titel }} {{ s.title.upper() }} {{ s.keys() | list }}'),
      validation('code', { code_lang: 'python' }),
    ]);
    expect(warnings.map(({ code, column }) => `${column}: ${code}`)).toEqual([
      'a: f_string_syntax',
      'a: prompt_without_references',
      'v: code_column_not_code',
      'b: unknown_field',
    ]);
    expect(warnings.at(-1).message).toBe('expr reads s.titel, but s has no such field. Did you mean "title"?');
  });
});

it('lists the names that a config expects of its seed, whatever else is wrong with it', () => {
  const config = configSchema.parse({
    columns: [
      text('a', '{{ row["Airport Name"] }}', { skip: { when: '{{ stock }}' }, system_prompt: '{{ broken' }),
      expression('b', '{{ a }} {{ city }}'),
    ],
    processors: [{ processor_type: 'schema_transform', name: 't', template: { all: ['{{ b }} {{ zip }}'] } }],
  });
  expect(referencedNames(config)).toEqual(['Airport Name', 'stock', 'city', 'zip']);
});

it('finds the local image paths in a cell', () => {
  expect(imagePaths('["a.PNG", "https://example.com/b.png", "iVBORw0K", 3]')).toEqual(['a.PNG']);
  expect(imagePaths('[draft] c.jpg')).toEqual(['[draft] c.jpg']);
  expect(imagePaths(null)).toEqual([]);
});
