import type { Client, Transport } from '@modelcontextprotocol/client';
import type { PlainRow } from '#base';
import type { ToolDefinition } from '#models';
import { Interrupted, LIMITS, type McpProvider } from '#schema';
import { resultOf, sizeOf, type ToolResult } from './tool-result.ts';

/** Deadlines are kept on the engine's clock, so the client's own is put out of reach. */
const NO_TIMEOUT = 2 ** 31 - 1;

/** The server could not be reached, as against one that answered with an error. */
export class ConnectionLost extends Error {
  override readonly name = 'ConnectionLost';
}

interface Connection {
  client: Client;
  ready: Promise<void>;
}

/** One MCP server. It is connected on first use, and again after the connection is lost. */
export class ToolServer {
  readonly name: string;
  readonly #provider: McpProvider;
  readonly #key: string | null;
  #connection: Connection | null = null;
  #closed = false;

  constructor(provider: McpProvider, key: string | null) {
    this.name = provider.name;
    this.#provider = provider;
    this.#key = key;
  }

  async list(signal: AbortSignal): Promise<ToolDefinition[]> {
    const { tools } = await this.#use(signal, (client) => client.listTools(undefined, { signal, timeout: NO_TIMEOUT }));
    return tools.map(({ name, description = '', inputSchema }) => ({
      name,
      description,
      parameters: inputSchema as PlainRow,
    }));
  }

  /** A result that the tool flags as an error is a result like any other. */
  async call(name: string, input: PlainRow, signal: AbortSignal): Promise<ToolResult> {
    const result = resultOf(
      await this.#use(signal, (client) => client.callTool({ name, arguments: input }, { signal, timeout: NO_TIMEOUT })),
    );
    if (sizeOf(result) > LIMITS.replyBytes) throw new RangeError('the result is too large');
    return result;
  }

  async close(): Promise<void> {
    this.#closed = true;
    if (this.#connection) await this.#drop(this.#connection);
  }

  async #use<T>(signal: AbortSignal, work: (client: Client) => Promise<T>): Promise<T> {
    const [sdk, transport] = await Promise.all([import('@modelcontextprotocol/client'), this.#transport()]);
    if (this.#closed) throw new Interrupted();
    const connection = (this.#connection ??= this.#connect(
      new sdk.Client({ name: 'fanmill', version: '1' }),
      transport,
    ));
    let connected = false;
    try {
      await connection.ready;
      connected = true;
      return await work(connection.client);
    } catch (error) {
      if (connected && (signal.aborted || error instanceof sdk.ProtocolError)) throw error;
      await this.#drop(connection);
      throw new ConnectionLost(this.name, { cause: error });
    }
  }

  #connect(client: Client, transport: () => Transport): Connection {
    client.onclose = () => {
      if (this.#connection?.client === client) this.#connection = null;
    };
    return { client, ready: client.connect(transport()) };
  }

  async #drop(connection: Connection): Promise<void> {
    if (this.#connection === connection) this.#connection = null;
    await connection.client.close().catch(() => {});
  }

  /** Loads the code first, so that connecting has no pause in which the server could be closed. */
  async #transport(): Promise<() => Transport> {
    const provider = this.#provider;
    if (provider.provider_type === 'stdio') {
      const { StdioClientTransport } = await import('@modelcontextprotocol/client/stdio');
      return () => new StdioClientTransport({ command: provider.command, args: provider.args, env: provider.env });
    }
    const sdk = await import('@modelcontextprotocol/client');
    const Remote = provider.provider_type === 'sse' ? sdk.SSEClientTransport : sdk.StreamableHTTPClientTransport;
    const headers: Record<string, string> = this.#key ? { authorization: `Bearer ${this.#key}` } : {};
    return () => new Remote(new URL(provider.endpoint), { requestInit: { headers } });
  }
}
