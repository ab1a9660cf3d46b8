import { clipped, type Value } from '#base';
import type { Expectation } from '#models';

/** A schema's `enum` or `pattern` can be long, and each lost row has a reason. */
const LONGEST_RULES = 400;

/** A reply that the column can't use, though another try might do. */
export class Unusable {
  /** Ends "the reply …" in a failure's reason, so it holds nothing from the reply. */
  readonly fault: string;
  /** Tells the model what to mend. It may quote the reply. */
  readonly complaint: string;
  /** The fields and rules of the schema that it broke. They go in the reason too. */
  readonly rules: string | undefined;

  constructor(fault: string, complaint: string, rules?: string) {
    this.fault = fault;
    this.complaint = complaint;
    this.rules = rules;
  }

  /** `when` is a phrase such as "after 6 tries". */
  reason(when?: string): string {
    return (
      ['the reply', this.fault, when].filter(Boolean).join(' ') +
      (this.rules ? `: ${clipped(this.rules, LONGEST_RULES)}` : '')
    );
  }
}

/** How one column type asks for its value and reads it. */
export interface ReplyFormat {
  /** Follows the user's prompt. */
  instructions?: string;
  expect?: Expectation;
  /** The language of the code that it reads. */
  language?: string;
  /** A reply that hit the token limit is kept, with a warning. Otherwise it loses the row. */
  keepsCutOff?: boolean;
  /** Reasoning that is written into the reply's text stays there. */
  keepsThinking?: boolean;
  read(text: string): Value | Unusable | Promise<Value | Unusable>;
}
