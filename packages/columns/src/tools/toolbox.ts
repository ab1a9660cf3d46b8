import { firstRepeat, messageOf, namesOf, suggest } from '#base';
import { type McpProvider, resolveKey, type ToolConfig } from '#schema';
import type { CompileContext } from '../column.ts';
import { ToolServer } from './tool-server.ts';
import { Tools } from './tools.ts';

/** The tool configs and servers that one config uses. Columns that name the same server share its connection. */
export class Toolbox {
  readonly #configs: readonly ToolConfig[];
  readonly #context: CompileContext;
  readonly #problem: (path: string, message: string) => void;
  readonly #tools = new Map<string, Tools | null>();
  readonly #servers = new Map<string, ToolServer>();

  constructor(
    configs: readonly ToolConfig[],
    context: CompileContext,
    problem: (path: string, message: string) => void,
  ) {
    this.#configs = configs;
    this.#context = context;
    this.#problem = problem;
  }

  /** Null when the alias is unknown, and under `simulate`, where no tools are offered. */
  use(alias: string, refuse: (message: string) => void): Tools | null {
    const index = this.#configs.findLastIndex(({ tool_alias }) => tool_alias === alias);
    const config = this.#configs[index];
    if (!config) {
      const aliases = this.#configs.map(({ tool_alias }) => tool_alias);
      const advice = suggest(alias, aliases) || ' Add it to tool_configs.';
      refuse(`there is no tool config with the alias "${alias}".${advice}`);
      return null;
    }
    if (!this.#tools.has(alias)) this.#tools.set(alias, this.#compile(config, `tool_configs[${index}]`));
    return this.#tools.get(alias) ?? null;
  }

  async check(signal: AbortSignal): Promise<void> {
    for (const tools of this.#tools.values()) await tools?.check(signal);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#servers.values()].map((server) => server.close()));
  }

  #compile(config: ToolConfig, path: string): Tools | null {
    const repeated = firstRepeat(config.allow_tools ?? []);
    if (repeated !== undefined) this.#problem(`${path}.allow_tools`, `"${repeated}" is listed twice. Remove one.`);
    if (this.#context.simulate) return null;
    const servers = config.providers.flatMap((name, index) => this.#server(name, `${path}.providers[${index}]`) ?? []);
    return new Tools(config, [...new Set(servers)], this.#context.clock);
  }

  #server(name: string, path: string): ToolServer | undefined {
    const providers = this.#context.operator.mcp_providers;
    const provider = providers.find((candidate) => candidate.name === name);
    if (!provider) {
      const advice = suggest(name, namesOf(providers)) || ' Add it to mcp_providers in the providers file.';
      this.#problem(path, `there is no MCP provider "${name}".${advice}`);
    } else if (!this.#servers.has(name)) {
      this.#servers.set(name, new ToolServer(provider, this.#keyOf(provider, path)));
    }
    return this.#servers.get(name);
  }

  #keyOf(provider: McpProvider, path: string): string | null {
    try {
      return provider.provider_type === 'stdio' ? null : resolveKey(provider.api_key, this.#context.env);
    } catch (error) {
      this.#problem(path, `the MCP provider "${provider.name}" has no key: ${messageOf(error)}`);
      return null;
    }
  }
}
