import { crc32 } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { collect } from '#base';
import { openRun } from '#run';
import { type ModelStage, promptOf, runModel, type Step } from './support/reshape-model.ts';
import { REJECTED, textColumn, VirtualRun } from './support/virtual-run.ts';

const numRuns = Number(process.env.RESHAPE_RUNS ?? 25);
const word = fc.constantFrom('moss', 'fern', 'reed', 'kelp');
const seeds = fc
  .array(
    fc.record({
      kind: word,
      text: fc.array(word, { maxLength: 7 }).map((words) => words.join(' ')),
      tags: fc.option(fc.array(word, { maxLength: 3 })),
    }),
    { minLength: 2, maxLength: 9 },
  )
  // The first row fixes the columns' types.
  .map((rows) => [{ kind: 'moss', text: 'fern reed kelp', tags: ['moss', 'reed'] }, ...rows])
  .map((rows) => rows.map((row, index) => ({ id: `r${index}`, ...row })));

/** A chain whose steps all fit the columns that they meet. Each choice takes the next of the `draws`. */
function chainFrom(draws: number[]): ModelStage[] {
  let drawn = 0;
  const below = (count: number) => draws[drawn++ % draws.length] % count;
  const oneOf = <T>(items: T[]) => items[below(items.length)];
  let columns = new Map([
    ['id', 'word'],
    ['kind', 'word'],
    ['text', 'text'],
    ['tags', 'words'],
  ]);
  const having = (...kinds: string[]) => [...columns].filter(([, kind]) => kinds.includes(kind)).map(([name]) => name);
  const someOf = (names: string[]) => [...new Set([oneOf(names), ...(below(3) === 0 ? [oneOf(names)] : [])])];

  function step(as: string): Step[] {
    const type = oneOf(['explode', 'chunk', 'filter', 'dedup', 'group', 'group'] as const);
    const [list, text] = [oneOf(having('words', 'structs')), oneOf(having('text'))];
    if (type === 'explode' && list) {
      columns.set(as, columns.get(list) === 'words' ? 'word' : 'struct').set(`${as}_index`, 'number');
      return [{ type, column: list, as }];
    }
    if (type === 'chunk' && text) {
      columns.set(as, 'text').set(`${as}_index`, 'number').delete(text);
      return [{ type, column: text, as, max_chars: oneOf([4, 9, 16]) }];
    }
    if (type === 'filter' && having('word').length > 0) {
      return [{ type, when: `{{ ${oneOf(having('word'))} != '${oneOf(['fern', 'kelp', 'r1'])}' }}` }];
    }
    if (type === 'dedup') return [{ type, columns: someOf([...columns.keys()]) }];
    if (type !== 'group') return [];
    const keys = having('word', 'number', 'reply');
    const by = keys.length === 0 || below(8) === 0 ? [] : someOf(keys);
    const made = {
      type,
      by,
      columns: someOf([...columns.keys()]),
      as,
      on_incomplete: oneOf(['fail', 'fail', 'keep'] as const),
    };
    columns = new Map([...by.map((name) => [name, columns.get(name) as string] as const), [as, 'structs']]);
    return [{ ...made, ...(below(3) === 0 && { max_rows: 2 }) }];
  }

  return Array.from({ length: 1 + below(3) }, (_, stage) => {
    const reshape = Array.from({ length: below(4) }, (_, at) => step(`s${stage}${at}`)).flat();
    const printed = having('word', 'number');
    columns.set(`c${stage}`, 'reply');
    return { name: `stage${stage}`, reshape, column: `c${stage}`, printed };
  });
}

function jobFor(seed: object[], stages: ModelStage[], buffer_size: number) {
  return {
    seed_id_column: 'id',
    random_seed: 1,
    run_config: { buffer_size, disable_early_shutdown: true },
    stages: stages.map((stage, index) => ({
      name: stage.name,
      allow_empty: true,
      ...(stage.reshape.length > 0 && { reshape: stage.reshape }),
      config: {
        ...(index === 0 && { seed_config: { source: { seed_type: 'df', df: seed } } }),
        model_configs: [{ alias: 'a', model: 'm', provider: 'local' }],
        columns: [
          textColumn(
            stage.column,
            promptOf(stage, (column) => `{{ ${column} }}`),
          ),
        ],
      },
    })),
  };
}

const cases = fc.record({
  seed: seeds,
  stages: fc.noBias(fc.array(fc.nat(719), { minLength: 60, maxLength: 60 })).map(chainFrom),
  failOneIn: fc.constantFrom(3, 6, 12),
  batchRows: fc.constantFrom(2, 5, 1000),
  driver: fc.constantFrom('local' as const, 'spread' as const),
  stopAfter: fc.option(fc.nat(25), { freq: 2 }),
});

const inAnyOrder = (items: unknown[]) => items.map((item) => JSON.stringify(item, sortedKeys)).sort();
const sortedKeys = (_: string, value: unknown) =>
  value?.constructor === Object
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;
const identity = ({ stage, seed_record_id, path, group_key }: Record<string, unknown>) => ({
  stage,
  seed_record_id,
  path,
  group_key,
});

test(
  'random chains of reshapes, with random failures, give what a plain model of the rules gives',
  async () => {
    await fc.assert(
      fc.asyncProperty(cases, async ({ seed, stages, failOneIn, batchRows, driver, stopAfter }) => {
        const fails = (prompt: string) => crc32(prompt) % failOneIn === 0;
        const job = jobFor(seed, stages, batchRows);
        const stop = new AbortController();
        const run = new VirtualRun(({ prompt, row }) => {
          if (run.calls.length === stopAfter) stop.abort();
          return row !== null && fails(prompt) && { fault: REJECTED };
        });
        const accountsForEveryRecord = async () => {
          const folder = await openRun(run.store);
          for (const { id } of seed) {
            const { stages: trail } = await folder.explain({ id });
            const ends = trail.some(({ counts }) => counts.failed || counts.filtered || counts.cancelled);
            expect(ends || trail.at(-1)?.counts.produced, id).toBeTruthy();
          }
        };

        if (stopAfter !== null) {
          const stopped = await run.local(job, { signal: stop.signal });
          const failures = await run.failures();
          for (const { name, counts } of stopped.stages) {
            const produced = (await collect((await openRun(run.store)).rows(name))).flat().length;
            const failed = failures.filter(({ stage }) => stage === name).length;
            expect(counts).toMatchObject({ produced, failed, cancelled: counts.requested - produced - failed });
          }
          if (stopAfter > 0) await accountsForEveryRecord();
        }
        const result = await run[driver]({ ...job, resume: stopAfter === null ? 'never' : 'always' });

        const model = runModel(seed, stages, fails);
        const folder = await openRun(run.store);
        expect(
          result.stages.slice(0, model.ledgers.length).map(({ counts, reshape }) => ({ counts, reshape })),
        ).toEqual(model.ledgers);
        expect(await run.rows()).toEqual(model.rows);
        const failures = (await run.failures()).map((one) => ({ ...identity(one), failure_kind: one.failure_kind }));
        expect(inAnyOrder(failures)).toEqual(inAnyOrder(model.failures));
        expect(await collect(folder.filtered())).toMatchObject(model.filtered);
        const warned = result.warnings.map(({ code }) => code).filter((code) => code.endsWith('_group'));
        expect([...new Set(warned)].sort()).toEqual(model.warnings);
        await accountsForEveryRecord();

        // What was seen first decides a dedup, and a group that ran short stays so. All else ends as if nothing had failed.
        if (model.warnings.length > 0 || stages.some(({ reshape }) => reshape.some(({ type }) => type === 'dedup')))
          return;
        run.script = () => {};
        expect((await run[driver](job, { retryFailed: true })).status).toBe('succeeded');
        const regroups = stages.flatMap(({ reshape }) => reshape).filter(({ type }) => type === 'group').length > 1;
        const whole = runModel(seed, stages, () => false).rows;
        if (!regroups) expect(inAnyOrder(await run.rows())).toEqual(inAnyOrder(whole));
      }),
      { seed: 15, numRuns, endOnFailure: true },
    );
  },
  600_000 + 500 * numRuns,
);
