import { expect, test } from 'vitest';
import { withinCpuTime } from './time-cap.ts';

test('work that never ends is stopped', () => {
  const spin = () => {
    for (;;);
  };
  expect(() => withinCpuTime(20, spin, 'it spins')).toThrow('it spins');
});

test('work that is held up without using the processor is tried again', () => {
  let tries = 0;
  const stallOnce = () => {
    if (++tries === 1) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    return 'done';
  };
  expect(withinCpuTime(500, stallOnce)).toBe('done');
  expect(tries).toBeGreaterThan(1);
});
