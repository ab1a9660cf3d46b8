import * as z from 'zod';
import type { Row, Value } from '#base';
import {
  anyObject,
  anyValue,
  identifier,
  jsonObject,
  MalformedLog,
  type Message,
  message,
  objectOf,
  type RolloutFormat,
  textOf,
  textsOf,
  timeSpan,
  toolCall,
  toolResult,
  unlessEmpty,
} from './trace.ts';

const resultSchema = z.object({
  source_call_id: anyValue,
  content: anyValue,
  subagent_trajectory_ref: z
    .array(z.object({ session_id: identifier, trajectory_path: anyValue, extra: anyValue }))
    .nullish(),
});

const stepSchema = z.object({
  step_id: z.int(),
  source: z.enum(['agent', 'system', 'user']),
  message: z.custom<Value>((given) => given !== undefined),
  timestamp: anyValue,
  is_copied_context: anyValue,
  reasoning_content: anyValue,
  tool_calls: z.array(anyObject).nullish(),
  observation: z.object({ results: z.array(resultSchema) }).nullish(),
});
type Step = z.output<typeof stepSchema>;

const trajectorySchema = z.object({
  schema_version: identifier,
  session_id: identifier,
  agent: z.looseObject({ name: identifier }),
  steps: z.array(stepSchema).min(1),
});

/** The Agent Trajectory Interchange Format: one document, whose steps are numbered from 1. */
export const atif: RolloutFormat = {
  isSession: (path) => path.endsWith('.json'),

  read({ text }) {
    const document = jsonObject(text);
    const { schema_version, session_id, agent, steps } = trajectorySchema.parse(document);
    if (steps.some(({ step_id }, at) => step_id !== at + 1))
      throw new MalformedLog('its steps are not numbered in order');
    const { cwd, project_path, git_branch } = objectOf((agent as Row).extra);
    return {
      session: session_id,
      cwd: textOf(cwd),
      project_path: textOf(project_path),
      git_branch: textOf(git_branch),
      ...timeSpan(steps.map(({ timestamp }) => timestamp)),
      messages: steps.flatMap(messagesOf),
      meta: {
        schema_version,
        step_count: steps.length,
        agent_name: agent.name,
        ...textsOf(agent as Row, 'version', 'model_name'),
        copied_context_step_ids: unlessEmpty(
          steps.filter((step) => step.is_copied_context === true).map(({ step_id }) => step_id),
        ),
        subagent_trajectory_refs: unlessEmpty(steps.flatMap(subagentsOf)),
        ...textsOf(document, 'notes', 'continued_trajectory_ref'),
        final_metrics: unlessEmpty(objectOf(document.final_metrics)),
        extra: unlessEmpty(objectOf(document.extra)),
      },
    };
  },
};

function messagesOf({
  step_id,
  source,
  message: content,
  reasoning_content,
  tool_calls,
  observation,
}: Step): Message[] {
  if (source !== 'agent') {
    if ((reasoning_content ?? tool_calls ?? observation ?? null) === null) return [message(source, content)];
    throw new MalformedLog(`step ${step_id} is not the agent's, but reasons or uses tools`);
  }
  const calls = (tool_calls ?? []).map((call) => toolCall(call.tool_call_id, call.function_name, call.arguments));
  const results = (observation?.results ?? []).flatMap(({ source_call_id: id = null, content: result = null }) => {
    if (id !== null && !calls.some((call) => call.id === id))
      throw new MalformedLog(`step ${step_id} has a result of no call of its own`);
    return result === null ? [] : [toolResult(id, result)];
  });
  return [message('assistant', content, { reasoning: [reasoning_content], calls }), ...results];
}

function subagentsOf({ step_id, observation }: Step): Row[] {
  return (observation?.results ?? []).flatMap(({ subagent_trajectory_ref }) => {
    const refs = (subagent_trajectory_ref ?? []).map((ref): Row => {
      const [trajectory_path, extra] = [textOf(ref.trajectory_path), unlessEmpty(objectOf(ref.extra))];
      return { session_id: ref.session_id, ...(trajectory_path && { trajectory_path }), ...(extra && { extra }) };
    });
    return refs.length > 0 ? [{ step_id, refs }] : [];
  });
}
