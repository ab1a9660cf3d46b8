import { cpSync } from 'node:fs';
import { expect, test } from 'vitest';
import { folderWith } from '../support/cli.ts';
import { onServer } from './support.ts';

/**
 * Version 0.1.0 made the stored run, so it can't be made again. Each of its two rows has a structured reply that needed
 * a correction, a judge's, code, a tool turn and an embedding. The credit ran out at the last column, which reads them.
 */
test('a run that the released version stopped halfway pays only for the calls that it had not finished', async () => {
  const out = folderWith();
  cpSync(new URL('../fixtures/released-conversations', import.meta.url), out, { recursive: true });
  const { fanmill, server } = await onServer(() => {});
  const { result } = await fanmill.resume(out);
  expect(server.calls.map(({ prompt }) => prompt).sort()).toEqual([
    'last a 3 2 pass known 2',
    'last b 3 2 pass known 2',
  ]);
  expect(result).toMatchObject({ counts: { produced: 2 }, usage: { m: { requests: 14 }, e: { requests: 2 } } });
});
