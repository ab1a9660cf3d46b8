import { collect } from '#base';
import type { World } from './world.ts';

const HOLDS_ROWS = /\/parts\/.*(part|accepted\.jsonl|unresolved\.jsonl|spare)$|batch_\d+\.parquet$/;

/** Removes, cuts or alters one file of rows, or every copy of one table's part. */
export async function damageFiles(world: World) {
  const { store, random } = world;
  const files = [];
  for (const { key } of await collect(store.list(''))) {
    if (HOLDS_ROWS.test(key)) files.push({ key, body: (await store.get(key))!.body });
  }
  const chosen = files[Math.floor(random() * files.length)];
  if (!chosen) return;
  const copies = files.filter(({ body }) => body.equals(chosen.body));
  const isTable = !/jsonl/.test(chosen.key);
  const harmed = isTable && random() < 0.4 ? copies : [chosen];
  // With no copy of its own left, a part's rows are rightly paid for again.
  const isSafe = copies.some((copy) => !harmed.includes(copy) && copy.key.endsWith('.parquet'));
  if (isTable && harmed.some(({ key }) => key.startsWith('_work/')) && !isSafe) world.forgetStored();
  for (const { key, body } of harmed) {
    const how = Math.floor(random() * 3);
    world.note(`damage ${how}: ${key}`);
    if (how === 0) await store.remove([key]);
    else
      await store.put(
        key,
        how === 1
          ? body.subarray(0, body.length >> 1)
          : body.map((byte, at) => (at === Math.min(9, body.length - 1) ? ~byte : byte)),
      );
  }
}
