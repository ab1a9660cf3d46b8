import type { ModelConfig } from '#schema';
import type { ModelRequest, Tokens } from '../contract.ts';
import { estimateInputTokens } from '../usage.ts';
import type { Estimate } from './meter.ts';

const FIRST_GUESS = 256;
/** Assumed to bound a reply that has no `max_tokens`, until a longer one is seen. */
const UNBOUNDED_OUTPUT = 1_024;
/** Dense text, such as digits or code, takes more tokens than its size suggests. */
const INPUT_MARGIN = 1.5;
/** Replies that must have been seen before their sizes are trusted. The first to come back are the shortest. */
const KNOWN_AFTER = 64;
/** Over what those replies say of the requests in flight. */
const KNOWN_MARGIN = { input: 1.1, output: 1.6 };

/** Guesses a request's tokens from its size and from the model's replies so far. */
export class TokenForecast {
  #meanOutput: number | undefined;
  #longestOutput = UNBOUNDED_OUTPUT;
  #replies = 0;
  /** Over the replies so far, of which the older count for less. */
  readonly #sums = { guessedInput: 0, input: 0, output: 0, squaredOutput: 0 };

  /** A request may wait for minutes, so it is sized once, and guessed at anew from the replies that come meanwhile. */
  estimate(model: ModelConfig, request: ModelRequest): () => Estimate {
    const input = estimateInputTokens(request);
    const bound = request.kind === 'embedding' ? 0 : model.inference_parameters.max_tokens;
    return () => this.#guess(input, bound ?? null);
  }

  #guess(input: number, bound: number | null): Estimate {
    const longest = bound ?? this.#longestOutput;
    const likely = input + Math.min(longest, this.#meanOutput ?? FIRST_GUESS);
    const most = Math.ceil(input * INPUT_MARGIN) + longest;
    if (this.#replies < KNOWN_AFTER) return { likely, most };

    const sums = this.#sums;
    const heldInput = (KNOWN_MARGIN.input * input * sums.input) / Math.max(1, sums.guessedInput);
    // Not every reply in flight will be the longest. They are longer than the mean, though, since each stays in flight
    // in proportion to its length.
    const inFlight = (KNOWN_MARGIN.output * sums.squaredOutput) / Math.max(1, sums.output);
    const held = Math.ceil(heldInput + (bound ?? Math.min(longest, inFlight)));
    return { likely, most: Math.max(most, held), held };
  }

  learn(request: ModelRequest, tokens: Tokens): void {
    if (!tokens) return;
    const { input, output } = tokens;
    this.#meanOutput = 0.9 * (this.#meanOutput ?? output) + 0.1 * output;
    this.#longestOutput = Math.max(this.#longestOutput, output);
    this.#replies++;
    const added = { guessedInput: estimateInputTokens(request), input, output, squaredOutput: output ** 2 };
    for (const name of Object.keys(added) as (keyof typeof added)[]) {
      this.#sums[name] = 0.998 * this.#sums[name] + added[name];
    }
  }
}
