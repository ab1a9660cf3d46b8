import { expect, test } from 'vitest';
import { StoreError } from '#schema';
import { redacted } from './telemetry.ts';

test("a foreign error keeps its name and frames, and loses its message's every line", () => {
  const safe = redacted(new SyntaxError('bad cell\n    at secret (cell.ts:1:2)', { cause: 'secret' }));
  expect(safe.name).toBe('SyntaxError');
  expect(safe.stack).toContain('telemetry.test.ts');
  expect([safe.message, safe.stack, safe.cause].join()).not.toMatch(/secret|bad cell/);
  expect(redacted('secret').stack).not.toContain('secret');
});

test("a store's fault keeps its message, and the name that the state machine retries on", () => {
  expect(redacted(new StoreError('Could not read x.'))).toMatchObject({
    name: 'StoreError',
    message: 'Could not read x.',
  });
});
