import { describe, expect, it } from 'vitest';
import { conform, toPlain, WholeFloat } from '#base';
import { compile, fill, problemsOf, sample, sampler } from '../../../../test/support/samplers.ts';

const YEAR = { start: '2024-01-01', end: '2025-01-01' };
const kind = sampler('kind', 'category', { values: ['a', 'b', 'c'] });
const distinct = (rows, name = 'x') => new Set(rows.map((row) => toPlain(row[name])));

describe('types and conversions', () => {
  it.each([
    ['bernoulli', { p: 1 }, null, 'int', 1],
    ['bernoulli', { p: 1 }, 'float', 'float', new WholeFloat(1)],
    ['bernoulli', { p: 1 }, 'str', 'string', '1'],
    ['bernoulli_mixture', { p: 0, dist_name: 'expon', dist_params: {} }, null, 'float', new WholeFloat(0)],
    ['uniform', { low: 2.5, high: 2.5 }, 'int', 'int', 2],
    ['uniform', { low: -0.2, high: -0.2 }, 'int', 'int', 0],
    ['uniform', { low: 3, high: 3 }, 'str', 'string', '3.0'],
    ['uniform', { low: 1.256, high: 1.256, decimal_places: 2 }, 'str', 'string', '1.26'],
    ['gaussian', { mean: 4.6, stddev: 0, decimal_places: 0 }, null, 'float', new WholeFloat(5)],
    ['gaussian', { mean: 1260, stddev: 0, decimal_places: -2 }, 'int', 'int', 1300],
    ['category', { values: [true], weights: [2] }, null, 'int', 1],
    ['category', { values: [1, 0.5], weights: [1, 0] }, null, 'float', new WholeFloat(1)],
    ['category', { values: [1, 'a'], weights: [1, 0] }, null, 'string', '1'],
    ['category', { values: ['007'] }, null, 'string', '007'],
    ['category', { values: ['3.5'] }, 'int', 'int', 4],
    ['category', { values: [2n ** 62n + 1n] }, null, 'int', 2n ** 62n + 1n],
  ])('%s, case %#', async (type, params, convert_to, expectedKind, expected) => {
    const columns = await compile([sampler('x', type, params, { convert_to })]);
    expect(columns[0].fields).toEqual([{ name: 'x', type: { kind: expectedKind } }]);
    expect((await fill(columns, 1))[0].x).toStrictEqual(expected);
  });

  it('writes ids with a prefix that keeps its case', async () => {
    const [row] = await sample(
      [sampler('long', 'uuid', {}), sampler('short', 'uuid', { prefix: 'ord-', short_form: true, uppercase: true })],
      1,
    );
    expect(row.long).toMatch(/^[\da-f]{12}4[\da-f]{3}[89ab][\da-f]{15}$/);
    expect(row.short).toMatch(/^ord-[\dA-F]{8}$/);
  });

  it('never repeats a short id, where chance would', async () => {
    expect(distinct(await sample([sampler('x', 'uuid', { short_form: true })], 200_000)).size).toBe(200_000);
  });

  it('loses the row whose number no integer can hold', async () => {
    const [lost] = await sample([sampler('x', 'uniform', { low: 1e30, high: 2e30 }, { convert_to: 'int' })], 1);
    expect(lost.kind).toBe('cast_error');
  });
});

describe('dates', () => {
  const at = async (start, end, more = {}, unit = 's') =>
    (await sample([sampler('x', 'datetime', { start, end, unit }, more)], 1))[0].x;

  it.each([
    '2024-03-05',
    '2024/3/5',
    '20240305',
    '03/05/2024',
    'March 5, 2024',
    '5 Mar 2024',
    '5th March 2024',
    '2024-03-05 12:00 AM',
    '2024-03-05T02:00:00+02:00',
    '2024-03-05T00:00:00.250Z',
  ])('reads %s', async (start) => {
    expect(await at(start, '2024-03-05T00:00:01')).toBe('2024-03-05T00:00:00');
  });

  it.each([
    ['Y', '1965-01-01T00:00:00'],
    ['M', '1965-06-01T00:00:00'],
    ['D', '1965-06-17T00:00:00'],
    ['h', '1965-06-17T13:00:00'],
    ['m', '1965-06-17T13:45:00'],
  ])('floors to %s', async (unit, expected) => {
    expect(await at('17/06/1965 13:45:30', '1965-06-17 13:45:31', {}, unit)).toBe(expected);
  });

  it('takes today from the run', async () => {
    expect(await at('2024-02-28', 'today', {}, 'D')).toBe('2024-02-28T00:00:00');
  });

  it.each([
    ['%m/%d/%Y %-d %e|%y %j', '01/03/2021 3  3|21 003'],
    ['%A %a %B %b %I:%M:%S %p %f%z%%', 'Sunday Sun January Jan 03:04:05 PM 000000%'],
    ['%G-W%V-%u %U %W %w %s', '2020-W53-7 01 00 0 1609686245'],
    ['%c|%F %T|%D', 'Sun Jan  3 15:04:05 2021|2021-01-03 15:04:05|01/03/21'],
  ])('writes %s as Python does', async (convert_to, expected) => {
    expect(await at('2021-01-03 15:04:05', '2021-01-03 15:04:06', { convert_to })).toBe(expected);
  });

  it.each([
    ['%d.%m.%y %l:%M %P', '1951-08-09T15:04:00'],
    ['%A, %B %-d (%Y)', '1951-08-09T00:00:00'],
    ['%Y%j', '1951-08-09T00:00:00'],
    ['%b %Y', '1951-08-01T00:00:00'],
    ['%H:%M', '1951-08-09T15:04:00'],
    ['%s', '1951-08-09T15:04:05'],
  ])('adds a timedelta to a date written as %s', async (convert_to, expected) => {
    const [row] = await sample(
      [
        sampler('x', 'timedelta', { dt_min: 0, dt_max: 1, reference_column_name: 'from' }),
        sampler(
          'from',
          'datetime',
          { start: '1951-08-09 15:04:05', end: '1951-08-09 15:04:06', unit: 's' },
          { convert_to },
        ),
      ],
      1,
    );
    expect(row.x).toBe(expected);
  });

  it('adds a timedelta to a category of dates', async () => {
    const from = sampler('from', 'category', { values: ['2024-02-28', 'Dec 31, 2024'] });
    const rows = await sample(
      [from, sampler('x', 'timedelta', { dt_min: 1, dt_max: 2, reference_column_name: 'from' }, { convert_to: '%F' })],
      30,
    );
    expect(distinct(rows)).toEqual(new Set(['2024-02-29', '2025-01-01']));
  });
});

describe('conditional_params', () => {
  it('lets the last condition that is True win, and gives the column one type', async () => {
    const conditional_params = {
      "kind != 'a'": { values: [2] },
      "kind == 'c'": { values: [3.5] },
      kind: { values: [9] },
    };
    const rows = await sample([sampler('x', 'category', { values: [1] }, { conditional_params }), kind], 60);
    for (const row of rows)
      expect(row.x).toStrictEqual({ a: new WholeFloat(1), b: new WholeFloat(2), c: 3.5 }[row.kind]);
  });

  it("rounds by each condition's own decimal_places", async () => {
    const third = { low: 0.333, high: 0.334 };
    const conditional_params = { "kind == 'a'": { ...third, decimal_places: 2 }, "kind == 'b'": third };
    const rows = await sample(
      [kind, sampler('x', 'uniform', { ...third, decimal_places: 1 }, { conditional_params })],
      30,
    );
    const unrounded = expect.toSatisfy((x) => String(x).length > 6);
    for (const { kind, x } of rows) expect(x).toEqual({ a: 0.33, b: unrounded, c: 0.3 }[kind]);
  });

  it('widens a discrete distribution beside a continuous one', async () => {
    const conditional_params = { "kind == 'a'": { dist_name: 'norm', dist_params: {} } };
    const rows = await sample(
      [kind, sampler('x', 'scipy', { dist_name: 'poisson', dist_params: { mu: 3 } }, { conditional_params })],
      30,
    );
    for (const { x } of rows) expect(x).toStrictEqual(conform(x, { kind: 'float' }));
  });

  it('shows dates to conditions in ISO form', async () => {
    const conditional_params = { "day >= '2024-07'": { p: 1 } };
    const rows = await sample(
      [
        sampler('day', 'datetime', YEAR, { convert_to: '%m/%d/%Y' }),
        sampler('x', 'bernoulli', { p: 0 }, { conditional_params }),
      ],
      60,
    );
    for (const { day, x } of rows) expect(x).toBe(Number(day >= '07'));
  });

  it('takes the lists of a subcategory from its conditions too, under a numeric parent', async () => {
    const conditional_params = { 'size == 2': { category: 'size', values: { 2: ['pair'] } } };
    const rows = await sample(
      [
        sampler('size', 'category', { values: [1, 2] }),
        sampler('x', 'subcategory', { category: 'size', values: { 1: ['single'] } }, { conditional_params }),
      ],
      30,
    );
    for (const { size, x } of rows) expect(x).toBe(size === 1 ? 'single' : 'pair');
  });

  it('loses only the rows whose condition fails', async () => {
    const rows = await sample(
      [sampler('n', 'bernoulli', { p: 0.5 }), sampler('x', 'uuid', {}, { conditional_params: { '1 / n > 0': {} } })],
      30,
    );
    expect(new Set(rows.map((row) => row.kind ?? row.n))).toEqual(new Set(['template_error', 1]));
  });
});

describe('constraints', () => {
  it('holds for the values as emitted, after rounding', async () => {
    const constraints = [
      { target_column: 'x', operator: 'gt', rhs: '0.5' },
      { target_column: 'x', operator: 'lt', rhs: 0.8 },
    ];
    const rows = await sample([sampler('x', 'uniform', { low: 0, high: 1, decimal_places: 1 })], 300, { constraints });
    expect(distinct(rows)).toEqual(new Set([0.6, 0.7]));
  });

  it('compares dates that are written differently', async () => {
    const columns = [
      sampler('x', 'datetime', { ...YEAR, end: '2025-06-01' }, { convert_to: '%B %d, %Y UTC' }),
      sampler('from', 'datetime', YEAR),
    ];
    const rows = await sample(columns, 200, { constraints: [{ target_column: 'x', operator: 'gt', rhs: 'from' }] });
    expect(rows.every(({ x, from }) => Date.parse(x) > Date.parse(`${from}Z`))).toBe(true);
  });

  it('loses only the rows that it cannot satisfy, and names no cell', async () => {
    const columns = [sampler('floor', 'category', { values: [0, 777] }), sampler('x', 'uniform', { low: 0, high: 1 })];
    const rows = await sample(columns, 20, { constraints: [{ target_column: 'x', operator: 'ge', rhs: 'floor' }] });
    const floors = (await sample(columns, 20)).map(({ floor }) => floor);
    expect(rows.map((row) => row.kind)).toEqual(floors.map((floor) => (floor ? 'constraint_unsatisfied' : undefined)));
    expect(rows.find((row) => row.kind).message).toBe('no value was ge floor in 5,000 draws');
  });
});

describe('checks', () => {
  it('lists every problem with its path', async () => {
    const columns = [
      kind,
      sampler('a', 'category', { values: ['x', 'y'], weights: [1] }),
      sampler('b', 'category', { values: ['x'] }, { convert_to: 'int' }),
      sampler('c', 'uniform', { low: 2, high: 1 }),
      sampler(
        'd',
        'poisson',
        { mean: 1 },
        { convert_to: 'bool', conditional_params: { 'seed_col > 1': { mean: 2 }, 'd >': { mean: 2 } } },
      ),
      sampler('e', 'subcategory', { category: 'kind', values: { a: [1] } }),
      sampler('f', 'subcategory', { category: 'c', values: {} }),
      sampler('g', 'datetime', { start: '2023-02-29', end: '2024' }),
      sampler('h', 'datetime', YEAR, { convert_to: 'str' }),
      sampler('i', 'timedelta', { dt_min: 0, dt_max: 1, reference_column_name: 'kind' }),
      sampler('j', 'timedelta', { dt_min: 0, dt_max: 1, reference_column_name: 'j' }),
      sampler('k', 'person_from_faker', { locale: 'lt_LT' }),
      sampler('l', 'timedelta', { dt_min: 0, dt_max: 1, reference_column_name: 'h' }),
    ];
    const constraints = [
      { target_column: 'kind', operator: 'lt', rhs: 3 },
      { target_column: 'kinds', operator: 'lt', rhs: 3 },
      { target_column: 'kind', operator: 'lt', rhs: 'c' },
    ];
    const expected = [
      'constraints[0].target_column: "kind" holds no numbers',
      `constraints[2].rhs: "kind" and "c" can't be compared`,
      'columns[1].params.weights: Give one weight for each value',
      `columns[2]: The value "x" can't be held by a column of type int`,
      'columns[3].params.high: high must not be below low',
      'columns[4].convert_to: A poisson sampler converts to',
      'columns[4].conditional_params["seed_col > 1"]: "seed_col" is not a sampler column',
      'columns[4].conditional_params["d >"]: A condition is a Jinja expression',
      'columns[5].params.values: Add a list for each value of "kind". Missing: "b", "c"',
      'columns[6].params.category: "c" is a uniform sampler',
      'columns[7].params.start: "2023-02-29" is not a date',
      'columns[8].convert_to: A date or time converts to a strftime pattern',
      'columns[9].params.reference_column_name: "kind" holds no dates',
      `columns[10].params.reference_column_name: The sampler "j" can't read itself`,
      'columns[11].params.locale: There are no Faker people for the locale "lt_LT"',
      'constraints[1].target_column: "kinds" is not a sampler column',
    ];
    expect(await problemsOf(() => compile(columns, { constraints }))).toEqual(
      expected.map((text) => expect.stringContaining(text)),
    );
  });
});

it('gives each position its value, whatever was drawn before', async () => {
  const columns = await compile([
    kind,
    sampler('a', 'gaussian', { mean: 0, stddev: 1 }),
    sampler('b', 'scipy', { dist_name: 'gamma', dist_params: { a: 2 } }),
    sampler('c', 'poisson', { mean: 90 }),
    sampler('d', 'binomial', { n: 900, p: 0.2 }),
    sampler('e', 'person_from_faker', {}),
    sampler('f', 'uuid', { short_form: true }),
  ]);
  expect(await fill(columns, 7)).toEqual((await fill(columns, 100, 7)).slice(0, 7));
});
