import { expect, test } from 'vitest';
import { sleep } from '#base';
import { StoreError } from '#schema';
import { VirtualClock } from '../../../../test/support/virtual-clock.ts';
import { segmentLog } from '../index.ts';

function logOver(fails: (put: number) => boolean, putMs = 10) {
  const clock = new VirtualClock();
  const puts: [string, unknown][] = [];
  const put = async (key: string, body: unknown) => {
    const count = puts.push([key, body]);
    await sleep(clock, putMs);
    if (fails(count)) throw new StoreError('down');
    return true;
  };
  const wait = (ms: number) => clock.run(sleep(clock, ms));
  return { clock, puts, wait, log: segmentLog({ put, location: 'memory' }, 'log', clock) };
}

test('writes a segment two seconds after its first line, and none while idle', async () => {
  const { log, puts, wait } = logOver(() => false);
  log.append('a');
  await wait(1_900);
  log.append('b');
  expect(puts).toEqual([]);
  await wait(60_000);
  expect(puts).toEqual([['log.000000', 'a\nb\n']]);
});

test('tries a failed segment again, unchanged and before any later one', async () => {
  const { log, puts, wait } = logOver((put) => put === 1);
  log.append('a');
  await wait(2_500);
  log.append('b');
  await wait(5_000);
  expect(puts).toEqual([
    ['log.000000', 'a\n'],
    ['log.000000', 'a\n'],
    ['log.000001', 'b\n'],
  ]);
});

test('a flush waits for the put under way, and for the lines behind it', async () => {
  const { clock, log, puts, wait } = logOver(() => false, 5_000);
  log.append('a');
  await wait(2_500);
  log.append('b');
  await clock.run(log.flush());
  expect(puts.map(([, body]) => body)).toEqual(['a\n', 'b\n']);
});

test('a lasting failure surfaces from append and flush, and loses no line', async () => {
  let isDown = true;
  const { clock, log, puts, wait } = logOver(() => isDown);
  log.append('a');
  await wait(60_000);
  expect(puts).toHaveLength(3);
  expect(() => log.append('b')).toThrow('down');
  await expect(clock.run(log.flush())).rejects.toThrow('down');
  isDown = false;
  await clock.run(log.flush());
  expect(puts.slice(4)).toEqual([['log.000000', 'a\n']]);
});

test('a closed log writes no more', async () => {
  const { log, puts, wait } = logOver(() => false);
  log.append('a');
  log.close();
  await wait(10_000);
  expect(puts).toEqual([]);
});
