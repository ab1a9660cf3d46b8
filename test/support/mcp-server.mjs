// A small MCP server. Run as a program it speaks stdio; `startMcpServer` offers the two HTTP transports on loopback.
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

const tool = (name) => ({
  name,
  description: `The ${name} tool.`,
  inputSchema: { type: 'object', properties: { term: { type: 'string' } } },
});

/** What `lookup` gives for the term `map`. */
const MAP = [
  { type: 'text', text: 'Here is the map.' },
  { type: 'image', mimeType: 'image/png', data: 'iVBORw0KGgo=' },
  { type: 'audio', mimeType: 'audio/wav', data: 'UklGRg==' },
];

/** Null for a message that gets no answer: a notification, or a call of the `hang` tool. */
function answer({ id, method, params }) {
  if (id === undefined || params?.name === 'hang') return null;
  const reply = (result) => ({ jsonrpc: '2.0', id, result });
  if (method === 'initialize') {
    const { protocolVersion } = params;
    return reply({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'glossary', version: '1' } });
  }
  if (method === 'tools/list') return reply({ tools: ['lookup', 'crash', 'hang'].map(tool) });
  if (method === 'tools/call' && params.name === 'lookup') {
    const { term } = params.arguments;
    if (term === 'map') return reply({ content: MAP });
    return reply({ content: [{ type: 'text', text: term ? `${term} is known` : 'give a term' }], isError: !term });
  }
  return { jsonrpc: '2.0', id, error: { code: -32603, message: `failed on ${JSON.stringify(params)}` } };
}

export const stdioProvider = {
  provider_type: 'stdio',
  command: process.execPath,
  args: [fileURLToPath(import.meta.url)],
};

/** Serves streamable HTTP at `/mcp` and SSE at `/sse`. */
export async function startMcpServer() {
  const calls = [];
  const keys = new Set();
  const streams = [];
  let dropAt = -1;
  const server = createServer((request, response) => void serve(request, response));

  async function serve(request, response) {
    keys.add(request.headers.authorization);
    if (request.url === '/sse') {
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      return response.write(`event: endpoint\ndata: /messages/${streams.push(response) - 1}\n\n`);
    }
    if (request.method !== 'POST') return response.writeHead(405).end();
    const message = await json(request);
    if (message.method === 'tools/call' && calls.push(message.params) === dropAt) return response.destroy();
    const reply = answer(message);
    if (request.url === '/mcp' && message.id !== undefined) {
      if (reply) response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(reply));
      return;
    }
    if (reply) streams[Number(request.url.split('/')[2])].write(`event: message\ndata: ${JSON.stringify(reply)}\n\n`);
    response.writeHead(202).end();
  }

  const { listenOnLoopback } = await import('./loopback.ts'); // Node can't load it when this runs as a program.
  return {
    url: `http://${await listenOnLoopback(server)}`,
    calls,
    keys,
    dropNextCall() {
      dropAt = calls.length + 1;
    },
    close: () => new Promise((resolve) => server.close(resolve).closeAllConnections()),
  };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  createInterface({ input: process.stdin }).on('line', (line) => {
    const reply = answer(JSON.parse(line));
    if (reply) process.stdout.write(`${JSON.stringify(reply)}\n`);
  });
}
