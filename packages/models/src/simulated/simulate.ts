import { type Random, randomAt, randomKey, stringifyJson } from '#base';
import type { ModelConfig } from '#schema';
import type { ChatRequest, Exchange, Message, ModelReplies, ModelReply, ModelRequest } from '../contract.ts';
import { estimateInputTokens, estimateTokens } from '../usage.ts';
import { codeBlock } from './code.ts';
import { makeInstance } from './instance.ts';
import { drawPng } from './png.ts';
import { Prose } from './prose.ts';

const DEFAULT_DIMENSIONS = 16;

/** A made-up answer that depends on nothing but the request and the random stream. */
export function simulate(model: ModelConfig, request: ModelRequest, random: Random): Exchange {
  const { max_tokens, dimensions, extra_body } = model.inference_parameters;
  const answer = (reply: ModelReply, output = 0): Exchange => ({
    ok: true,
    reply,
    tokens: { input: estimateInputTokens(request), output },
  });
  switch (request.kind) {
    case 'chat': {
      const reply = chat(request, max_tokens ?? Infinity, random);
      return answer(reply, Math.min(max_tokens ?? Infinity, estimateTokens(reply.text)));
    }
    case 'embedding':
      return answer({ embeddings: request.input.map((text) => embed(text, dimensions ?? DEFAULT_DIMENSIONS)) });
    case 'image': {
      const length = typeof extra_body?.n === 'number' ? Math.min(Math.max(extra_body.n, 1), 10) : 1;
      return answer({ images: Array.from({ length }, () => drawPng(random)) });
    }
  }
}

function chat({ messages, expect }: ChatRequest, maxTokens: number, random: Random): ModelReplies['chat'] {
  const prose = new Prose(promptOf(messages), random);
  const reasoning = `The request calls for a ${prose.phrase()}, so a short and direct answer will do.`;
  // Code and JSON are never cut off: a simulation is for trying a pipeline, and their real size can't be known.
  if (expect?.format === 'code') return { text: codeBlock(expect.language, prose), finish: 'stop', reasoning };
  if (expect)
    return {
      text: `\`\`\`json\n${stringifyJson(makeInstance(expect.schema, prose))}\n\`\`\``,
      finish: 'stop',
      reasoning,
    };
  return { ...within(prose.paragraph(), maxTokens), reasoning };
}

function promptOf(messages: Message[]): string {
  const parts = messages.find(({ role }) => role === 'user')?.content ?? [];
  return parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
}

/** Keeps the sentences that fit, and cuts the first one off if even that does not. */
function within(text: string, maxTokens: number): Pick<ModelReplies['chat'], 'text' | 'finish'> {
  if (estimateTokens(text) <= maxTokens) return { text, finish: 'stop' };
  const fitting = text.slice(0, maxTokens * 4);
  const end = fitting.lastIndexOf('.');
  return end > 0 ? { text: fitting.slice(0, end + 1), finish: 'stop' } : { text: fitting, finish: 'length' };
}

/** A unit vector. Equal texts get equal ones, as from a real model. */
function embed(text: string, dimensions: number): number[] {
  const random = randomAt(randomKey(text), 0);
  const vector = Array.from({ length: dimensions }, () => random() - 0.5);
  const norm = Math.sqrt(vector.reduce((sum, value) => sum + value * value, 0));
  return vector.map((value) => value / norm);
}
