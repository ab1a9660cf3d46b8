import { createHash } from 'node:crypto';
import { createServer, type IncomingMessage } from 'node:http';
import { listening } from './network.ts';

export const HUB_TOKEN = 'hf_forTheLoopbackHub';
const TREE_PAGE = 3;

interface Repo {
  private: boolean;
  files: Map<string, Buffer>;
  /** The paths that each commit wrote or deleted. */
  commits: string[][];
}

type Reply = [status: number, body: unknown, headers?: Record<string, string>];

/** The routes of the Hugging Face Hub that an upload uses, on loopback, until the test ends. Binary files go by LFS. */
export async function startHub() {
  const blobs = new Map<string, Buffer>();
  const hub = {
    url: '',
    repos: new Map<string, Repo>(),
    requests: [] as string[],
    /** Requests that match are answered with HTTP 503. */
    failing: null as RegExp | null,
  };

  function commit(repo: Repo, body: Buffer): Reply {
    const files = new Map(repo.files);
    const [, ...operations] = String(body)
      .split('\n')
      .map((line) => JSON.parse(line));
    for (const { key, value } of operations) {
      const content = key === 'file' ? Buffer.from(value.content, 'base64') : blobs.get(value.oid);
      if (content) files.set(value.path, content);
      else if (key !== 'deletedFile' || !files.delete(value.path)) return [422, { error: `No ${value.path}` }];
    }
    repo.files = files;
    repo.commits.push(operations.map(({ value }) => value.path));
    return [200, { commitOid: String(repo.commits.length), commitUrl: hub.url }];
  }

  function tree(repo: Repo, url: URL): Reply {
    const start = Number(url.searchParams.get('cursor'));
    const entries = [...repo.files].map(([path, { length }]) => ({ type: 'file', path, size: length }));
    url.searchParams.set('cursor', String(start + TREE_PAGE));
    const more = start + TREE_PAGE < entries.length ? { link: `<${url.href}>; rel="next"` } : undefined;
    return [200, entries.slice(start, start + TREE_PAGE), more];
  }

  function answer({ method, url: path = '', headers }: IncomingMessage, body: Buffer): Reply {
    const url = new URL(path, hub.url);
    const route = `${method} ${url.pathname}`;
    const json = () => JSON.parse(String(body));
    hub.requests.push(route);
    if (hub.failing?.test(route)) return [503, 'Unavailable'];
    if (route.startsWith('PUT /storage/')) {
      if (headers.authorization) return [400, { error: 'A signed link takes no token' }];
      blobs.set(createHash('sha256').update(body).digest('hex'), body);
      return [200, {}];
    }
    if (headers.authorization !== `Bearer ${HUB_TOKEN}`) return [401, { error: 'Invalid credentials' }];
    if (route === 'POST /api/repos/create') {
      const { organization, name, visibility, type } = json();
      if (type !== 'dataset' || hub.repos.has(`${organization}/${name}`)) return [409, { error: 'Conflict' }];
      hub.repos.set(`${organization}/${name}`, { private: visibility === 'private', files: new Map(), commits: [] });
      return [200, { url: `${hub.url}/datasets/${organization}/${name}` }];
    }
    const [, name = '', action] = /datasets\/([^/]+\/[^/]+?)(?:\.git)?\/(\w+)/.exec(route) ?? [];
    const repo = hub.repos.get(name);
    if (!repo) return [404, { error: 'Repository not found' }];
    switch (action) {
      case 'revision':
        return [200, { id: name, private: repo.private }];
      case 'tree':
        return tree(repo, url);
      case 'preupload': {
        const mode = ({ path }) => ({ path, uploadMode: /\.(parquet|png)$/.test(path) ? 'lfs' : 'regular' });
        return [200, { files: json().files.map(mode) }];
      }
      case 'info': {
        const upload = (oid) => ({ upload: { href: `${hub.url}/storage/${oid}?signature=secret` } });
        const objects = json().objects.map(({ oid }) => ({ oid, actions: blobs.has(oid) ? undefined : upload(oid) }));
        return [200, { transfer: 'basic', objects }];
      }
      default:
        return action === 'commit' ? commit(repo, body) : [404, { error: 'No such route' }];
    }
  }

  const server = createServer((request, response) => {
    void request.toArray().then((chunks) => {
      const [status, body, headers] = answer(request, Buffer.concat(chunks));
      const type = typeof body === 'string' ? 'text/plain' : 'application/json';
      response.writeHead(status, { 'content-type': type, ...headers }).end(JSON.stringify(body));
    });
  });
  hub.url = `http://${await listening(server)}`;
  return hub;
}
