import type { Value } from '#base';
import type { PastAnswer } from './past-row.ts';

/** What one cell was told in an earlier run. Each answer is given once, so a question that comes again gets the next. */
export class Recollection {
  readonly #answers: PastAnswer[];
  readonly #aliases: readonly string[];

  /** `aliases` are those of the column's models now. */
  constructor(answers: PastAnswer[], aliases: readonly string[]) {
    this.#answers = answers;
    this.#aliases = aliases;
  }

  answer(key: string): { value: Value } | undefined {
    return this.#take((answer) => answer.key === key);
  }

  /** A model's reply. `keyOf` gives the request's key under the name that the alias had then. */
  reply(alias: string, keyOf: (alias: string) => string): { value: Value } | undefined {
    const nth = this.#aliases.indexOf(alias);
    return this.#take(({ key, aliases }) => key === keyOf(aliases[nth] ?? alias));
  }

  #take(fits: (answer: PastAnswer) => boolean): PastAnswer | undefined {
    const at = this.#answers.findIndex(fits);
    return at < 0 ? undefined : this.#answers.splice(at, 1)[0];
  }
}
