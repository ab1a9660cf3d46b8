import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { Fanmill } from '#fanmill';
import { listening } from '../support/network.ts';

test("an estimate reads a private `against` table with the job's own token", async () => {
  const heard = new Set();
  const hub = createServer(({ headers }, response) => {
    heard.add(headers.authorization);
    response.writeHead(404).end();
  });
  const endpoint = `http://${await listening(hub)}`;
  const against = { seed_type: 'hf', path: 'datasets/a/b/*.csv', endpoint, token: 'hf_private' };
  const config = { columns: [{ name: 'loud', column_type: 'expression', expr: '{{ text }}!' }] };
  const job = { stages: [{ name: 'only', config, reshape: [{ type: 'dedup', columns: ['text'], against }] }] };
  await expect(new Fanmill().estimate(job, { seed: [{ text: 'one' }] })).rejects.toThrow(/against/);
  expect([...heard]).toEqual(['Bearer hf_private']);
});
