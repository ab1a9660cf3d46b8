import { expect, test } from 'vitest';
import { VirtualClock } from './virtual-clock.ts';

test.each([
  ['a module of ours', () => import(`./loopback.ts?${'unloaded'}`)],
  ['a library', () => import('@faker-js/faker/locale/eo')],
])('no virtual time passes while %s is imported, though a timer is set', async (_, load) => {
  const clock = new VirtualClock();
  const start = clock.now();
  clock.after(1000, () => {});
  await clock.run(load());
  expect(clock.now()).toBe(start);
});
