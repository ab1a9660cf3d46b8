import { StopExecutionCommand } from '@aws-sdk/client-sfn';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { collect } from '#base';
import { openRun } from '#run';
import { caller } from '../support/serving.ts';
import { until } from '../support/until.ts';
import { type Cloud, lacks, startCloud } from './harness/index.ts';

const DOUBLING = 'columns: [{name: twice, column_type: expression, expr: "{{ n * 2 }}", dtype: int}]';

describe.skipIf(lacks())('the upload trigger, as deployed', () => {
  let cloud: Cloud;
  const api = caller((path, init) => cloud.fetch(path, init));
  // Listing changes nothing, so what these tests see was done by events alone.
  const runsOf = async (key: string) => (await api.get('/runs')).body.runs.filter(({ source }) => source === key);

  beforeAll(async () => {
    cloud = await startCloud({ env: { MAX_RUNS: '5' } });
    // Room for one run of two lanes.
    cloud.quota = 4;
    await cloud.store.put('inbox/sums/job.yaml', DOUBLING);
  });
  afterEach(() => {
    cloud.script = undefined;
    expect([cloud.denied, cloud.events.deadLetters]).toEqual([[], []]);
  });
  afterAll(() => cloud?.stop());

  it('starts one run for each write of a file, whatever its name and however often it is reported', async () => {
    const key = 'inbox/sums/März 100% + April.csv';
    const before = (await api.get('/runs')).body.runs.length;
    await cloud.store.put(key, 'n\n1\n');
    const event = cloud.events.sent.at(-1)!;
    await Promise.all([cloud.events.deliver(event), until(async () => (await runsOf(key)).length > 0)]);
    await cloud.store.put(key, 'n\n2\n');
    await cloud.events.settled();
    await cloud.events.deliver(event);
    await cloud.events.settled();

    const rowsOf = async ({ run_id }) => collect((await openRun(cloud.store.child(`runs/${run_id}`))).rows());
    const rows = await Promise.all((await runsOf(key)).map(rowsOf));
    expect(rows.flat(2).map(({ twice }) => twice)).toEqual([4, 2]);
    expect((await api.get('/runs')).body.runs).toHaveLength(before + 2);
  });

  it("reuses the folder's latest run, for a standing job that asks", async () => {
    await cloud.store.put('inbox/weekly/job.yaml', `{reuse_from: latest, config: {${DOUBLING}}}`);
    const reused = [];
    for (const [week, lines] of ['1\n2', '3\n2\n1'].entries()) {
      await cloud.store.put(`inbox/weekly/${week}.csv`, `n\n${lines}\n`);
      await cloud.events.settled();
      const [{ run_id }] = await runsOf(`inbox/weekly/${week}.csv`);
      const { status, reuse } = (await api.get(`/runs/${run_id}`)).body;
      reused.push([status, reuse?.columns.twice]);
    }
    expect(reused).toEqual([
      ['succeeded', undefined],
      ['succeeded', { reused: 2, computed: 1 }],
    ]);
  });

  it('leaves a failed run for a file with no job, and for one that is no seed', async () => {
    await cloud.store.put('inbox/nobody/a.csv', 'n\n1\n');
    await cloud.store.put('inbox/sums/notes.pdf', '%PDF-1.7');
    await cloud.events.settled();
    const failed = (why: RegExp) => [
      { status: 'failed', error: { code: 'invalid_job', message: expect.stringMatching(why) } },
    ];
    expect(await runsOf('inbox/nobody/a.csv')).toMatchObject(failed(/no job\.yaml/));
    expect(await runsOf('inbox/sums/notes.pdf')).toMatchObject(failed(/notes\.pdf/));
  });

  it('ends a run whose execution failed without being able to say so', async () => {
    cloud.script = () => 'Runtime.ExitError';
    await cloud.store.put('inbox/sums/doomed.csv', 'n\n1\n');
    await cloud.events.settled();
    const error = { code: 'step_failed', message: expect.stringMatching(/execution failed/) };
    expect(await runsOf('inbox/sums/doomed.csv')).toMatchObject([{ status: 'failed', error }]);
  });

  it('ends an aborted run on the event, and gives its turn to the one that waits', async () => {
    let run_id: string | undefined;
    cloud.script = (_name, event) =>
      (run_id ??= event.run_id) === event.run_id ? 'Lambda.TooManyRequestsException' : undefined;
    await cloud.store.put('inbox/sums/stuck.csv', 'n\n1\n');
    await until(() => run_id);
    await cloud.store.put('inbox/sums/next.csv', 'n\n1\n');
    await until(async () => (await runsOf('inbox/sums/next.csv')).length > 0);
    await cloud.events.sweep();
    expect(await runsOf('inbox/sums/next.csv')).toMatchObject([{ status: 'running' }]);

    const executionArn = `${cloud.machineArn.replace(':stateMachine:', ':execution:')}:${run_id}-g1`;
    await cloud.sfn.send(new StopExecutionCommand({ executionArn }));
    await cloud.events.settled();
    expect(await runsOf('inbox/sums/stuck.csv')).toMatchObject([{ status: 'stopped', error: { code: 'interrupted' } }]);
    expect(await runsOf('inbox/sums/next.csv')).toMatchObject([{ status: 'succeeded' }]);
  });
});
