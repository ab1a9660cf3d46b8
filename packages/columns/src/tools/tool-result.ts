import type { CallToolResult } from '@modelcontextprotocol/client';
import { stringifyJson, sum } from '#base';
import type { ContentPart } from '#models';

type Part = Extract<ContentPart, { type: 'text' | 'image_url' }>;
type Block = CallToolResult['content'][number];

/** What the model is told of a tool call: text, or parts if there is an image among them. */
export type ToolResult = string | Part[];

/** The formats that every provider takes. */
const VIEWABLE = /^image\/(?:png|jpe?g|gif|webp)$/i;

export function resultOf({ content, structuredContent }: CallToolResult): ToolResult {
  if (content.length === 0 && structuredContent !== undefined) return stringifyJson(structuredContent);
  const parts = content.map(partOf);
  const texts = parts.flatMap((part) => (part.type === 'text' ? part.text : []));
  return texts.length === parts.length ? texts.join('\n') : parts;
}

export function sizeOf(result: ToolResult): number {
  if (typeof result === 'string') return result.length;
  return sum(result, (part) => (part.type === 'text' ? part.text : part.image_url.url).length);
}

/** Base64 means nothing to a model as text, and is billed by the token. */
function partOf(block: Block): Part {
  const bytes = bytesIn(block);
  if (!bytes) return { type: 'text', text: block.type === 'text' ? block.text : stringifyJson(block) };
  const { mimeType = 'binary', data } = bytes;
  if (!VIEWABLE.test(mimeType)) return { type: 'text', text: `(${mimeType} content, which can't be shown.)` };
  return { type: 'image_url', image_url: { url: `data:${mimeType.toLowerCase()};base64,${data}` } };
}

function bytesIn(block: Block): { mimeType?: string | undefined; data: string } | null {
  if (block.type === 'image' || block.type === 'audio') return block;
  if (block.type !== 'resource' || !('blob' in block.resource)) return null;
  return { mimeType: block.resource.mimeType, data: block.resource.blob };
}
