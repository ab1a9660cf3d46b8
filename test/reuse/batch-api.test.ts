import { expect, test } from 'vitest';
import { Fanmill } from '#fanmill';
import { BatchProvider } from '../support/batch-provider.ts';
import { folderWith } from '../support/cli.ts';
import { listening } from '../support/network.ts';
import { jobOf, textColumn } from '../support/virtual-run.ts';

test('through a batch API, only the cells that do not hold are submitted', async () => {
  const provider = new BatchProvider();
  const endpoint = `http://${await listening(provider.httpServer())}/v1`;
  const fanmill = new Fanmill({ providers: [{ name: 'local', endpoint, batch_api: true }] });
  const columns = [textColumn('a'), textColumn('b', 'b {{ a }}')];
  const [reuse_from, out] = [folderWith(), folderWith()];
  await fanmill.create(jobOf({ rows: 5, columns }), { out: reuse_from });
  const { result } = await fanmill.create(jobOf({ rows: 7, columns }), { out, reuse_from, batch_api: true });
  expect(provider.jobs.map(({ size }) => size)).toEqual([2, 2]);
  expect(result.reuse?.columns).toEqual({ a: { reused: 5, computed: 2 }, b: { reused: 5, computed: 2 } });
});
