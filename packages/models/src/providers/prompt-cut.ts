/** Ollama cuts a prompt down to its context window and says nothing. Only the count of tokens gives it away. */
import type { Provider } from '#schema';
import type { ChatRequest, Exchange } from '../contract.ts';

/** Tokenizers split text at least this finely before they look anything up. */
const PIECE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]{1,3}|[\p{L}\p{M}]{1,16}|\p{N}{1,3}|[^\s\p{L}\p{N}]{3,16}/gu;
const SMALLEST_WINDOW = 256;
const SMALLEST_USUAL_WINDOW = 2_048;
/** Text of more bytes than this for each token counted may have been cut. Whole prose has about four. */
const BYTES_PER_TOKEN = { dense: 2, sparse: 4.5 };

export function isOllama({ name }: Provider, json: unknown): boolean {
  return name === 'ollama' || (json as { system_fingerprint?: unknown } | null)?.system_fingerprint === 'fp_ollama';
}

export function markPromptCut(exchange: Exchange, { messages }: ChatRequest): Exchange {
  if (!exchange.ok || !exchange.tokens || exchange.tokens.input < SMALLEST_WINDOW / 2) return exchange;
  const read = exchange.tokens.input;
  const sent = messages.flatMap(({ content }) => content.map((part) => ('text' in part ? part.text : ''))).join('\n');
  const isTooFew = read < (sent.match(PIECE)?.length ?? 0);
  const window = windowFilledBy(read);
  // Many a whole prompt happens to be the size of a small window, so that takes more evidence.
  const bytesPerToken = window && BYTES_PER_TOKEN[window < SMALLEST_USUAL_WINDOW ? 'sparse' : 'dense'];
  const isFull = bytesPerToken !== undefined && Buffer.byteLength(sent) > read * bytesPerToken;
  return isTooFew || isFull ? { ...exchange, reply: { ...exchange.reply, prompt_cut: true } } : exchange;
}

/** Windows are powers of two unless set otherwise. Ollama fills one exactly, or in later versions half of it and two. */
function windowFilledBy(tokens: number): number | undefined {
  return [tokens, 2 * (tokens - 2)].find((size) => size >= SMALLEST_WINDOW && Number.isInteger(Math.log2(size)));
}
