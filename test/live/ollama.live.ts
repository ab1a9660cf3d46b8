import { afterAll, beforeAll, expect, test } from 'vitest';
import { Fanmill } from '#fanmill';
import { jobOf, textColumn } from '../support/virtual-run.ts';
import { type LiveServer, startOllama } from './servers.ts';

const model = 'ollama/smollm2';
let server: LiveServer;
beforeAll(async () => {
  server = await startOllama(512);
});
afterAll(() => server.stop());

test('a schema is enforced', async () => {
  const output_format = { type: 'object', properties: { size: { enum: ['small', 'large'] } }, required: ['size'] };
  const columns = [{ ...textColumn('facts'), column_type: 'llm-structured', output_format }];
  const { result } = await new Fanmill({ env: server.env }).preview(jobOf({ rows: 4, columns }), { model });
  expect([result.counts.produced, result.usage.smollm2.requests]).toEqual([4, 4]);
});

test('a prompt that was cut is warned of, and one that fits is not', async () => {
  const columns = [textColumn('text', '{{ "The tide turns at noon. " * [40, 100, 300][n] }}')];
  const job = jobOf({ rows: 3, columns, parameters: { max_tokens: 2 } });
  const { result } = await new Fanmill({ env: server.env }).preview(job, { model });
  expect(result.warnings.find(({ code }) => code === 'prompt_cut')).toMatchObject({ count: 2 });
});

test("check-models gives Ollama's own words for a model that has not been pulled", async () => {
  const checking = new Fanmill({ env: server.env }).checkModels(jobOf({ rows: 1 }), { model: 'ollama/absent' });
  await expect(checking).rejects.toMatchObject({
    code: 'unknown_model',
    message: expect.stringMatching(/said.*absent/),
  });
});
