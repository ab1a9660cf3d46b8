import { expect, test } from 'vitest';
import { configOf, expression, records, Shelf, text } from './shelf.ts';

const facts = text('facts', 'facts {{ loud }}', { with_trace: 'last_message' });
const draft = text('draft', 'draft {{ retry.attempt }} {{ facts }}');
const columns = [
  expression('loud', '{{ note | upper }}'),
  facts,
  draft,
  expression('ok', "{{ 'draft 3' in draft }}", { dtype: 'bool' }),
];
const jobOf = (keep_columns: string[], more = {}) => ({
  config: configOf(records('a', 'b'), columns),
  retry_until: { predicate_column: 'ok', max_attempts: 3, keep_columns },
  ...more,
});

test('a kept column is paid for once, also in a slot whose first attempt failed', async () => {
  const shelf = new Shelf();
  shelf.model = (prompt) => (/^draft 1.*ON B/.test(prompt) ? null : prompt);
  const { asked, rows, status } = await shelf.run('A', jobOf(['facts']));
  expect([status, asked.length, asked.filter((prompt) => prompt.startsWith('facts'))]).toEqual([
    'succeeded',
    8,
    ['facts ON A', 'facts ON B'],
  ]);
  expect(rows[1]).toMatchObject({ draft: 'draft 3 facts ON B', facts__trace: [{ role: 'assistant' }] });
  expect((await shelf.run('B', jobOf(['facts'], { reuse_from: 'A' }))).asked).toEqual([]);
});

test.each([
  ['fact', 'there is no generated column "fact". Did you mean "facts"?'],
  ['draft', '"draft" reads "retry", which can change'],
  ['ok', '"ok" reads "draft", which can change'],
])('%s is refused as a kept column', async (name, message) => {
  await expect(new Shelf().run('A', jobOf([name]))).rejects.toThrow(`retry_until.keep_columns[0]: ${message}`);
});
