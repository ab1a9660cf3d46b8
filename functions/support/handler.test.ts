import { expect, test, vi } from 'vitest';
import { lambdaHandler } from './handler.ts';

test('a function that is out of time does not answer while its work goes on', async () => {
  vi.useFakeTimers();
  const answered = vi.fn();
  const handler = lambdaHandler('test', () => new Promise((resolve) => setTimeout(resolve, 2_000, 'done')));
  void handler({}, { getRemainingTimeInMillis: () => 1_000 }).then(answered, answered);
  await vi.advanceTimersByTimeAsync(1_999);
  expect(answered).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1);
  expect(answered).toHaveBeenCalledWith('done');
});
