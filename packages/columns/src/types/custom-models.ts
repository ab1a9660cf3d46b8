import type { ModelConfig, RunConfig } from '#schema';
import type { Cell } from '../column.ts';
import { converse, textMessage } from '../conversation/conversation.ts';
import { toolsFor } from '../conversation/llm-column.ts';
import { type ReplyFormat, Unusable } from '../conversation/reply-format.ts';
import type { ColumnPlugin, ConverseOptions, PluginModel } from '../plugins.ts';
import type { ColumnScope } from '../scope/scope.ts';
import type { Tools } from '../tools/tools.ts';
import { PLAIN_TEXT } from './llm-text.ts';

interface Setting {
  runConfig: RunConfig;
  /** By alias. Null under `simulate`. */
  tools: ReadonlyMap<string, Tools | null>;
}

/** Checks the models and tools that a plugin declares. The result gives the models as one cell calls them. */
export async function compilePluginModels(
  { model_aliases = [], tool_aliases = [] }: ColumnPlugin,
  field: string,
  scope: ColumnScope,
): Promise<(cell: Cell) => Record<string, PluginModel>> {
  for (const alias of model_aliases) scope.useModel(field, alias, null);
  const configs = model_aliases.flatMap((alias) => scope.parent.modelOf(alias) ?? []);
  const tools = new Map<string, Tools | null>();
  for (const alias of tool_aliases) tools.set(alias, await toolsFor(alias, scope));
  const setting = { runConfig: scope.context.runConfig, tools };
  return (cell) => Object.fromEntries(configs.map((config) => [config.alias, modelOf(config, setting, cell)]));
}

function modelOf(config: ModelConfig, setting: Setting, cell: Cell): PluginModel {
  const { alias } = config;
  const expectType = (needed: ModelConfig['inference_parameters']['generation_type']): void => {
    const offered = config.inference_parameters.generation_type;
    if (offered === needed) return;
    throw new TypeError(`the model "${alias}" has the generation_type ${offered}, and ${needed} is needed`);
  };
  const talk: PluginModel['converse'] = async (prompt, options = {}) => {
    expectType('chat-completion');
    if (typeof prompt !== 'string') throw new TypeError('generate takes its prompt as a string');
    const user = textMessage('user', prompt);
    user.content.unshift(...(options.media ?? []));
    const opening = options.system_prompt ? [textMessage('system', options.system_prompt), user] : [user];
    const rules = {
      alias,
      format: formatOf(options),
      tools: toolsOf(options, setting),
      runConfig: withTries(setting.runConfig, options),
    };
    const { value, trace } = await converse(opening, rules, cell);
    return { text: value as string, messages: trace() };
  };
  return {
    config,
    converse: talk,
    generate: async (prompt, options) => (await talk(prompt, options)).text,
    async embed(input) {
      expectType('embedding');
      return (await cell.callModel(alias, { kind: 'embedding', input })).embeddings;
    },
    async generateImages(prompt, context = []) {
      expectType('image');
      return (await cell.callModel(alias, { kind: 'image', prompt, context })).images;
    },
  };
}

function formatOf(options: ConverseOptions): ReplyFormat {
  if (!options.check) return PLAIN_TEXT;
  return {
    async read(reply) {
      const text = reply.trim();
      const complaint = await options.check?.(text);
      return complaint == null ? text : new Unusable("did not pass the plugin's check", complaint);
    },
  };
}

function toolsOf({ tool_alias }: ConverseOptions, { tools }: Setting): Tools | null {
  if (tool_alias === undefined) return null;
  const found = tools.get(tool_alias);
  if (found === undefined) throw new TypeError(`"${tool_alias}" is not among the plugin's tool_aliases`);
  return found;
}

function withTries(runConfig: RunConfig, options: ConverseOptions): RunConfig {
  const {
    max_correction_steps = runConfig.max_conversation_correction_steps,
    max_conversation_restarts = runConfig.max_conversation_restarts,
  } = options;
  if (![max_correction_steps, max_conversation_restarts].every((count) => Number.isInteger(count) && count >= 0)) {
    throw new TypeError('max_correction_steps and max_conversation_restarts are whole numbers, at least 0');
  }
  return { ...runConfig, max_conversation_correction_steps: max_correction_steps, max_conversation_restarts };
}
