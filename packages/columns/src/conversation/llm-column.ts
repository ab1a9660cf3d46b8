import { conform, type Field, type FieldType, listOf, type Row, STRING, structOf, type Value } from '#base';
import type { Message } from '#models';
import { CellError, type ColumnConfigOf } from '#schema';
import type { Cell } from '../column.ts';
import { compileMedia } from '../scope/media.ts';
import { reasoningName, traceName } from '../outputs.ts';
import { compilePrompt } from '../scope/prompt.ts';
import type { ColumnScope, Draft, RenderCell } from '../scope/scope.ts';
import type { Tools } from '../tools/tools.ts';
import { converse, textMessage } from './conversation.ts';
import type { ReplyFormat } from './reply-format.ts';

type LlmConfig = ColumnConfigOf<'llm-text' | 'llm-code' | 'llm-structured' | 'llm-judge'>;

interface SideEffect extends Field {
  from(messages: Message[]): Value;
}

/** Rendering a finished row again must neither draw from its stream nor count its warnings twice. */
const MEASURING: RenderCell = { random: () => () => 0, warn: () => {} };

/** What the four chat columns share: prompts, media, tools, the conversation and its side effects. */
export async function draftLlm(
  config: LlmConfig,
  scope: ColumnScope,
  type: FieldType,
  format: ReplyFormat,
): Promise<Draft | null> {
  const { partsOf, imageInputs } = compileMedia(config.multi_modal_context, scope);
  const prompt = compilePrompt(scope, 'prompt', config.prompt, { shouldVary: true, hasMedia: partsOf !== null });
  const system = config.system_prompt ? compilePrompt(scope, 'system_prompt', config.system_prompt) : null;
  scope.useModel('model_alias', config.model_alias, 'chat-completion');
  const tools = config.tool_alias === null ? null : await toolsFor(config.tool_alias, scope);
  if (!prompt) return null;

  const rules = { alias: config.model_alias, format, tools, runConfig: scope.context.runConfig };
  const suffix = format.instructions ? `\n\n${format.instructions}` : '';
  const sideEffects = sideEffectsOf(config);
  const generate = async (row: Row, cell: Cell): Promise<Row> => {
    const user = textMessage('user', prompt(row, cell) + suffix);
    const systemText = system?.(row, cell);
    if (partsOf) user.content.unshift(...(await partsOf(row, cell)));
    const { value, trace } = await converse(
      systemText ? [textMessage('system', systemText), user] : [user],
      rules,
      cell,
    );
    const made: Row = { [config.name]: value };
    const messages = sideEffects.length > 0 ? trace() : [];
    for (const effect of sideEffects) made[effect.name] = conform(effect.from(messages), effect.type);
    return made;
  };
  const fields = [{ name: config.name, type }, ...sideEffects.map(({ name, type }) => ({ name, type }))];
  const promptBytes = (row: Row): number => {
    try {
      return Buffer.byteLength((system?.(row, MEASURING) ?? '') + prompt(row, MEASURING) + suffix);
    } catch (error) {
      if (error instanceof CellError) return Number.NaN;
      throw error;
    }
  };
  return { mode: 'cell', fields, imageInputs, generate, promptBytes };
}

export async function toolsFor(alias: string, scope: ColumnScope): Promise<Tools | null> {
  const { Toolbox } = await import('../tools/toolbox.ts');
  scope.parent.toolbox ??= new Toolbox(scope.parent.config.tool_configs, scope.context, (path, message) =>
    scope.parent.problem(path, message),
  );
  return scope.parent.toolbox.use(alias, (message) => scope.problem('tool_alias', message));
}

function sideEffectsOf(config: LlmConfig): SideEffect[] {
  const effects: SideEffect[] = [];
  if (config.with_trace !== 'none') {
    const start = config.with_trace === 'last_message' ? -1 : 0;
    effects.push({
      name: traceName(config.name),
      type: traceType(config),
      from: (messages) => messages.slice(start) as unknown as Value,
    });
  }
  if (config.extract_reasoning_content) {
    effects.push({
      name: reasoningName(config.name),
      type: STRING,
      from: (messages) => messages.at(-1)?.reasoning_content?.trim() || null,
    });
  }
  return effects;
}

/** A trace has room for all that this column's messages can hold, since its type is fixed before any is seen. */
function traceType(config: LlmConfig): FieldType {
  const whole = config.with_trace === 'all_messages';
  const link = structOf({ url: STRING });
  const media = {
    image_url: link,
    audio_url: link,
    input_audio: structOf({ data: STRING, format: STRING }),
    video_url: link,
  };
  const toolCall = structOf({ id: STRING, type: STRING, function: structOf({ name: STRING, arguments: STRING }) });
  const part = structOf({ type: STRING, text: STRING, ...(whole && config.multi_modal_context?.length ? media : {}) });
  const toolFields = whole && config.tool_alias !== null && { tool_calls: listOf(toolCall), tool_call_id: STRING };
  return listOf(structOf({ role: STRING, content: listOf(part), reasoning_content: STRING, ...toolFields }));
}
