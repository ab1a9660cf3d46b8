/** Accidents on the way to a provider, on real sockets. None may lose a row. */
import dns from 'node:dns';
import { createServer } from 'node:net';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { type CreateOptions, Fanmill, RunError } from '#fanmill';
import { LIMITS } from '#schema';
import { folderWith, runCli, startCli } from './support/cli.ts';
import { type Handler, type ScriptedReply, startModelServer } from './support/model-server.ts';
import { certificateAuthority, listening, startProxy } from './support/network.ts';
import { overHttp } from './support/over-http.ts';
import { type JobShape, jobOf } from './support/virtual-run.ts';

const PAGE = { headers: { 'content-type': 'text/html; charset=utf-8' }, body: '<html>Sign in</html>' };

async function serving(handler?: Handler) {
  const server = await startModelServer(handler);
  onTestFinished(server.close);
  return server;
}

function runner(endpoint: string, env: Record<string, string> = {}) {
  const out = folderWith();
  const fanmill = new Fanmill({ providers: [{ name: 'local', endpoint }], env });
  return (shape: JobShape, options?: CreateOptions) =>
    fanmill.create(jobOf(shape), { out, ...options }).then(
      ({ result }) => result,
      (error) => (error instanceof RunError ? error.result : Promise.reject(error)),
    );
}

function commandFor(endpoint: string, shape: JobShape) {
  const cwd = folderWith({ 'job.json': jobOf(shape), 'providers.json': { providers: [{ name: 'local', endpoint }] } });
  return { cwd, args: ['create', 'job.json', '--providers', 'providers.json', '--out', 'run', '--json'] };
}

test('a process that sleeps past the timeout keeps the replies that came meanwhile', async () => {
  let fallAsleep = () => {};
  const asleep = new Promise<void>((resolve) => (fallAsleep = resolve));
  const server = await serving(async ({ isProbe }) => {
    if (isProbe) return;
    if (server.calls.length === 8) {
      cli.child.kill('SIGSTOP');
      setTimeout(() => cli.child.kill('SIGCONT'), 3200);
      fallAsleep();
    }
    await asleep;
    // More than a socket's buffers hold, so some of it is still on its way at waking.
    return server.calls.length === 8 ? 'z'.repeat(1_000_000) : undefined;
  });
  const { cwd, args } = commandFor(server.url, { rows: 8, parallel: 8, parameters: { timeout: 3 } });
  const cli = await startCli(args, { cwd });
  onTestFinished(() => void cli.child.kill('SIGKILL'));
  expect((await cli.ended).json).toMatchObject({ counts: { produced: 8 }, usage: { m: { failed_requests: 0 } } });
  expect(server.calls).toHaveLength(8);
});

test('calls that are all slower than the timeout stop the run early, and the advice works', async () => {
  const server = await serving(({ isProbe }) => (isProbe ? undefined : { fault: 'hang' }));
  const create = runner(server.url);
  const stopped = await create({ rows: 200, parameters: { timeout: 0.25 } });
  expect(stopped).toMatchObject({ status: 'stopped', error: { code: 'timeout' }, counts: { failed: 0 } });
  expect(stopped.error?.message).toMatch(/timeout of 0.25 s.*raise `timeout`.*--retry-failed/);
  expect(server.calls.length).toBeLessThan(48);
  server.handler = () => {};
  const mended = await create({ rows: 200, parameters: { timeout: 60 } }, { retry_failed: true });
  expect(mended.counts.produced).toBe(200);
});

describe('in mid-run', () => {
  const login = { status: 302, headers: { location: 'https://portal.example/login?token=SECRET' } };
  const cases: [string, ScriptedReply, RegExp][] = [
    ['a redirect to a login page', login, /HTTP 302, a redirect to https:\/\/portal\.example\. .*sign in/],
    ['a login page in place of each reply', PAGE, /HTTP 200 with a web page.*sign in/],
    ['a demand to log in', { status: 511 }, /HTTP 511.*sign in/],
    ["a filter's page", { ...PAGE, status: 403 }, /HTTP 403 with a web page.*filter/],
    ['the same 400 for every call', { status: 400 }, /rejects every call.*HTTP 400.*gateway/],
    ['the same 405 for every call', { ...PAGE, status: 405 }, /rejects every call.*HTTP 405/],
  ];

  test('a network that turns on every call stops the run by name, and a plain resume gives every row', async () => {
    const tryCase = async ([name, reply, message]: (typeof cases)[number]) => {
      const server = await serving(({ index }) => (index > 20 ? reply : undefined));
      const create = runner(server.url);
      const stopped = await create({ rows: 100 });
      expect(stopped, name).toMatchObject({
        status: 'stopped',
        counts: { produced: 20, failed: 0 },
        error: { code: 'network_error', message: expect.stringMatching(message) },
      });
      expect(stopped.error?.message).not.toContain('SECRET');
      server.handler = () => {};
      expect((await create({ rows: 100 }, { resume: 'always' })).counts.produced, name).toBe(100);
    };
    await Promise.all(cases.map(tryCase));
  });
});

describe('before the first row', () => {
  async function refusal(endpoint: string, env?: Record<string, string>) {
    const { error, counts } = await runner(endpoint, env)({ rows: 2 });
    expect([error?.code, counts.failed]).toEqual(['network_error', 0]);
    return error?.message;
  }

  test('a certificate from an unknown authority is named, with or without a proxy', async () => {
    const endpoint = await certificateAuthority().secure((await serving()).url);
    const named = /unknown authority.*NODE_EXTRA_CA_CERTS/;
    expect(await refusal(endpoint)).toMatch(named);
    expect(await refusal(endpoint, { HTTPS_PROXY: (await startProxy()).host })).toMatch(named);
  });

  test('https:// for a server that speaks plain HTTP is named', async () => {
    const { url } = await serving();
    expect(await refusal(url.replace('http:', 'https:'))).toMatch(/not TLS.*http:\/\//);
  });

  test('a proxy that is wrongly set is named, and its password is not', async () => {
    const endpoint = (await serving()).url.replace('http:', 'https:');
    const [locked, forbidding] = [await startProxy({ login: 'ann:right' }), await startProxy({ status: 403 })];
    const closed = createServer();
    const closedHost = await listening(closed);
    closed.close();
    const notFound = Object.assign(new Error('not found'), { code: 'ENOTFOUND' });
    const lookup = vi.spyOn(dns, 'lookup').mockImplementation((...args: unknown[]) => {
      process.nextTick(args.at(-1) as () => void, notFound);
    });
    onTestFinished(() => lookup.mockRestore());
    const settings: [string, RegExp][] = [
      [locked.host, /407.*HTTPS_PROXY to http:\/\/USER:PASSWORD@/],
      [`http://ann:SECRET@${locked.host}`, /407/],
      [forbidding.host, /403, the proxy refuses.*NO_PROXY/],
      [`ann:SECRET@${closedHost}`, /connection refused at the proxy 127.0.0.1:\d+\. Check HTTPS_PROXY/],
      ['porxy.invalid', /host not found at the proxy porxy.invalid:1080/],
      [`https://${locked.host}`, /not TLS at the proxy/],
      [`htp://${locked.host}`, /HTTPS_PROXY is not a proxy's address/],
      [`http://ann:SECRET#1@${locked.host}`, /not a proxy's address.*percent-encoded/],
      [`http://ann:SECRET%@${locked.host}`, /not a proxy's address.*percent-encoded/],
    ];
    const messages = await Promise.all(settings.map(([HTTPS_PROXY]) => refusal(endpoint, { HTTPS_PROXY })));
    expect(messages).toEqual(settings.map(([, message]) => expect.stringMatching(message)));
    expect(messages.join()).not.toContain('SECRET');
  });

  test("the named settings mend them, and a trusted certificate must still be the host's own", async () => {
    const [authority, { url }] = [certificateAuthority(), await serving()];
    const proxy = await startProxy({ login: 'ann:p@ss' });
    const env = { NODE_EXTRA_CA_CERTS: authority.file, https_proxy: `ann:p%40ss@${proxy.host}`, no_proxy: '' };
    const run = async (endpoint: string) => {
      const { cwd, args } = commandFor(endpoint, { rows: 30, parallel: 2 });
      return (await runCli(args, { cwd, env })).json;
    };
    expect(await run(await authority.secure(url))).toMatchObject({ counts: { produced: 30 } });
    expect(proxy.tunnels).toHaveLength(2);
    expect((await run(await authority.secure(url, 'DNS:other.example'))).error.message).toMatch(/for another host/);
  });
});

describe('a compressed reply', () => {
  const answer = JSON.stringify({ choices: [{ message: { content: 'Packed' }, finish_reason: 'stop' }] });
  const encoded = (encoding: string, body: Buffer, status = 200) => ({
    status,
    body,
    headers: { 'content-encoding': encoding },
  });

  test.each([
    ['gzip', gzipSync(answer)],
    ['X-GZIP', gzipSync(answer)],
    ['deflate', deflateSync(answer)],
    ['br', brotliCompressSync(answer)],
    ['gzip, br', brotliCompressSync(gzipSync(answer))],
    ['identity', Buffer.from(answer)],
  ])('is read: %s', async (encoding, body) => {
    expect(await (await overHttp()).send(encoded(encoding, body))).toMatchObject({ reply: { text: 'Packed' } });
  });

  test('is judged like any other, within the limit on its size', async () => {
    const { send } = await overHttp();
    const spent = gzipSync(JSON.stringify({ error: { code: 'insufficient_quota' } }));
    expect(await send(encoded('gzip', spent, 429))).toMatchObject({ fault: { kind: 'quota' } });
    expect(await send(encoded('gzip', spent.subarray(0, 9), 429))).toMatchObject({ fault: { kind: 'throttled' } });
    expect(await send(encoded('gzip', spent.subarray(0, 9)))).toMatchObject({ fault: { kind: 'unavailable' } });
    const huge = gzipSync(Buffer.alloc(LIMITS.replyBytes + 1), { level: 1 });
    expect(await send(encoded('gzip', huge))).toMatchObject({ fault: { detail: 'a reply over 64 MiB' } });
  });
});
