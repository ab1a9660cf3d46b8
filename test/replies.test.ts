/** What is taken out of a model's reply. Each case runs a real job, with one row for each reply. */
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { collect, parseJson, systemClock, toPlain } from '#base';
import { runLocally } from '#run';
import { operatorSchema, parseJob } from '#schema';
import { MemoryStore, openStore } from '#store';
import { type ScriptedReply, startModelServer } from './support/model-server.ts';

const ASKED_AGAIN = Symbol('asked again');
const raw = String.raw;
const fence = (label, text, mark = '```') => `${mark}${label}\n${text}\n${mark}`;

async function rowsOf(column: object, replies: (string | ScriptedReply)[], simulate = false) {
  const server = await startModelServer(({ prompt }) => replies[Number.parseInt(prompt, 10)]);
  const job = parseJob({
    seed_id_column: 'id',
    run_config: { max_conversation_restarts: 1, disable_early_shutdown: true },
    config: {
      seed_config: { source: { seed_type: 'df', df: replies.map((_, id) => ({ id })) } },
      model_configs: [{ alias: 'chat', model: 'chat', provider: 'local', skip_health_check: true }],
      columns: [{ name: 'out', model_alias: 'chat', prompt: '{{ id }}', ...column }],
    },
  });
  const operator = operatorSchema.parse({ providers: [server.provider] });
  const runtime = { operator, plugins: {}, env: {}, clock: systemClock, openStore };
  const { result, folder } = await runLocally(new MemoryStore(), job, runtime, { simulate }).finally(server.close);
  const rows = (await collect(folder.rows())).flat().map((row) => toPlain(row));
  return replies.map((_, id) => ({
    row: rows.find((row) => row.id === id),
    failure: result.terminal_failures.find((failure) => failure.seed_record_id === id),
  }));
}

async function cellsOf(column: object, replies: (string | ScriptedReply)[]) {
  return (await rowsOf(column, replies)).map(({ row, failure }) => {
    if (row) return row.out;
    return failure.failure_kind === 'invalid_output' ? ASKED_AGAIN : failure.failure_kind;
  });
}

async function expectCells(column: object, cases: [reply: string | ScriptedReply, cell: unknown][]) {
  const replies = cases.map(([reply]) => reply);
  expect((await cellsOf(column, replies)).map((cell, index) => [replies[index], cell])).toEqual(cases);
}

const text = { column_type: 'llm-text' };
const code = (code_lang) => ({ column_type: 'llm-code', code_lang });
const structured = (output_format) => ({ column_type: 'llm-structured', output_format });
const object = (properties, more = {}) => ({ type: 'object', properties, ...more });
const string = { type: 'string' };
const integer = { type: 'integer' };

describe('reasoning in the text', () => {
  it('is left out of the answer, while a mark that the answer quotes stays', async () => {
    const same = (reply): [string, string] => [reply, reply];
    await expectCells(text, [
      ['<think>\nShort.\n</think>\n\nNoon.', 'Noon.'],
      ['Short.\n</think>\n\nNoon.', 'Noon.'],
      ['Short.</think>Noon.', 'Noon.'],
      ['</think> Noon.', 'Noon.'],
      ['<think></think>Noon.', 'Noon.'],
      ['[THINK]Short.[/THINK]Noon.', 'Noon.'],
      ['<think>Short.</think>It ends with </think>.', 'It ends with </think>.'],
      ['<|channel>thought\nShort.<channel|>Noon.', 'Noon.'],
      ['<|channel|>analysis<|message|>Short.<|end|><|start|>assistant<|channel|>final<|message|>Noon.', 'Noon.'],
      ['<think>Short.</think><think>Again.</think>Noon.', 'Noon.'],
      ['<think>Short.</think>\nBut wait.\n</think>\nNoon.', 'Noon.'],
      ['It is 5" long.</think>\n\nNoon.', 'Noon.'],
      ['Short.\n</think> Noon.', 'Noon.'],
      [`${'Hm.\n</think>\n'.repeat(50)}Hm.`, ASKED_AGAIN],
      same('<thought>As the prompt asked.</thought>Noon.'),
      same('The tag\n</think> ends it.'),
      same('The </think> tag ends it.'),
      same('Wrap it: <think>like so</think>then answer.'),
      same('Split on `x</think>y`.'),
      same(fence('xml', '</think>')),
      ['<think>Short.</think>', ASKED_AGAIN],
      ['<think>I never end', ASKED_AGAIN],
      [' \n', ASKED_AGAIN],
      [{ text: '', message: { reasoning_content: 'Short.' } }, ASKED_AGAIN],
      [{ text: '<think>The user asks', finish: 'length' }, 'truncated'],
      [{ text: '<think>Short.</think>At no', finish: 'length' }, 'At no'],
    ]);
  });

  it('goes to the reasoning column and the trace', async () => {
    const column = { ...text, extract_reasoning_content: true, with_trace: 'last_message' };
    const [{ row }] = await rowsOf(column, ['<think>\nShort.\n</think>\n\nNoon.']);
    expect(row).toMatchObject({
      out: 'Noon.',
      out__reasoning_content: 'Short.',
      out__trace: [{ content: [{ text: 'Noon.' }], reasoning_content: 'Short.' }],
    });
  });

  it('stays where the column asks for it, though it is still no answer', async () => {
    await expectCells({ ...text, keep_thinking: true }, [
      ['<think>Short.</think>\nNoon.', '<think>Short.</think>\nNoon.'],
      ['<think>Short.</think>', ASKED_AGAIN],
    ]);
  });
});

describe('JSON', () => {
  const withText = structured(object({ a: string, b: string }, { required: ['a'] }));
  const a = (value) => ({ a: value, b: null });

  it('keeps backslashes that were not doubled, and is asked for again where they have two readings', async () => {
    const verbatim = (value): [string, object] => [`{"a": "${value}"}`, a(value)];
    await expectCells(withText, [
      verbatim(raw`\sqrt{2}`),
      verbatim('C:\\Users\\bob'),
      verbatim(raw`\frac{1}{2}`),
      verbatim(raw`2 \times \theta \neq \beta`),
      verbatim(raw`\alpha \to \text{x}, $\nu$`),
      verbatim(raw`\bword\b`),
      verbatim(raw`\textcolor{red}{x}`),
      verbatim(raw`\bigotimes`),
      verbatim(raw`^\d+\.\d+$`),
      ...[raw`\b(cat|dog)\b`, raw`x \to y`, raw`So $a \ne b$.`, raw`$\tan x$`, raw`E = h \nu_0`].map(verbatim),
      ...[raw`\textcolor{red}{x}`, raw`\bm{x}`, raw`$\nexists x$`].map(verbatim),
      [raw`{'a': "\frac{1}{2}",}`, a(raw`\frac{1}{2}`)],
      [raw`{"a": "\\frac{1}{2}\nnext\tto \u00e9 \"x\" \/"}`, a('\\frac{1}{2}\nnext\tto é "x" /')],
      [raw`{"a": "it\'s"}`, a("it's")],
      [raw`{"a": "\sqrt{2}", "b": "One.\nTwo."}`, { a: raw`\sqrt{2}`, b: 'One.\nTwo.' }],
      [raw`{"a": "\sqrt{2}\nnext"}`, ASKED_AGAIN],
      [raw`{"a": "\frac{1}{2} \\ x"}`, ASKED_AGAIN],
      [raw`{"a": "C:\temp\new"}`, ASKED_AGAIN],
      [raw`{"a": "\d", "b": "dir\new"}`, ASKED_AGAIN],
    ]);
  });

  it('keeps a line break or a tab before a word that only looks like a command', async () => {
    const texts = [
      'Derivative:\ne^x',
      'Terms:\nu_1 = 3\nu_2 = 4',
      'Take $x$\ne.g. this',
      '$$x$$\ni) one',
      'It is $5 \ne poi $6',
      'echo $a\ne=$b',
      'def f():\n\top_name = 1\n\text_x = 2',
    ];
    await expectCells(
      withText,
      texts.map((given) => [JSON.stringify({ a: given }), a(given)]),
    );
  });

  it('is mended only where the slip has one meaning', async () => {
    await expectCells(withText, [
      ['{a: \'x\', /* why */ "b": None,}', a('x')],
      ['{"a": "x"\n "b": "y"}', { a: 'x', b: 'y' }],
      ['{“a”: “x”}', a('x')],
      ['{"a": "“x” // y,}"}', a('“x” // y,}')],
      [fence('json', `{"a": "Run:\n${fence('sh', 'ls')}\n"}`), a(`Run:\n${fence('sh', 'ls')}\n`)],
      ['{"a": "he said "hi" to me"}', ASKED_AGAIN],
      ['{"a": plain words}', ASKED_AGAIN],
      ['{"a": "x", "a": "y"}', ASKED_AGAIN],
      ['{"a": "x", ...}', ASKED_AGAIN],
      ['{"a": "x"}, "b": "y"}', ASKED_AGAIN],
      ['{"b": oops, "c": {"a": "x"}, "d": 1}', ASKED_AGAIN],
      ['```json\n{"a": "x", "b":\n```', 'truncated'],
    ]);
  });

  it('is the final answer, never a draft or a bracket of the prose', async () => {
    const [draft, final] = ['{"a": "draft"}', '{"a": "x"}'];
    await expectCells(withText, [
      [`<think>${fence('json', draft)}</think>${final}`, a('x')],
      [`Perhaps\n${fence('json', draft)}\n</think>\n${final}`, a('x')],
      [`As noted in [1], here it is: ${final}`, a('x')],
      [`As noted in [1], ${final}`, a('x')],
      [`As noted in [1][2], ${final} [3]`, a('x')],
      [`For {name} and ["tags"] in [0, 1): ${final} (see [2]).`, a('x')],
      [`The schema is {"type": "object"}, so: ${final}`, a('x')],
      [`I put it in a \`\`\`json block.\n${fence('JSON', final)}`, a('x')],
      [`{"a": oops\n${fence('json', final)}`, a('x')],
      [`${fence('json', final)}\n${fence('python', 'load({"a": "y"})')}`, a('x')],
      [fence('javascript', final), a('x')],
      [`${fence('json', draft)}\n${fence('json', '{"a": 1}')}`, ASKED_AGAIN],
      [`${fence('json', draft)}\nNo, rather: ${final}`, ASKED_AGAIN],
      [`Either ${draft} or ${final}`, ASKED_AGAIN],
      [`${draft}\nNo: {"a": 1}`, ASKED_AGAIN],
      [fence('json', `${draft}\n${final}`), ASKED_AGAIN],
    ]);
    await expectCells(structured({ type: 'array', items: integer }), [
      ['As noted in [1], they are: [2]', [2]],
      ['They are [2, 3], as in [1].', [2, 3]],
      ["As noted in [1], I can't.", ASKED_AGAIN],
    ]);
  });

  it('of another shape does not become a row of nulls', async () => {
    const schema = { properties: { type: string, pets: { type: 'array', items: object({ name: string }) } } };
    await expectCells(structured(schema), [
      ['{}', { type: null, pets: null }],
      ['{"type": "cat", "note": 1}', { type: 'cat', pets: null }],
      ['{"error": "I cannot"}', ASKED_AGAIN],
      ['{"result": {"type": "cat"}}', ASKED_AGAIN],
      ['{"pets": [{"Name": "Rex"}]}', ASKED_AGAIN],
      [JSON.stringify({ type: 'object', ...schema }), ASKED_AGAIN],
      ['null', ASKED_AGAIN],
      ['[1]', ASKED_AGAIN],
    ]);
  });

  it('may say null for an optional field, at any depth', async () => {
    const $defs = { Pet: object({ name: string, age: integer }, { required: ['name'] }) };
    const pets = { type: 'array', items: { anyOf: [{ $ref: '#/$defs/Pet' }, { type: 'null' }] } };
    await expectCells(structured(object({ pets, level: { enum: ['low'] } }, { $defs })), [
      [
        '{"pets": [{"name": "Rex", "age": null}, null], "level": null}',
        { pets: [{ name: 'Rex', age: null }, null], level: null },
      ],
      ['{"pets": [{"name": null}]}', ASKED_AGAIN],
    ]);
  });

  it('keeps a null that its branch of a union requires, beside one that is optional', async () => {
    const cat = z.object({ kind: z.literal('cat'), name: z.string() });
    const dog = z.object({ kind: z.literal('dog'), name: z.string().nullable(), trick: z.string().optional() });
    await expectCells(structured(z.toJSONSchema(z.object({ pet: z.union([cat, dog]) }))), [
      ['{"pet": {"kind": "dog", "name": null, "trick": null}}', { pet: { kind: 'dog', name: null } }],
      ['{"pet": {"kind": "cat", "name": null}}', ASKED_AGAIN],
    ]);
  });

  it.each(['draft-2020-12', 'draft-7', 'draft-4'])(
    'follows a tuple and a bound as zod writes them for %s',
    async (target) => {
      const schema = z.object({ at: z.tuple([z.string(), z.int().gt(0)], z.boolean()) });
      const column = structured(z.toJSONSchema(schema, { target }));
      await expectCells(column, [
        ['{"at": ["x", 1, true]}', { at: ['x', 1, true] }],
        ['{"at": [1, "x"]}', ASKED_AGAIN],
        ['{"at": ["x", 0]}', ASKED_AGAIN],
        ['{"at": ["x", 1, 2]}', ASKED_AGAIN],
      ]);
      const [{ row }] = await rowsOf(column, [''], true);
      expect(schema.safeParse(row.out).error).toBeUndefined();
    },
  );

  it("that breaks the schema is lost with the field and the rule, and none of the model's words", async () => {
    const steps = { type: 'array', items: object({ minutes: { ...integer, maximum: 60 }, note: string }) };
    const column = structured(object({ steps, counts: { type: 'object', additionalProperties: integer } }));
    const lost = await rowsOf(column, [
      '{"steps": [{"minutes": 5, "note": null}, {"minutes": 987}]}',
      '{"counts": {"secret": "secret"}}',
      '{"secret": 1}',
    ]);
    expect(
      lost.map(({ failure }) => failure.reason.replace('the reply did not match the schema after 2 tries: ', '')),
    ).toEqual([
      'steps[1].minutes must be <= 60',
      'counts.* must be integer',
      'the value must be an object of ["steps","counts"]',
    ]);
  });
});

describe('code', () => {
  it('keeps the fences inside it', async () => {
    const whole = (source): [string, string] => [`Here:\n${fence('python', source)}\nThat's it.`, source];
    await expectCells(code('python'), [
      whole(`def f():\n    """Use:\n\n${fence('python', 'f()')}\n    """\n    return 1`),
      whole(`README = '''\n${fence('', 'make')}\n'''\nprint(README)`),
      whole('OPENING = """\n```\n"""'),
      whole('OPENING = """\n```json\n"""'),
      whole("print(\"```\")  # '''"),
      whole('    indented = 1\n    fragment = 2'),
    ]);
    const script = `cat <<'EOF' > README.md\n${fence('', 'make')}\nEOF`;
    await expectCells(code('bash'), [[fence('sh', script), script]]);
    const commented = `/*\n${fence('', 'f()')}\n*/\nfn f<'a>() {}`;
    await expectCells(code('rust'), [[fence('rust', commented), commented]]);
  });

  it('is never the example of its use that follows it', async () => {
    const after = (lead) => `${fence('python', 'def f(): ...')}\n\n${lead}\n${fence('python', 'f()')}`;
    const leads = ['Example usage:', '### Usage', '**Test cases:**', "Here's how to use it:", 'You can call it so:'];
    await expectCells(code('python'), [
      ...leads.map((lead): [string, string] => [after(lead), 'def f(): ...']),
      [after('Shorter still:'), 'f()'],
      [after('This one will run faster:'), ASKED_AGAIN],
      [`For example:\n${fence('python', 'f()')}`, 'f()'],
    ]);
  });

  it('is never stored empty, or as its tail or its output', async () => {
    await expectCells(code('python'), [
      ['```python\nx = 1', 'x = 1'],
      ['```\nx = 1', 'x = 1'],
      ['```python\nx = 1```', 'x = 1'],
      ['```python\nx = 1\n```\n```', 'x = 1'],
      ['Here it is: ```python\nx = 1\n```', 'x = 1'],
      [' ```python\nif x:\n    y()\n```', 'if x:\n    y()'],
      [`${fence('python', 'x = 0')}\nBetter:\n${fence('py', 'x = 1')}`, 'x = 1'],
      [`${fence('python', 'x = 1')}\n**Output:**\n${fence('', '3')}\n${fence('bash', 'python x.py')}`, 'x = 1'],
      [`<think>${fence('python', 'x = 0')}</think>${fence('', 'x = 1')}`, 'x = 1'],
      ['Try this:\n\n    if x:\n        y()', 'if x:\n    y()'],
      ['x = 1\n```', ASKED_AGAIN],
      ['```python\nx = 1\n\nThis sets x.', ASKED_AGAIN],
      ['x = 1\n```\nThis sets x.', ASKED_AGAIN],
      ['```python\n```', ASKED_AGAIN],
      ['```\n'.repeat(50_000), ASKED_AGAIN],
      ['```python\nx = 1\n```\ny = 2\n```', ASKED_AGAIN],
      ['```python\nx = 0\n```python\nx = 1\n```', ASKED_AGAIN],
      [`${fence('python', 'x = 0')}\nOr:\n${fence('', 'x = 1')}`, ASKED_AGAIN],
      ['def f():\n    x = 1\n\n    return x', ASKED_AGAIN],
      [`<think>${fence('python', 'x = 0')}</think>I can't.`, ASKED_AGAIN],
    ]);
  });
});

describe('wrapped in prose, fences and reasoning', () => {
  const SAMPLES = { seed: 11, numRuns: 300 };
  // biome-ignore format: a list of scraps
  const AWKWARD = ['```', '```json', '~~~', '<think>', '</think>', '\\', '\\frac', '\\n', '"', "'", '“', '{', '}', '[1]', ']', ',', ':', '//', '/*', '\n', '\t', ' ', 'x', '😀'];
  const awkward = fc.string({ unit: fc.constantFrom(...AWKWARD), maxLength: 8 });
  const lead = fc.constantFrom(
    '',
    'Sure!\n\n',
    "As noted in [1], here's {name}'s answer:\n",
    'See "the docs" (or [2, 3]).\n',
  );
  const tail = fc.constantFrom('', '\n', "\n\nThat's all [4].", '\nUse `x` {with care}.');
  const reasoning = (draft) =>
    fc.constantFrom(
      '',
      `<think>\nA draft:\n${draft}\nNo, it's [wrong.\n</think>\n\n`,
      `Perhaps:\n${draft}\n</think>\n`,
    );

  it('any JSON value comes out unchanged', async () => {
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof({ maxDepth: 3 }, fc.jsonValue({ stringUnit: 'grapheme', maxDepth: 1 }), awkward, tie('holder')),
      holder: fc.oneof(fc.array(tie('value'), { maxLength: 3 }), fc.dictionary(awkward, tie('value'), { maxKeys: 3 })),
    }));
    const form = fc.constantFrom('json', '', '~~~', 'bare');
    const cases = fc.sample(
      fc.tuple(value, form, fc.nat(2), reasoning(fence('json', '{"draft": 1}')), lead, tail),
      SAMPLES,
    );
    await expectCells(
      structured({}),
      cases.map(([given, form, indent, thought, before, after]) => {
        const json = JSON.stringify(given, null, indent);
        const body = form === 'bare' ? json : form === '~~~' ? fence('json', json, form) : fence(form, json);
        // A number or a string can't be told from the prose around it.
        const isAlone = form === 'bare' && !/^[[{]/.test(json);
        return [thought + (isAlone ? body : before + body + after), toPlain(parseJson(json))];
      }),
    );
  });

  const source = (lines) =>
    fc.array(lines, { maxLength: 6 }).map((all) => ['first = 1', ...all, 'last = 2'].join('\n'));
  const wrapping = fc.tuple(reasoning(fence('python', 'draft = 0')), lead, tail);

  it('any code comes out unchanged, in a fence that is longer than its own', async () => {
    const cases = fc.sample(fc.tuple(source(fc.oneof(awkward, fc.string())), wrapping), SAMPLES);
    await expectCells(
      code('python'),
      cases.map(([given, [thought, before, after]]) => {
        const mark = '`'.repeat(Math.max(2, ...(given.match(/`+/g) ?? []).map((run) => run.length)) + 1);
        return [thought + before + fence('python', given, mark) + after, given];
      }),
    );
  });

  it('any program comes out unchanged, though its strings hold the very fence that encloses it', async () => {
    const inner = fc.array(fc.constantFrom('```', '```python', '```json', '</think>', "it's", '# "x"', ''), {
      maxLength: 5,
    });
    const statement = fc.oneof(
      awkward.map((content) => `text = ${JSON.stringify(content)}`),
      awkward.map((content) => `# ${content.replaceAll('\n', ' ')}`),
      fc
        .tuple(fc.constantFrom('"""', "'''"), inner)
        .map(([quote, lines]) => [`text = ${quote}`, ...lines, quote].join('\n')),
    );
    const cases = fc.sample(fc.tuple(source(statement), wrapping), SAMPLES);
    await expectCells(
      code('python'),
      cases.map(([given, [thought, before, after]]) => [thought + before + fence('python', given) + after, given]),
    );
  });
});
