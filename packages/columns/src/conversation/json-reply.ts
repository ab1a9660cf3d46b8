import { isDeepStrictEqual } from 'node:util';
import { type PlainRow, stringifyJson, type Value } from '#base';
import { CellError, LIMITS } from '#schema';
import { type Candidate, candidatesIn } from './json-candidates.ts';
import type { JsonFault } from './lenient-json.ts';
import { type ReplyFormat, Unusable } from './reply-format.ts';

type Accept = (value: Value) => Value | Unusable;

const ASK_AGAIN = 'Answer again, with the whole JSON value in one fenced block labelled json.';
const NOT_JSON = new Unusable('was not valid JSON', `No valid JSON could be read from that reply. ${ASK_AGAIN}`);
const SEVERAL = new Unusable('held several JSON values', `It is unclear which JSON value is the answer. ${ASK_AGAIN}`);
const UNREADABLE: Record<JsonFault, Unusable> = {
  broken: NOT_JSON,
  cut_off: NOT_JSON,
  too_deep: new Unusable('was nested too deeply', `That JSON has over ${LIMITS.nesting} levels. ${ASK_AGAIN}`),
  unclear_backslashes: new Unusable(
    'had backslashes that could be read in two ways',
    `In a JSON string, write each backslash of the text as two: "\\\\frac", "C:\\\\temp". ${ASK_AGAIN}`,
  ),
};

/** Asks for JSON that follows a schema. `accept` turns the parsed reply into the cell. */
export function jsonFormat(schema: PlainRow, accept: Accept): ReplyFormat {
  return {
    instructions: [
      '* Answer with one JSON value that follows the JSON Schema between the response_schema tags.',
      '* Put it in a fenced code block labelled json, which opens with ```json.',
      '',
      '<response_schema>',
      stringifyJson(schema),
      '</response_schema>',
    ].join('\n'),
    expect: { format: 'json', schema },
    read(text) {
      const candidates = candidatesIn(text.trim());
      const fenced = candidates.findLastIndex(({ place }) => place === 'fenced');
      return fenced < 0 ? amongProse(candidates, accept) : inFence(candidates.slice(fenced), accept);
    },
  };
}

/** `details` may quote the reply's keys. `rules` says the same in the schema's own words. */
export function schemaMismatch(details: string, rules = details): Unusable {
  const complaint = `That JSON does not follow the schema: ${details}. ${ASK_AGAIN}`;
  return new Unusable('did not match the schema', complaint, rules);
}

/** The last json fence is the answer, unless another answer is set out after it. */
function inFence([answer, ...later]: Candidate[], accept: Accept): Value | Unusable {
  const value = cellOf(answer as Candidate, accept);
  if (value instanceof Unusable) return value;
  const rivals = later.filter(({ place }) => place === 'apart').map((candidate) => cellOf(candidate, accept));
  return rivals.some((rival) => isRival(rival, value)) ? SEVERAL : value;
}

/** With no fence, one value alone may fit the schema, and no second attempt of its kind may follow it. */
function amongProse(candidates: Candidate[], accept: Accept): Value | Unusable {
  const last = candidates.at(-1);
  if (!last) return NOT_JSON;
  if (last.fault) return candidates.length === 1 ? cellOf(last, accept) : UNREADABLE[last.fault];
  const values = candidates.map((candidate) => cellOf(candidate, accept));
  const fitting = values.findLastIndex((value) => !(value instanceof Unusable));
  const kind = candidates[fitting]?.opener ?? last.opener;
  const value = values[candidates.findLastIndex(({ opener }) => opener === kind)] as Value | Unusable;
  return value instanceof Unusable || !values.some((other) => isRival(other, value)) ? value : SEVERAL;
}

function isRival(other: Value | Unusable, value: Value): boolean {
  return !(other instanceof Unusable) && !isDeepStrictEqual(other, value);
}

function cellOf(candidate: Candidate, accept: Accept): Value | Unusable {
  if (candidate.fault === 'cut_off') throw new CellError('truncated', 'the reply ended in the middle of its JSON');
  return candidate.fault ? UNREADABLE[candidate.fault] : accept(candidate.value);
}
