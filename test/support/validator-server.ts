import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { listenOnLoopback } from './loopback.ts';

type Records = Record<string, unknown>[];

/** Verdicts, or a bare response. */
type Answer = unknown[] | { status: number; headers?: Record<string, string>; body?: string };

/** A remote validator on loopback. It records each request's rows, and the most requests that were open at once. */
export async function startValidatorServer(judge: (records: Records) => Answer | Promise<Answer>) {
  const seen = { requests: [] as Records[], peak: 0 };
  let open = 0;
  const server = createServer((request, response) => void serve(request, response));

  async function serve(request: IncomingMessage, response: ServerResponse) {
    seen.peak = Math.max(seen.peak, ++open);
    const { data } = (await json(request)) as { data: Records };
    seen.requests.push(data);
    const answer = await judge(data);
    open--;
    if (Array.isArray(answer)) response.end(JSON.stringify({ data: answer }));
    else response.writeHead(answer.status, answer.headers).end(answer.body);
  }

  return Object.assign(seen, {
    url: `http://${await listenOnLoopback(server)}/validate`,
    close: () => new Promise((resolve) => server.close(resolve).closeAllConnections()),
  });
}
