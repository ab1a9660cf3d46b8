import { describe, expect, it, vi } from 'vitest';
import { float, randomAt, randomKey, stringifyJson } from '#base';
import { absentRecord, castText, compileTemplate, pythonText, RenderError, roundHalfEven } from '../index.ts';

const render = (source, row = {}, options = {}) => compileTemplate(source, options).render(row);

describe('strings that look like numbers', () => {
  const row = {
    a: '9',
    b: '10',
    half: '2.50',
    zero: '0',
    id: '0E8',
    zip: '00501',
    scores: ['9', '10', '2'],
    judge: { q: { score: '4' } },
  };

  it.each([
    ['id', '0E8'],
    ["id ~ '/' ~ half", '0E8/2.50'],
    ['id.lower(), id[:2], id|length, id|tojson|string|length', "('0e8', '0E', 3, 5)"],
    ["id == '0E8', id == zero, id == 0, id in 'x0E8', a in ['9'], a < '10'", '(True, False, True, True, True, False)'],
    ["'%s %d' % (half, half), '{} {:.1f} {:>5} {:03}'.format(half, half, half, a)", "('2.50 2', '2.50 2.5  2.50 009')"],
    ["', '.join(scores), a + '!'", "('9, 10, 2', '9!')"],
    [
      "a + b, a * 2, 'x' * a, b / 4, -a, b % 3, judge.q.score >= 4, a < b",
      "(19, 18, 'xxxxxxxxx', 2.5, -9, 1, True, True)",
    ],
    ['not zero, not id, not a', '(True, True, False)'],
    ['scores|sum, scores|max, scores|min + 1, scores|sort', "(21, '10', 3, ['2', '9', '10'])"],
    ["(scores + ['x'])|sort", "['10', '2', '9', 'x']"],
    ["scores|select('>', 5)|list, scores.index(10), 10 in scores", "(['9', '10'], 1, True)"],
    [
      'half|round, half|abs, half|int, a|float, a is odd, a is number, a is string',
      '(2.0, 2.5, 2, 9.0, True, True, True)',
    ],
    [
      "a in [9], a in range(10), {9: 'x'}[a], {'9': 'y'}[a], scores[zero], range(a)|length",
      "(True, True, 'x', 'y', '9', 9)",
    ],
    ["zip == 501, zip * 2, '9' == 9, a|string == 9", "(False, '0050100501', False, False)"],
  ])('%s', (expression, text) => {
    expect(render(`{{ ${expression} }}`, row)).toBe(text);
  });
});

describe('strings that hold JSON', () => {
  const row = { list: ' [1, 2.0]', nested: { flag: 'false', json: '{"inner": "[1]"}' }, note: '[Note] 1', digits: '2' };

  it('are decoded wherever they are, once', () => {
    expect(render('{{ list }} {{ nested.flag }} {{ nested.json.inner[0] }} {{ note }}', row)).toBe(
      '[1, 2.0] False [ [Note] 1',
    );
  });

  it('stay text with decode off', () => {
    expect(render('{{ list|length }} {{ nested.flag }} {{ digits * 2 }}', row, { decode: false })).toBe('9 false 22');
  });
});

describe('names and paths', () => {
  const names = (source, columns) => compileTemplate(source, { columns }).names;

  it.each([
    ['{{ b }}{{ a.x }}{{ b|default(c) }}{{ d[e] }}', ['b', 'a', 'c', 'd', 'e']],
    ['{% for x in xs if x > n %}{{ x }}{{ loop.index }}{% else %}{{ y }}{% endfor %}', ['xs', 'n', 'y']],
    ['{% for x in xs %}{% set y = 1 %}{% endfor %}{{ x }}{{ y }}{{ loop }}', ['xs', 'x', 'y', 'loop']],
    ['{% set a = a + 1 %}{% set b = 1 %}{{ b }}{% with c = d %}{{ c }}{% endwith %}', ['a', 'd']],
    ['{% if t %}{% set a = 1 %}{% else %}{% set a = 2 %}{% endif %}{{ a }}', ['t']],
    [
      '{% macro m(a, b=c) %}{{ a }}{{ later }}{{ caller() }}{% endmacro %}{% set later = 1 %}{% call(v) m(d) %}{{ v }}{% endcall %}',
      ['d', 'c'],
    ],
    ['{{ row["Airport Name"] }}{{ row.city }}', ['Airport Name', 'city']],
    ['{% for row in table %}{{ row.x }}{% endfor %}', ['table']],
    ['{{ range(3) }}{{ dict(a=1) }}{{ namespace }}', ['namespace']],
  ])('%s', (source, expected) => {
    expect(names(source)).toEqual(expected);
  });

  it('lists static paths, without the methods called on them', () => {
    const { paths } = compileTemplate('{{ a.b["c"].upper() }}{{ a.b.c }}{{ l[0].x }}{{ m.n[k].y }}{{ row["a b"].c }}');
    expect(paths).toEqual([['a', 'b', 'c'], ['l', '0', 'x'], ['m', 'n'], ['k'], ['a b', 'c']]);
  });

  it('settles doubtful names by the columns, if given', () => {
    const source = '{% if t %}{% set a = 1 %}{% endif %}{{ a }}{% set r = range %}{{ row.x }}';
    expect(names(source, ['t', 'x'])).toEqual(['t', 'x']);
    expect(names(source, ['t', 'a', 'range', 'row'])).toEqual(['t', 'a', 'range', 'row']);
  });

  it('says when the whole row is read', () => {
    const reads = (source, columns) => compileTemplate(source, { columns }).readsWholeRow;
    expect(['{{ row[k] }}', '{{ row }}', '{{ row.items() }}'].map((source) => reads(source))).toEqual([
      true,
      true,
      true,
    ]);
    expect([reads('{{ row["a"] }}'), reads('{{ row[k] }}', ['row', 'k'])]).toEqual([false, false]);
  });

  it('lets a column win over row and the globals, which can still be called', () => {
    expect(render('{{ row["a b"] }} {{ row[key] }}', { 'a b': 1, key: 'a b' })).toBe('1 1');
    expect(render('{{ row }} {{ range }} {{ range(2)|list }}', { row: 7, range: null })).toBe('7 None [0, 1]');
  });
});

describe('missing values', () => {
  const street = '{{ person.address.street }}';

  it('names the field that is missing or null on the way', () => {
    expect(() => render(`\n${street}`, { person: {} })).toThrow('person.address is missing (template line 2)');
    expect(() => render(street, { person: { address: null } })).toThrow('person.address is null');
    expect(() => render(street, { person: '{"address": null}' })).toThrow('person.address is null');
  });

  it('lets a template guard against a null record', () => {
    const source =
      "{{ person.address.street|default('-') }}{% if person.address.street %}x{% endif %}{{ skipped.score }}";
    expect(render(source, { person: { address: null }, skipped: null })).toBe('-');
  });

  it('reports a missing field that is printed or tested, but not one that is guarded', () => {
    const onMissing = vi.fn();
    const source =
      "{{ p.a }}{% if p['b c'] %}{% endif %}{{ p[key] }}{{ p.d|default(1) }}{{ p.e is defined }}{{ 1 if not p }}";
    expect(compileTemplate(source).render({ p: { x: 1 }, key: 'secret' }, { onMissing })).toBe('1False');
    expect(onMissing.mock.calls.flat()).toEqual(['p.a', 'p["b c"]', 'p[…]']);
  });

  it.each(['{{ p.a }}', '{{ nope }}', '{% if p.a %}{% endif %}', '{{ p.a == 1 }}', '{% for x in p.a %}{% endfor %}'])(
    'makes %s an error when strict',
    (source) => expect(() => render(source, { p: {} }, { strict: true })).toThrow(RenderError),
  );

  it('reads an absent record as none with null fields', () => {
    const source = `{{ retry.previous is none }} {{ retry.previous.judge is none }} {{ 'again' if retry.previous else 'first' }} {{ retry.previous }} [{{ retry.previous.judge.q.reasoning }}]`;
    expect(render(source, { retry: { previous: absentRecord(['judge']) } })).toBe('True True first None []');
    expect(render(source, { retry: { previous: { judge: { q: { reasoning: 'why' } } } } })).toMatch(
      /^False False again .* \[why\]$/,
    );
  });
});

describe('errors', () => {
  it.each([
    ['a\n{{ x|uper }}', 'line 2: unknown filter "uper". Did you mean "upper"?'],
    ["{{ x|map('uper') }}", 'unknown filter "uper"'],
    ['\n\n{% if x %}\n', 'line 3: {% if %} has no {% endif %}'],
    ['{% for x in y %}{% endif %}', 'unexpected {% endif %}; the open block ends with {% endfor %}'],
    ['{{ first name }}', 'expected "}}" but found "name"'],
    ["{% include 'x' %}", '{% include %} is not supported'],
    ["{% import 'x' as y %}", '{% import %} is not supported'],
    ["{% extends 'x' %}", '{% extends %} is not supported'],
    ['{{ s + 1 }}', "+ can't be applied to text and an integer (template line 1)"],
    ['{{ s|round }}', 'filter round: expected a number but got text'],
    ['{{ s.split(1, 2, 3) }}', 's.split: the arguments are (sep?, maxsplit?)'],
    ['{{ p.items }}', "a method such as p.items can't be printed"],
    ['{{ p.pop(s) }}', 'p is a map, which has no method pop'],
  ])('%j says %s', (source, message) => {
    expect(() => render(source, { s: 'a', p: {} })).toThrow(message);
  });
});

describe('options', () => {
  it('prints through finalize, and can put keys before methods', () => {
    const row = { p: { items: [float(1), null], ok: 'true', id: '0E8' } };
    const source = '{{ p.items }} {{ p.ok }} {{ p.id }} {{ (1, {2: 3}) }} {{ p.items()|length }}{{ p.nope }}';
    expect(render(source, row, { finalize: stringifyJson, keysFirst: true })).toBe(
      '[1.0,null] true "0E8" [1,{"2":3}] 3',
    );
  });

  it('draws from one stream, asked for only when needed', () => {
    const draws = [0, 0.99];
    const random = vi.fn(() => () => draws.shift());
    compileTemplate('{{ 1 }}').render({}, { random });
    expect(compileTemplate("{{ 'abc'|random }}{{ [1, 2]|random }}").render({}, { random })).toBe('a2');
    expect(random).toHaveBeenCalledOnce();
    expect(() => render("{{ 'abc'|random }}")).toThrow(RenderError);
  });
});

it('selects by JSONPath, keeping each value as it was', () => {
  const d = {
    "it's\n": [
      { n: float(2), id: '0E8' },
      { n: 1, id: 'x' },
    ],
    big: 2n ** 64n,
  };
  expect(render(`{{ d|jsonpath('$..[?@.n > 1].*') }} {{ d|jsonpath('$.big') }}`, { d })).toBe(
    "[2.0, '0E8'] [18446744073709551616]",
  );
  expect(() => render("{{ d|jsonpath('$[') }}", { d })).toThrow('the JSONPath query is not valid');
});

it.each([
  ['9007199254740993', 'int', 9007199254740993n],
  [' 1e3\n', 'int', 1000],
  ['-0.5', 'int', 0],
  ['1e20', 'int', 10n ** 20n],
  ['0x10', 'int', undefined],
  ['1__0', 'float', undefined],
  ['', 'float', undefined],
  ['2', 'float', float(2)],
  ['TRUE', 'bool', true],
  [' true', 'bool', false],
])('casts %j to %s', (text, dtype, value) => {
  expect(castText(text, dtype)).toStrictEqual(value);
});

it('prints and rounds as Python does, outside a template too', () => {
  expect(pythonText({ a: [float(2), null, '1', 'true'] })).toBe("{'a': [2.0, None, '1', 'true']}");
  expect(
    [
      [0.5, 0],
      [-1.5, 0],
      [2.675, 2],
      [0.375, 2],
      [25, -1],
    ].map(([x, places]) => roundHalfEven(x, places)),
  ).toEqual([0, -2, 2.67, 0.38, 20]);
});

it('rounds as the exact decimal value does, at any size', () => {
  const random = randomAt(randomKey('rounding'), 0);
  const wrong = Array.from({ length: 50_000 }, () => {
    const places = Math.floor(random() * 12);
    // Many lie just beside a tie.
    const value =
      (Math.floor((random() - 0.5) * 10 ** (random() * 15)) + (random() < 0.5 ? 0.5 : random())) / 10 ** places;
    const isTie = Math.abs(value * 2 ** (places + 1)) % 2 === 1;
    return isTie || roundHalfEven(value, places) === Number(value.toFixed(places)) ? [] : [[value, places]];
  }).flat();
  expect(wrong).toEqual([]);
});
