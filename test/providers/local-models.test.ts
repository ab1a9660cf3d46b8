import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Fanmill } from '#fanmill';
import { builtInProviders } from '#models';
import { folderWith, runCli } from '../support/cli.ts';
import { readPage } from '../support/manual.ts';
import { startModelServer } from '../support/model-server.ts';
import { jobOf, textColumn } from '../support/virtual-run.ts';

async function localServer(handler?: Parameters<typeof startModelServer>[0]) {
  const server = await startModelServer(handler);
  onTestFinished(server.close);
  const { host, hostname, port } = new URL(server.url);
  const { DATA_DESIGNER_HOME } = process.env;
  return { server, env: { DATA_DESIGNER_HOME, OLLAMA_HOST: host, LLAMA_ARG_HOST: hostname, LLAMA_ARG_PORT: port } };
}

test("the how-to page's job runs on a local server, with no key and no providers file", async () => {
  const { server, env } = await localServer(() => '{"habitat": "water", "legs": 4}');
  const { code } = readPage('docs/how-to/local-model.md').blocks.find(({ file }) => file === 'animals.yaml');
  const cwd = folderWith({ 'animals.yaml': code });
  const outcome = await runCli(['create', 'animals.yaml', '--model', 'llama.cpp/org/local', '--json'], { cwd, env });
  expect(outcome.json.counts, outcome.stderr).toMatchObject({ produced: 20 });
  expect(server.calls[0].body).toMatchObject({ model: 'org/local', max_tokens: 300 });
  expect(server.calls[0].headers.authorization).toBeUndefined();
});

test('every chat alias of every stage is pointed at the model, and a resume stays with it', async () => {
  let isUp = false;
  const { server, env } = await localServer(({ isProbe }) => (isUp || isProbe ? undefined : { status: 402 }));
  const { config } = jobOf({ rows: 8, parallel: 32, parameters: { temperature: 0.5, extra_body: { seed: 1 } } });
  config.model_configs.push({ alias: 'e', model: 'e', provider: 'ollama', inference_parameters: { dimensions: 1 } });
  config.columns.push({ name: 'vector', column_type: 'embedding', model_alias: 'e', target_column: 'text' });
  const withDefaults = ['nvidia-text', 'undefined-alias'].map((model_alias, at) => ({
    ...textColumn(`t${at}`),
    model_alias,
  }));
  const stages = [
    { name: 'own', config },
    { name: 'defaults', config: { columns: withDefaults } },
  ];
  const [fanmill, out] = [new Fanmill({ env }), join(folderWith(), 'run')];
  await fanmill.create({ stages }, { model: 'ollama/qwen3:8b', out }).catch(() => {});
  isUp = true;
  const { result } = await fanmill.resume(out);
  expect(result).toMatchObject({ counts: { produced: 8 }, usage: { 'qwen3:8b': { requests: 24 }, e: {} } });
  expect(server.calls[0].body).toEqual({ model: 'qwen3:8b', temperature: 0.5, messages: expect.anything() });
  expect(config.model_configs[0].provider).toBe('local');
});

test.each([
  ['qwen3:8b', 'must be PROVIDER/MODEL'],
  ['', 'must be PROVIDER/MODEL'],
  ['llamacpp/m', 'Did you mean "llama.cpp"?'],
])('the model "%s" is refused: %s', async (model, message) => {
  await expect(new Fanmill().validate(jobOf({ rows: 1 }), { model })).rejects.toThrow(message);
});

test('a provider of the same name in the providers file comes first', async () => {
  const [listed, builtIn] = [await localServer(), await localServer()];
  const providers = [{ name: 'ollama', endpoint: listed.server.url }];
  await new Fanmill({ providers, env: builtIn.env }).checkModels(jobOf({ rows: 1 }), { model: 'ollama/m' });
  expect([listed.server.requests.length, builtIn.server.requests.length]).toEqual([1, 0]);
});

test.each([
  [undefined, 'http://127.0.0.1:11434/v1'],
  ['0.0.0.0', 'http://127.0.0.1:11434/v1'],
  [':9000', 'http://127.0.0.1:9000/v1'],
  ['box', 'http://box:11434/v1'],
  ['[::1]', 'http://[::1]:11434/v1'],
  ['https://box.example/v1/', 'https://box.example/v1'],
])('OLLAMA_HOST=%s is %s', (OLLAMA_HOST, endpoint) => {
  expect(builtInProviders({ OLLAMA_HOST })[0]).toMatchObject({ name: 'ollama', endpoint });
});

test.each([
  ['ollama', 30_000, 4_000, 1],
  ['ollama', 4_000, 4_096, 1],
  ['ollama', 2_000, 2_050, 1],
  ['ollama', 4_000, 4_030, 0],
  ['ollama', 220, 256, 0],
  ['llama.cpp', 30_000, 4_096, 0],
])('%s, given %i words and counting %i tokens, earns %i warnings', async (name, words, prompt_tokens, count) => {
  const { env } = await localServer(() => ({ text: 'Hi', usage: { prompt_tokens, completion_tokens: 1 } }));
  const job = jobOf({ rows: 1, columns: [textColumn('text', `{{ id }} {{ "tide " * ${words} }}`)] });
  const { result } = await new Fanmill({ env }).preview(job, { model: `${name}/m`, num_records: 1 });
  expect(result.warnings.filter(({ code }) => code === 'prompt_cut')).toHaveLength(count);
});
