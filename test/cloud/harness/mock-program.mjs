// Runs sst.config.ts as `sst deploy` would, with Pulumi's mocks in place of AWS, and writes down what it declares.
// Usage: node mock-program.mjs STAGE WORK_FOLDER. This leans on SST's internals, which is why `sst` is pinned.
import { once } from 'node:events';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';

const [stage, work] = process.argv.slice(2);
const [root, platform] = [resolve('.'), resolve('.sst/platform')];
const pulumi = createRequire(join(platform, 'package.json'))('@pulumi/pulumi');
const [region, account] = ['us-east-1', '123456789012'];

// What SST is given to zip. The bundles themselves would take it ten seconds.
const empty = join(work, 'empty');
mkdirSync(empty, { recursive: true });

// The CLI's side of the two calls that components make to it. Given a `bundle`, it builds nothing.
const cli = createServer((request, response) => {
  json(request).then(({ method, params: [input] }) => {
    let result = { asset: 'sst-assets', state: 'sst-state' };
    if (method === 'Runtime.Build') {
      const found = existsSync(join(input.bundle, input.handler.replace(/\.\w+$/, '.mjs')));
      result = { handler: input.handler, out: empty, errors: found ? [] : ['no handler'], sourcemaps: [] };
      bundles[input.handler] = input.bundle;
    }
    response.setHeader('connection', 'close').end(JSON.stringify({ result }));
  }, console.error);
});
await once(cli.listen(0, '127.0.0.1').unref(), 'listening');
process.env.SST_SERVER = `http://127.0.0.1:${cli.address().port}`;

const bundles = {};
const resources = [];
const arnOf = (type, name) =>
  ({
    'aws:s3/bucket:Bucket': `arn:aws:s3:::${name}`,
    'aws:iam/role:Role': `arn:aws:iam::${account}:role/${name}`,
    'aws:lambda/function:Function': `arn:aws:lambda:${region}:${account}:function:${name}`,
    'aws:sfn/stateMachine:StateMachine': `arn:aws:states:${region}:${account}:stateMachine:${name}`,
  })[type] ?? `arn:aws:${type.split(/[:/]/)[1]}:${region}:${account}:${name}`;

function newResource({ type, name, inputs }) {
  const physical = inputs.name ?? inputs.bucket ?? name;
  const state = {
    name: physical,
    arn: arnOf(type, physical),
    url: `https://${name}.invalid`,
    apiEndpoint: `https://${name}.invalid`,
    executionArn: `arn:aws:execute-api:${region}:${account}:${name}`,
    versionId: 'first',
    base64: Buffer.alloc(32).toString('base64'),
    ...inputs,
  };
  if (type.startsWith('aws:')) resources.push({ type: type.split(':').at(-1), name, arn: state.arn, inputs });
  return { id: `${name}-id`, state };
}

function call({ token, inputs }) {
  if (!token.endsWith('getPolicyDocument')) return { region, name: region, partition: 'aws', accountId: account };
  const Statement = inputs.statements.map(({ effect = 'Allow', actions, resources, principals, conditions }) => ({
    Effect: effect,
    Action: actions,
    Resource: resources,
    Principal: principals,
    Condition: conditions,
  }));
  // Without `statements`, SST gives a function's role no policy at all.
  return { statements: inputs.statements, json: JSON.stringify({ Version: '2012-10-17', Statement }) };
}

await pulumi.runtime.setMocks({ newResource, call }, 'fanmill', stage, false);

const outfile = join(platform, `mock-program-${process.pid}.mjs`);
await build({
  stdin: {
    contents: `
      import * as aws from '@pulumi/aws';
      import * as sst from './src/components/index.ts';
      Object.assign(globalThis, { aws, sst });
      export { run } from './src/auto/run.ts';
      export { default as config } from ${JSON.stringify(join(root, 'sst.config.ts'))};`,
    resolveDir: platform,
  },
  outfile,
  bundle: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
  inject: [join(platform, 'src/shim/run.js')],
  banner: {
    js: "import { createRequire as __require } from 'node:module'; const require = __require(import.meta.url);",
  },
  logLevel: 'error',
});
globalThis.$dev = false;
globalThis.$cli = { command: 'deploy', paths: { root, work, platform, home: work }, state: { version: {} } };
globalThis.$app = { name: 'fanmill', stage };
const { run, config } = await import(pathToFileURL(outfile).href).finally(() => rmSync(outfile));
const apps = { [stage]: await config.app({ stage }), production: await config.app({ stage: 'production' }) };
Object.assign(globalThis.$app, apps[stage]);

let outputs;
await pulumi.runtime.runInPulumiStack(async () => {
  pulumi.output(await run(config.run)).apply((resolved) => (outputs = resolved));
});

// A secret's value is wrapped in an object that bears Pulumi's signature.
const reveal = (_, value) => (value?.[pulumi.runtime.specialSigKey] && 'value' in value ? value.value : value);
process.once('beforeExit', () => {
  writeFileSync(join(work, 'stack.json'), JSON.stringify({ apps, outputs, resources, bundles }, reveal, 1));
});
