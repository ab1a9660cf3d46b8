import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { expect, onTestFinished, test } from 'vitest';
import { randomAt, range } from '#base';
import { folderWith, type RunningCli, startCli } from './support/cli.ts';
import { startModelServer } from './support/model-server.ts';
import { jobOf, textColumn } from './support/virtual-run.ts';

const [ROWS, PARALLEL, KILLS] = [2000, 16, 10];

async function workspace(job: object) {
  const server = await startModelServer();
  onTestFinished(server.close);
  const cwd = folderWith({ 'job.json': job, 'providers.json': [{ ...server.provider, api_key: 'LIFE' }] });
  /** The key tells the server which process a request came from. */
  async function start(out: string, life: number | string) {
    const line = `create job.json --providers providers.json --resume if_possible --json --out ${out}`;
    const running = await startCli(line.split(' '), { cwd, env: { LIFE: String(life) } });
    onTestFinished(() => void running.child.kill('SIGKILL'));
    return running;
  }
  async function published(out: string) {
    const connection = await (await DuckDBInstance.create()).connect();
    return (
      await connection.runAndReadAll('from read_parquet($1)', [join(cwd, out, 'parquet-files/*.parquet')])
    ).getRows();
  }
  return { server, cwd, start, published };
}

test('ten kills at random moments change no row, and each repeats only the calls in flight', async () => {
  const tag = { name: 'tag', column_type: 'sampler', sampler_type: 'uuid', params: {} };
  const columns = [
    tag,
    textColumn('a', 'a {{ n }} {{ tag }}'),
    textColumn('b', 'b {{ a }}'),
    textColumn('c', 'c {{ a }}'),
  ];
  const { server, start, published, cwd } = await workspace(
    jobOf({ rows: ROWS, parallel: PARALLEL, columns, run_config: { buffer_size: 150 } }),
  );
  expect((await (await start('calm', 'calm')).ended).code).toBe(0);

  const random = randomAt([9, 9], 0);
  const askedBy = new Map<string, number>();
  const repeated = Array.from({ length: KILLS + 1 }, () => 0);
  let victim: { running: RunningCli; life: number; calls: number; lagMs: number } | undefined;
  server.handler = async ({ prompt, headers, isProbe }) => {
    if (isProbe) return;
    const life = Number(headers.authorization?.split(' ')[1]);
    const earlier = askedBy.get(prompt);
    if (earlier !== undefined) repeated[earlier]++;
    askedBy.set(prompt, life);
    if (victim?.life !== life || victim.calls-- !== 0) return;
    const { child, ended } = victim.running;
    setTimeout(() => child.kill('SIGKILL'), victim.lagMs);
    await ended; // Without this reply it can't finish first, however late the timer is.
  };
  for (const life of range(0, KILLS)) {
    const running = await start('stormy', life);
    victim = { running, life, calls: Math.floor(random() * 700), lagMs: random() * 10 };
    // Some die on a timer instead, while they start, read the seed or replay.
    if (life % 4 === 1) setTimeout(() => running.child.kill('SIGKILL'), 100 + random() * 400);
    expect((await running.ended).signal).toBe('SIGKILL');
  }
  const { code, json } = await (await start('stormy', KILLS)).ended;

  expect([code, json.status, json.counts.produced, askedBy.size]).toEqual([0, 'succeeded', ROWS, 3 * ROWS]);
  expect(Math.max(...repeated)).toBeLessThanOrEqual(PARALLEL);
  expect(json.usage.m.requests).toBe(3 * ROWS);
  expect(readFileSync(join(cwd, 'stormy/failures.jsonl'), 'utf8')).toBe('');
  const rows = await published('stormy');
  expect(rows).toHaveLength(ROWS);
  expect(rows).toEqual(await published('calm'));
});

test('of processes that start on one folder at once, one runs and the others are told so', async () => {
  const { server, start, published } = await workspace(jobOf({ rows: 30 }));
  const racers = await Promise.all([0, 1, 2].map((life) => start('run', life)));
  let ended = 0;
  const losersGone = new Promise<void>((resolve) => {
    for (const racer of racers) void racer.ended.then(() => ++ended === 2 && resolve());
  });
  server.handler = () => losersGone;
  const outcomes = (await Promise.all(racers.map((racer) => racer.ended))).sort((a, b) => a.code! - b.code!);
  expect(outcomes.map(({ code }) => code)).toEqual([0, 2, 2]);
  for (const { json } of outcomes.slice(1))
    expect(json.error.message).toMatch(/(is working|begun to work) on this run/);
  expect([server.calls.length, (await published('run')).length]).toEqual([30, 30]);
});
