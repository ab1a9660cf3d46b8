/** What the tests of cohorts, selections and workflows share. */
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { column, Fanmill, type Plugins, type Result } from '#fanmill';
import { folderWith } from './cli.ts';
import { type Handler, PNG, startModelServer } from './model-server.ts';

export const REFUSED = { status: 400, text: 'No.' };

export const seedOf = (rows: number) => Array.from({ length: rows }, (_, n) => ({ id: `r${n}`, n }));
export const models = (inference_parameters = {}) => [
  {
    alias: 'm',
    model: 'mock',
    provider: 'local',
    inference_parameters: { max_parallel_requests: 8, ...inference_parameters },
  },
];
export const PAINTERS = [{ ...models({ generation_type: 'image' })[0], model: 'dall-e-3' }];
export const llm = (name: string, prompt: string) => column.llmText(name, { model_alias: 'm', prompt });
export const check = (name: string, condition: string, fields = {}) =>
  column.expression(name, { expr: `{{ ${condition} }}`, dtype: 'bool', ...fields });
export const uuid = (name: string) => column.sampler(name, { sampler_type: 'uuid', params: {} });
export const custom = (name: string, generator_function = name) => column.custom(name, { generator_function });
export const pluck = (rows: object[], key: string) => rows.map((row) => row[key]);
export const sorted = <T>(values: T[]) =>
  values.toSorted((a, b) => String(a).localeCompare(String(b), 'en', { numeric: true }));

/** Asks `try <n> <attempt>`, and accepts the answer `yes`. */
export const GATE = [llm('answer', 'try {{ n }} {{ retry.attempt }}'), check('ok', "answer == 'yes'")];

export function gated(policy: object, config = {}, job = {}) {
  return {
    seed_id_column: 'id',
    config: { model_configs: models(), columns: GATE, ...config },
    retry_until: { predicate_column: 'ok', ...policy },
    ...job,
  };
}

/** Answers the gate: true passes, false is rejected, and anything else is the reply itself. Other prompts are echoed. */
export function judging(judge: (n: number, attempt: number) => boolean | ReturnType<Handler>): Handler {
  return ({ prompt }) => {
    const [, n, attempt] = /^try (\d+) ?(\d*)/.exec(prompt) ?? [];
    const verdict = n === undefined ? undefined : judge(Number(n), Number(attempt));
    return typeof verdict === 'boolean' ? (verdict ? 'yes' : 'no') : verdict;
  };
}

export const png = (mark: string) => Buffer.concat([Buffer.from(PNG, 'base64'), Buffer.from(mark)]);
/** Answers with an image that ends in its prompt. */
export const painting: Handler = ({ prompt }) => ({ body: { data: [{ b64_json: png(prompt).toString('base64') }] } });

/** An SDK over a scripted provider, and a place for a run. */
export async function bench(handler?: Handler, plugins?: Plugins) {
  const server = await startModelServer(handler);
  onTestFinished(() => server.close());
  const folder = folderWith({ 'providers.json': { providers: [server.provider] } });
  const fanmill = new Fanmill({ providers: [server.provider], plugins });
  const out = join(folder, 'run');
  return {
    server,
    folder,
    out,
    fanmill,
    /** Every result is checked to add up, also one that is thrown, and to count the rows that can be read. */
    create: (job: object, options = {}) =>
      fanmill.create(job, { out, ...options }).then(
        async (run) => {
          expectBalanced(run.result);
          expect(await run.rows()).toHaveLength(run.result.counts.produced);
          return run;
        },
        (error) => Promise.reject((error.result && expectBalanced(error.result), error)),
      ),
    /** The prompts since the last look, sorted. */
    asked: () => {
      const prompts = sorted(pluck(server.calls, 'prompt'));
      server.requests.length = 0;
      return prompts;
    },
    json: (name: string) => JSON.parse(readFileSync(join(out, name), 'utf8')),
  };
}

export const caught = (promise: PromiseLike<unknown>) =>
  promise.then(
    () => expect.unreachable('It should have thrown.'),
    (error) => error,
  );

export function expectBalanced(result: Result): void {
  for (const { counts, retry } of [result, ...result.stages]) {
    const parts = [
      counts,
      ...(retry?.attempts ?? []).map(({ candidates, ...rest }) => ({ requested: candidates, ...rest })),
    ];
    for (const { requested, ...states } of parts) {
      expect(Math.min(...Object.values(states))).toBeGreaterThanOrEqual(0);
      expect(Object.values(states).reduce((a, b) => a + b)).toBe(requested);
    }
  }
}

/** The files under a folder whose paths match, in order. */
export function filesIn(folder: string, pattern = /./): string[] {
  return readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((name) => pattern.test(name) && statSync(join(folder, name)).isFile())
    .sort();
}
