import { onTestFinished } from 'vitest';
import { systemClock } from '#base';
import type { Plugins } from '#columns';
import type { Runtime } from '#run';
import { type OperatorInput, operatorSchema } from '#schema';
import { serve, type ServeOptions } from '#service';
import { openStore } from '#store';
import { folderWith } from './cli.ts';
import { until } from './until.ts';

type Json = ReturnType<typeof JSON.parse>;
type Send = (
  path: string,
  init: { method: string; body?: string; headers: Record<string, string> },
) => Promise<Response>;

export function runtimeWith(operator: OperatorInput = {}, plugins: Plugins = {}): Runtime {
  return { operator: operatorSchema.parse(operator), plugins, env: {}, clock: systemClock, openStore };
}

/** A plain caller of the API, which shares no code with the SDK's. */
export function caller(send: Send) {
  const call = async (method: string, path: string, body?: unknown, headers: Record<string, string> = {}) => {
    const text = typeof body === 'string' ? body : JSON.stringify(body);
    const response = await send(path, { method, body: text, headers });
    const reply = await response.text();
    return { status: response.status, text: reply, body: JSON.parse(reply) as Json };
  };
  const get = (path: string) => call('GET', path);
  const post = (path: string, body?: unknown, headers?: Record<string, string>) => call('POST', path, body, headers);
  return {
    call,
    get,
    post,
    async start(job: unknown, query = ''): Promise<string> {
      const reply = await post(`/runs${query}`, job);
      if (reply.status !== 202) throw new Error(reply.text);
      return reply.body.run_id;
    },
    ended(id: string): Promise<Json> {
      const poll = async () => {
        const { body, status, text } = await get(`/runs/${id}`);
        if (status !== 200) throw new Error(text);
        return body.status !== 'running' && body;
      };
      return until(poll);
    },
    async pages(path: string, name: string, limit: number): Promise<Json[][]> {
      const pages: Json[][] = [];
      for (let cursor = ''; ; ) {
        const { body } = await get(`${path}?limit=${limit}${cursor}`);
        pages.push(body[name]);
        if (body.next_cursor === null) return pages;
        cursor = `&cursor=${body.next_cursor}`;
      }
    },
    async upload(filename: string, content: string): Promise<string> {
      const { url, seed_path } = (await post('/uploads', { filename })).body;
      const { status } = await fetch(url, { method: 'PUT', body: content });
      if (status !== 200) throw new Error(`The upload got a ${status}.`);
      return seed_path;
    },
  };
}

/** Serves until the test ends. */
export async function startServing(options: Partial<ServeOptions> = {}) {
  const out = options.out ?? folderWith();
  const server = await serve({ runtime: runtimeWith(), ...options, out });
  onTestFinished(() => server.close());
  const authorization = `Bearer ${server.token}`;
  const send: Send = (path, init) => fetch(server.url + path, { ...init, headers: { authorization, ...init.headers } });
  return { ...server, ...caller(send), out };
}

/** The rows `n` = 1, 2, …, with ids that look like numbers. */
export function numbered(rows: number) {
  const df = Array.from({ length: rows }, (_, index) => ({ id: `${index + 1}E0`, n: index + 1 }));
  return { source: { seed_type: 'df', df } };
}

export function pluginJob(plugin: string, rows: number, settings: object = {}) {
  const columns = [{ name: 'made', column_type: 'custom', generator_function: plugin }];
  return { config: { seed_config: numbered(rows), columns }, seed_id_column: 'id', ...settings };
}

/** Columns that a test steers: `picky` fails every seventh row until it is mended, and `held` waits for `release`. */
export function steeredPlugins() {
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  const steering = { mended: false, holding: 0, release: () => release() };
  const plugins: Plugins = {
    columns: {
      picky: {
        type: 'int',
        cell({ n }) {
          if (Number(n) % 7 === 0 && !steering.mended) throw new Error('no');
          return Number(n) * 2;
        },
      },
      held: {
        type: 'int',
        async cell({ n }, { signal }) {
          steering.holding++;
          await released;
          signal.throwIfAborted();
          return n;
        },
      },
    },
  };
  return { steering, runtime: runtimeWith({}, plugins) };
}
