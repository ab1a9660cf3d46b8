import { type Clock, isRow, type PlainRow, suggest } from '#base';
import type { ToolCall, ToolDefinition } from '#models';
import { CellError, Halt, Interrupted, type StopCode, type ToolConfig } from '#schema';
import type { Cell } from '../column.ts';
import { TimedOut, withDeadline } from '../deadline.ts';
import type { ToolResult } from './tool-result.ts';
import { ConnectionLost, type ToolServer } from './tool-server.ts';

/** Without `timeout_sec`, a silent server still can't hold a row for ever. */
const DEFAULT_TIMEOUT_SECONDS = 300;

type Catalogue = Map<string, { definition: ToolDefinition; server: ToolServer }>;

/** The tools of one tool config, as a conversation sees them. */
export class Tools {
  readonly maxTurns: number;
  readonly #config: ToolConfig;
  readonly #servers: readonly ToolServer[];
  readonly #timing: { clock: Clock; seconds: number };
  #catalogue: Promise<Catalogue> | undefined;

  constructor(config: ToolConfig, servers: readonly ToolServer[], clock: Clock) {
    this.maxTurns = config.max_tool_call_turns;
    this.#config = config;
    this.#servers = servers;
    this.#timing = { clock, seconds: config.timeout_sec ?? DEFAULT_TIMEOUT_SECONDS };
  }

  async check(signal: AbortSignal): Promise<void> {
    await this.#list('health_check_failed', signal);
  }

  /** A server that can't list its tools would fail every row, so it stops the run. */
  async definitions(signal: AbortSignal): Promise<ToolDefinition[]> {
    return Array.from((await this.#listed(signal)).values(), ({ definition }) => definition);
  }

  /** Runs one turn's calls side by side. Their results are journalled, so a resume sends the model the same ones. */
  async run(calls: readonly ToolCall[], turn: number, cell: Cell): Promise<ToolResult[]> {
    const catalogue = await this.#listed(cell.signal);
    const planned = calls.map(({ function: { name, arguments: text } }) => {
      const server = catalogue.get(name)?.server;
      if (!server)
        throw new CellError('tool_error', `the model called a tool that "${this.#config.tool_alias}" does not offer`);
      return { server, name, input: inputOf(text, name) };
    });
    const results = await Promise.allSettled(
      planned.map(({ server, name, input }, index) =>
        cell.remember(JSON.stringify(['tool', turn, index, server.name, name, input]), () =>
          this.#call(server, name, input, cell.signal),
        ),
      ),
    );
    return results.map((result) => {
      if (result.status === 'rejected') throw result.reason;
      return result.value;
    });
  }

  async #call(server: ToolServer, name: string, input: PlainRow, signal: AbortSignal): Promise<ToolResult> {
    try {
      return await withDeadline({ ...this.#timing, signal }, (abort) => server.call(name, input, abort));
    } catch (error) {
      if (error instanceof Interrupted) throw error;
      const transient = error instanceof ConnectionLost;
      const failed = transient ? 'could not be reached' : 'failed';
      const fault = error instanceof TimedOut ? `gave no answer within ${this.#timing.seconds} s` : failed;
      throw new CellError('tool_error', `the tool "${name}" of "${server.name}" ${fault}`, { cause: error, transient });
    }
  }

  #listed(signal: AbortSignal): Promise<Catalogue> {
    this.#catalogue ??= this.#list('provider_outage', signal).catch((error: unknown) => {
      this.#catalogue = undefined;
      throw error;
    });
    return this.#catalogue;
  }

  async #list(code: StopCode, signal: AbortSignal): Promise<Catalogue> {
    const { tool_alias, allow_tools } = this.#config;
    const halt = (fault: string, cause?: unknown): Halt =>
      new Halt(code, `The tools "${tool_alias}" can't be used: ${fault}`, { cause });
    const catalogue: Catalogue = new Map();
    const offered: string[] = [];
    for (const server of this.#servers) {
      const definitions = await withDeadline({ ...this.#timing, signal }, (abort) => server.list(abort)).catch(
        (error: unknown) => {
          if (error instanceof Interrupted) throw error;
          throw halt(
            `the MCP provider "${server.name}" did not list its tools. Check its address or command, and its key.`,
            error,
          );
        },
      );
      for (const definition of definitions) {
        offered.push(definition.name);
        if (allow_tools?.length && !allow_tools.includes(definition.name)) continue;
        const rival = catalogue.get(definition.name)?.server;
        if (rival) throw halt(`both "${rival.name}" and "${server.name}" offer "${definition.name}".`);
        catalogue.set(definition.name, { definition, server });
      }
    }
    const absent = allow_tools?.find((name) => !catalogue.has(name));
    if (absent !== undefined) throw halt(`no provider offers "${absent}".${suggest(absent, offered)}`);
    return catalogue;
  }
}

function inputOf(text: string, tool: string): PlainRow {
  try {
    const input: unknown = JSON.parse(text.trim() || '{}');
    if (isRow(input)) return input as PlainRow;
  } catch {
    // The parser's message quotes the reply.
  }
  throw new CellError('tool_error', `the model called "${tool}" with arguments that are not a JSON object`);
}
