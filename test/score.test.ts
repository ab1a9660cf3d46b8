import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { clopperPearson, signTest } from '#base';
import { Fanmill } from '#fanmill';
import recorded from './fixtures/scores/scores.json' with { type: 'json' };
import { folderWith, runCli } from './support/cli.ts';
import { startServing } from './support/serving.ts';

const near = (value) => (value === null ? null : expect.closeTo(value, 9));
const expression = (name, expr, more = {}) => ({ name, column_type: 'expression', expr, ...more });
const fanmill = new Fanmill({ providers: { providers: [] } });

/** A job that says each record's letter. `!` loses the row, and `-` leaves the cell empty. */
function saying(letters: string, settings = {}) {
  const df = Array.from(letters, (letter, at) => ({ id: `0${at}`, letter }));
  const said = expression('said', '{{ letter | replace("!", "") }}', { skip: { when: '{{ letter == "-" }}' } });
  const config = { seed_config: { source: { seed_type: 'df', df } }, columns: [said] };
  return { seed_id_column: 'id', run_config: { disable_early_shutdown: true, buffer_size: 64 }, config, ...settings };
}

async function runOf(job, options = {}) {
  const out = join(folderWith(), 'run');
  await fanmill.create(job, { out, ...options }).catch((error) => expect(error.result, error.message).toBeDefined());
  return fanmill.open(out);
}

function labelled(labels: Iterable<unknown>, column = 'said') {
  return { against: Array.from(labels, (truth, at) => ({ id: `0${at}`, truth })), columns: { [column]: 'truth' } };
}

describe('agrees with scikit-learn and scipy', () => {
  it.each(recorded.cases.map((one, index) => ({ index, ...one })))('on the random case $index', async (expected) => {
    const [first, second] = [await runOf(saying(expected.first)), await runOf(saying(expected.second))];
    const { columns, comparison } = await first.compareScores(second, labelled(expected.truth));
    const { accuracy, interval, classes, confusion } = columns.said;
    const names = Object.keys(classes);
    expect({
      accuracy,
      interval,
      classes: Object.entries(classes).map(([name, one]) => [name, [one.precision, one.recall, one.f1, one.support]]),
      confusion: names.map((name) => [
        ...[...names, ''].map((said) => confusion[name]?.[said] ?? 0),
        classes[name].lost,
      ]),
      p_value: comparison.said.p_value,
    }).toEqual({
      accuracy: near(expected.accuracy),
      interval: expected.interval.map(near),
      classes: Object.entries(expected.classes).map(([name, rates]) => [name, rates.map(near)]),
      confusion: expected.confusion,
      p_value: near(expected.p_value),
    });
  });

  it('on intervals and sign tests of up to a million rows', () => {
    for (const { k, n, interval, p_value } of recorded.counts) {
      expect([...clopperPearson(k, n), signTest(k, n - k)], `${k} of ${n}`).toEqual([
        ...interval.map(near),
        expect.closeTo(p_value, 7),
      ]);
    }
  });
});

describe('a score', () => {
  it('names what is wrong, lost, unknown and unmatched, from a file as Excel saves it', async () => {
    const run = await runOf(saying('ab!-aba', { num_records: 6 }));
    const labels =
      '\ufeffID;True label\r\n00; A \r\n01;a\r\n02;b\r\n03;b\r\n04;á\r\n05;\r\n06;a\r\n99;a\r\n00;a\r\n;\r\n';
    const cwd = folderWith({ 'labels.csv': labels });
    const args = ['score', run.location, '--against', 'labels.csv', '--column', 'said=true_label'];
    const [{ json }, { stdout }] = await Promise.all([runCli([...args, '--json'], { cwd }), runCli(args, { cwd })]);
    expect(json).toMatchObject({ against: 'labels.csv', unmatched_ids: ['06', '99'], saved: true });
    expect(json.columns.said).toMatchObject({
      right: 1,
      wrong: 3,
      lost: 1,
      accuracy: 0.2,
      disagreements: [
        { id: '01', truth: 'a', predicted: 'b' },
        { id: '03', truth: 'b', predicted: null },
        { id: '04', truth: 'á', predicted: 'a' },
      ],
      lost_rows: [{ id: '02', truth: 'b', state: 'failed', column: 'said', failure_kind: 'template_error' }],
      unknown_labels: { á: 1 },
      unlabelled: 1,
    });
    expect(stdout).toMatch(
      /^said against true_label: 20\.0% right \(95% interval 0\.5% to 71\.6%\)\n {2}1 right, 3 wrong and 1 lost/,
    );
    expect(stdout).toMatch(/failed in said \(template_error\).*no row with the id: 06, 99.*"á" \(1 row\)/s);
  });

  it('follows records through a workflow that shuffles, drops their id and loses some', async () => {
    const { config, ...settings } = saying('ab!abab');
    const first = { ...config, processors: [{ processor_type: 'drop_columns', name: 'tidy', column_names: ['id'] }] };
    const gate = { columns: [expression('ok', '{{ said == "a" }}', { dtype: 'bool' })] };
    const retry_until = { predicate_column: 'ok', max_attempts: 1, on_exhausted: 'return_partial' };
    const stages = [
      { name: 'say', config: first },
      { name: 'gate', config: gate, retry_until, sampling_strategy: 'shuffle' },
    ];
    const run = await runOf({ ...settings, stages });
    const { said } = (await run.score(labelled('abaabab'))).columns;
    expect(said.right).toBe(3);
    expect(said.lost_rows.map(({ id, stage, state }) => `${id} ${stage} ${state}`).sort()).toEqual([
      '01 gate rejected',
      '02 say failed',
      '04 gate rejected',
      '06 gate rejected',
    ]);
    expect((await run.score({ ...labelled('abaabab'), stage: 'say' })).columns.said).toMatchObject({
      right: 6,
      wrong: 0,
      lost: 1,
    });
    expect((await run.score(labelled(['Yes', '', '', 'TRUE', '', '0'], 'ok'))).columns.ok).toMatchObject({
      right: 2,
      wrong: 1,
      unknown_labels: {},
    });
  });

  it('counts a record once, when it is split, filtered and grouped again', async () => {
    const df = [['a', 'x', 'a'], ['b', '!'], ['x'], []].map((letters, at) => ({ id: `0${at}`, letters }));
    const { config, ...settings } = saying('');
    const split = [
      { type: 'explode', column: 'letters', as: 'letter' },
      { type: 'filter', when: '{{ letter != "x" }}' },
    ];
    const stages = [
      { name: 'split', reshape: split, config: { ...config, seed_config: { source: { seed_type: 'df', df } } } },
      {
        name: 'join',
        reshape: { type: 'group', by: ['id'], columns: ['said'], as: 'all' },
        config: { columns: [expression('said', '{{ all[0].said }}')] },
      },
    ];
    const { columns, repeated } = await (await runOf({ ...settings, stages })).score(labelled('abaa'));
    expect([columns.said.right, columns.said.wrong, repeated]).toEqual([1, 0, 0]);
    expect(
      columns.said.lost_rows.map(({ id, state, failure_kind }) => `${id} ${failure_kind ?? state}`).sort(),
    ).toEqual(['01 incomplete_group', '02 filtered', '03 filtered']);
  });

  it('counts the rows that a stop cut short', async () => {
    const run_config = {
      buffer_size: 2,
      max_concurrent_row_groups: 1,
      shutdown_error_rate: 0.1,
      shutdown_error_window: 1,
    };
    const run = await runOf(saying('aa!aaaaa', { run_config }));
    const { said } = (await run.score(labelled('aaaaaaaa'))).columns;
    const { produced, cancelled } = run.result.counts;
    expect([said.right, said.lost, cancelled > 0]).toEqual([produced, 8 - produced, true]);
  });

  it("takes a path into a judge's cell, whose options are its classes", async () => {
    const job = saying('abc');
    const scores = [{ name: 'useful', description: 'Is it?', options: { 1: 'no', 2: 'partly', 3: 'yes' } }];
    const review = { name: 'review', column_type: 'llm-judge', model_alias: 'judge', prompt: '{{ letter }}', scores };
    const model_configs = [{ alias: 'judge', provider: 'openai', model: 'small' }];
    const run = await runOf(
      { ...job, config: { ...job.config, model_configs, columns: [review] } },
      { simulate: true },
    );
    const [first] = (await run.rows()).map((row) => row.review.useful.score);
    const { columns } = await run.score(labelled([`${first}.0`, '3', '4'], 'review.useful.score'));
    expect(columns['review.useful.score'].disagreements.map(({ id }) => id)).not.toContain('00');
    expect(columns['review.useful.score'].unknown_labels).toEqual({ 4: 1 });
    await expect(run.score(labelled('123', 'review'))).rejects.toThrow('review.useful.reasoning, review.useful.score');
  });

  it('is the same for a remote run', async () => {
    const served = await startServing();
    const remote = await Fanmill.remote(served.url, { token: served.token }).create(saying('ab!a'));
    const labels = labelled(['a', 'toString', 'b', 'constructor']);
    const local = await runOf(saying('ab!a'));
    const { columns, second, comparison } = await local.compareScores(remote, labels);
    expect(second.columns).toEqual(columns);
    expect(comparison.said).toEqual({
      rows: 4,
      only_first_right: 0,
      only_second_right: 0,
      p_value: 1,
      significant: false,
    });
  });

  it('is refused where it would mislead, with the cause', async () => {
    const run = await runOf(saying('ab'));
    const file = (text) => ({
      against: join(folderWith({ 'labels.csv': text }), 'labels.csv'),
      columns: { said: 'truth' },
    });
    for (const [options, cause] of [
      [
        file('id,truth\n0,a\n1,b\n'),
        'none of its ids is that of a row of the run. Its first is "0", and the run\'s is "00"',
      ],
      [file('id,truth\n00,a\n01,b\n00,b\n'), 'labels.csv, row 4: "00" has another label further up'],
      [file('id,truth\n00,a\n,b\n'), 'row 3: it has a label and no "id"'],
      [file('key,truth\n00,a\n'), /has no column "id".*--id-column/],
      [file('id,trut\n00,a\n'), 'has no column "truth". Did you mean "trut"?'],
      [file('id,truth\n00,\n'), '"truth" is blank for each'],
      [labelled('ab', 'sed'), "sed: is not in the run's data set. Did you mean"],
      [{ ...labelled('ab'), colums: {} }, 'colums'],
    ]) {
      await expect(run.score(options)).rejects.toThrow(cause);
    }
    await expect((await runOf(saying('ab', { seed_id_column: null }))).score(labelled('ab'))).rejects.toThrow(
      'has no seed_id_column',
    );
    const twice = await runOf(saying('ab', { num_records: 3 }));
    expect(await twice.score(labelled('ab'))).toMatchObject({ repeated: 1, columns: { said: { right: 3 } } });
    await expect(run.compareScores(twice, labelled('ab'))).rejects.toThrow("can't be paired");
  });
});
