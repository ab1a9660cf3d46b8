import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseJson, stringifyJson, WholeFloat } from '#base';
import { InvalidJobError, LIMITS, parseDocument, parseJob } from './index.ts';

const expression = { name: 'a', column_type: 'expression', expr: '{{ 1 }}' };
const config = { columns: [expression] };

function problemsOf(document: unknown) {
  try {
    parseJob(document);
  } catch (error) {
    if (error instanceof InvalidJobError) return error.message.split('\n');
    throw error;
  }
  return [];
}

describe('parseJob', () => {
  test('a bare config is a job, with or without its envelope', () => {
    const job = parseJob({ config });
    expect(parseJob(config)).toEqual(job);
    expect(parseJob({ data_designer: config, library_version: '0.9.0' })).toEqual(job);
    expect(parseJob({ config: { data_designer: config }, $schema: './job.schema.json' })).toEqual(job);
    expect(parseJob({ ...config, num_records: 3 })).toEqual({ ...job, num_records: 3 });
  });

  test('a stored job parses to itself', () => {
    const values = [new WholeFloat(2), 2.5, 2n ** 60n];
    const columns = [{ name: 'n', column_type: 'sampler', sampler_type: 'category', params: { values } }];
    const job = parseJob({ stages: [{ name: 's', config: { columns } }], run_config: { progress_bar: true } });
    expect(parseJob(parseJson(stringifyJson(job)))).toEqual(job);
  });

  test("a Python plugin's type is refused with what to use instead", () => {
    const seed_config = { source: { seed_type: 'markdown-sections' } };
    const processors = [{ name: 'p', processor_type: 'regex-filter' }];
    expect(problemsOf({ columns: [{ name: 'a', column_type: 'index-multiplier' }], seed_config, processors })).toEqual([
      expect.stringMatching(/Python plugin .* generator_function/),
      expect.stringMatching(/Python plugin .* use "local"/),
      expect.stringMatching(/Python plugin .* processor_function/),
    ]);
  });

  test('an id column turns capture on', () => {
    expect(parseJob({ config }).capture_terminal_failures).toBe(false);
    expect(parseJob({ config, seed_id_column: 'id' }).capture_terminal_failures).toBe(true);
  });

  test('every problem is listed with its path, and the nearest known name', () => {
    const columns = [
      { ...expression, column_type: 'llm-txt' },
      { ...expression, dtpye: 'int', name: 7 },
    ];
    expect(problemsOf({ config: { columns }, num_record: 1, run_config: { buffer_size: 0 } })).toEqual([
      'config.columns[0].column_type: "llm-txt" is not a known value. Did you mean "llm-text"?',
      'config.columns[1].name: must be text; put it in quotes',
      'config.columns[1].dtpye: is not a known key. Did you mean "dtype"?',
      'run_config.buffer_size: must be at least 1',
      'num_record: is not a known key. Did you mean "num_records"?',
    ]);
  });

  test('deprecated run settings take their present names', () => {
    const throttle = { reduce_factor: 0.5, success_window: 9, rampup_seconds: 2, ceiling_overshoot: 0.1 };
    expect(parseJob({ config, run_config: { throttle, progress_bar: true } }).run_config).toMatchObject({
      display_tui: true,
      request_admission: { multiplicative_decrease_factor: 0.5, successes_until_increase: 9, startup_ramp_seconds: 2 },
    });
    expect(problemsOf({ config, run_config: { throttle, request_admission: {} } })).toEqual([
      'run_config.throttle: is the old name of request_admission; give only one of them',
    ]);
  });

  test.each([
    [
      { ...config, seed_config: { source: { seed_type: 'agent_rollout', format: 'atif' } } },
      /source\.path: is required for the format atif/,
    ],
    [{ stages: [{ name: 's', config }], num_records: 2 }, /^num_records: can't stand beside "stages"/],
    [{ config: 'config.yaml' }, /^config: must be the config itself/],
    [{ config, num_records: LIMITS.rows + 1 }, /^num_records: is over the limit of 1,000,000,000 rows/],
    [{ columns: Array(LIMITS.columns + 1).fill(expression) }, /^config.columns: is over the limit of 2,000 columns/],
    [{ columns: [{ ...expression, skip: { when: 'x', value: () => 1 } }] }, /can't hold a Function/],
    [[], /^A job must be a map/],
  ])('refuses case %# once, by name', (document, message) => {
    expect(problemsOf(document)).toEqual([expect.stringMatching(message)]);
  });

  test('any JSON in any field is a job or an InvalidJobError', () => {
    const place = fc.constantFrom<(value: unknown) => unknown>(
      (value) => value,
      (value) => ({ config, run_config: { throttle: value } }),
      (value) => ({ stages: [value] }),
      (value) => ({ columns: [value], seed_config: value }),
      (value) => ({ data_designer: value }),
    );
    const property = fc.property(place, fc.jsonValue(), (put, value) => Array.isArray(problemsOf(put(value))));
    expect(fc.check(property, { seed: 1, numRuns: 300 }).counterexample).toBeNull();
  });
});

describe('parseDocument', () => {
  test('YAML is 1.2, and numbers keep their kind', async () => {
    const text = 'n: no\nwhole: 2.0\nbig: 9007199254740993\nday: 2024-01-02\nbase: &b {1.0: x}\nmerged: {<<: *b}';
    expect(await parseDocument(text, 'job.yaml')).toEqual({
      n: 'no',
      whole: new WholeFloat(2),
      big: 9007199254740993n,
      day: '2024-01-02',
      base: { '1.0': 'x' },
      merged: { '1.0': 'x' },
    });
  });

  test.each([
    ['UTF-8 with a mark', Buffer.from('\uFEFFa: |\r\n  é\r\n  b\r\n')],
    ['UTF-16', Buffer.from('\uFEFFa: |\n  é\n  b\n', 'utf16le')],
    ['Windows-1252', Buffer.from('a: |\r  é\r  b\r', 'latin1')],
  ])('reads %s', async (_name, bytes) => {
    expect(await parseDocument(bytes, 'job.YML')).toEqual({ a: 'é\nb\n' });
  });

  const aliases = Array.from({ length: 12 }, (_, n) => `k${n + 1}: &k${n + 1} [${`*k${n},`.repeat(9)}]`);

  test.each([
    ['job.json', '{"a": 1,\n "api_key": secret}', /^job.json:2:13: is not valid JSON: Unexpected token 's'$/],
    ['job.yaml', 'a: 1\nprompt: {{ name }}', /^job.yaml:2:10: .*put a template that begins with "{{" in quotes/],
    ['job.yaml', 'a: 1\nb:\u00a02\nc: 3', /^job.yaml:2:1: .*no-break space/],
    ['job.yaml', 'a: 1\na: 2', /^job.yaml:2:1: .*unique/],
    ['job.yaml', 'a: !!python/object:x {}', /^job.yaml:1:4: .*tag/],
    ['job.yaml', ['k0: &k0 [1]', ...aliases].join('\n'), /alias count/],
    ['job.yaml', 'a: &a [*a]', /nested deeper than the limit of 64/],
    ['job.json', `${'['.repeat(65)}${']'.repeat(65)}`, /nested deeper than the limit of 64/],
    ['job.json', ' '.repeat(LIMITS.jobBytes + 1), /over the limit of 4 MiB/],
    ['job.json', '\n', /is empty/],
  ])('refuses case %# with its place', async (name, text, message) => {
    await expect(parseDocument(text, name)).rejects.toThrow(message);
  });
});

test('a YAML file that Data Designer saved keeps the text that it left without quotes', async () => {
  const texts = ['08', '02139', '0E8', '1e-3', '1.5e3', '0o17', '-.5'];
  const list = `values: [${texts.join(', ')}, 0, 89, -0.5, 1.0e-05]`;
  expect((await parseDocument(`${list}\nlibrary_version: 0.9.0`, 'a.yaml')).values).toEqual([
    ...texts,
    0,
    89,
    -0.5,
    1e-5,
  ]);
  expect((await parseDocument(list, 'a.yaml')).values.slice(0, 2)).toEqual([8, 2139]);
});
