/** Ollama cuts a prompt down to its context window and says nothing. Only the count of tokens gives it away. */
import type { Provider } from '#schema';
import type { ChatRequest, Exchange } from '../contract.ts';

/** Tokenizers split text at least this finely before they look anything up. */
const PIECE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]{1,3}|[\p{L}\p{M}]{1,16}|\p{N}{1,3}|[^\s\p{L}\p{N}]{3,16}/gu;
const SMALLEST_WINDOW = 256;
const FEWEST_BYTES_PER_TOKEN = 2;

export function isOllama({ name }: Provider, json: unknown): boolean {
  return name === 'ollama' || (json as { system_fingerprint?: unknown } | null)?.system_fingerprint === 'fp_ollama';
}

export function markPromptCut(exchange: Exchange, { messages }: ChatRequest): Exchange {
  if (!exchange.ok || !exchange.tokens || exchange.tokens.input < SMALLEST_WINDOW / 2) return exchange;
  const read = exchange.tokens.input;
  const sent = messages.flatMap(({ content }) => content.map((part) => ('text' in part ? part.text : ''))).join('\n');
  const isTooFew = read < (sent.match(PIECE)?.length ?? 0);
  const isFull = fillsWindow(read) && Buffer.byteLength(sent) / FEWEST_BYTES_PER_TOKEN > read;
  return isTooFew || isFull ? { ...exchange, reply: { ...exchange.reply, prompt_cut: true } } : exchange;
}

/** Windows are powers of two unless set otherwise. Ollama fills one exactly, or in later versions half of it and two. */
function fillsWindow(tokens: number): boolean {
  return [tokens, 2 * (tokens - 2)].some((size) => size >= SMALLEST_WINDOW && Number.isInteger(Math.log2(size)));
}
