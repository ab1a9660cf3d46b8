import { expect, test } from 'vitest';
import { configOf, sampler, Shelf, text } from './shelf.ts';

const output_format = {
  type: 'object',
  properties: { items: { type: 'array', items: { type: 'string' } } },
  required: ['items'],
};
const questions = { ...text('questions', 'ask {{ passage }}'), column_type: 'llm-structured', output_format };
const documentOf = (id: string, ...paragraphs: string[]) => ({
  id,
  text: paragraphs.map((word) => `${word} paragraph.`).join('\n\n'),
});

function jobOf(seed: object[], more: object) {
  const explode = { type: 'explode', column: 'questions.items', as: 'question' };
  return {
    stages: [
      {
        name: 'ask',
        reshape: { type: 'chunk', column: 'text', as: 'passage', max_chars: 20 },
        config: configOf(seed, [questions]),
      },
      {
        name: 'answer',
        reshape: [explode, { type: 'dedup', columns: ['question'] }],
        config: configOf(null, [text('answer', 'answer {{ question }}')]),
      },
      {
        name: 'grade',
        config: configOf(null, [sampler('tag', 'uuid'), text('grade', 'grade {{ answer }} {{ tag }}')]),
      },
      {
        name: 'quiz',
        reshape: { type: 'group', by: ['id'], columns: ['answer'], as: 'pairs' },
        config: configOf(null, [text('quiz', 'quiz {{ id }} {{ pairs }}')]),
      },
    ],
    ...more,
  };
}

function shelfOfTwoQuestions() {
  const shelf = new Shelf();
  shelf.model = (prompt) => {
    const word = /^ask (\w+)/.exec(prompt)?.[1];
    return word ? JSON.stringify({ items: [`${word}1`, `${word}2`] }) : prompt.slice(0, 30);
  };
  return shelf;
}

const before = [documentOf('x', 'One', 'Two'), documentOf('y', 'Six')];

test('a paragraph added to a document costs only its own rows and its group, as estimated', async () => {
  const shelf = shelfOfTwoQuestions();
  await shelf.run('A', jobOf(before, { seed_id_column: 'id' }));
  const job = jobOf([documentOf('y', 'Six'), documentOf('x', 'New', 'One', 'Two')], {
    seed_id_column: 'id',
    reuse_from: 'A',
  });
  const estimate = await shelf.estimate(job);
  const { stages, asked } = await shelf.run('B', job);
  expect(stages.map(({ usage }) => usage.m?.requests)).toEqual([1, 2, 2, 1]);
  expect(asked.filter((prompt) => !prompt.includes('New'))).toEqual([]);
  expect(estimate.stages.map(({ requests }) => requests)).toEqual([1, 2, 2, 1]);
  expect(estimate.notes).toContain('In "answer", a list or text that is yet to be made is taken to give 2 rows.');
  expect((await shelf.diff('A', 'B')).stages.map(({ rows }) => rows.added)).toEqual([1, 2, 2, 0]);
});

test('reshaped rows are reused without an id too', async () => {
  const shelf = shelfOfTwoQuestions();
  const a = await shelf.run('A', jobOf(before, {}));
  const job = jobOf(before.toReversed(), { reuse_from: 'A' });
  expect((await shelf.estimate(job)).requests).toBe(0);
  const b = await shelf.spread('B', job);
  expect([b.asked, b.rows]).toEqual([[], a.rows.toReversed()]);
});

test('a filter on a cell that is yet to be made lets its row through, and only that row', async () => {
  const shelf = new Shelf();
  shelf.model = (prompt) => (prompt === 'judge 1' ? 'yes' : 'no');
  const jobWith = (num_records: number) => ({
    stages: [
      {
        name: 'one',
        config: configOf([{ n: 1 }, { n: 2 }, { n: 3 }], [text('verdict', 'judge {{ n }}')]),
        num_records,
      },
      {
        name: 'two',
        reshape: { type: 'filter', when: "{{ verdict == 'yes' }}" },
        config: configOf(null, [text('more', 'more {{ n }}')]),
      },
    ],
  });
  await shelf.run('A', jobWith(2));
  const { stages } = await shelf.estimate({ ...jobWith(3), reuse_from: 'A' });
  expect(stages[1]?.columns.more).toMatchObject({ reused: 1, to_run: 1 });
});
