import { getOwn, INT, isRow, type PlainRow, type Row, STRING, setOwn, structOf, type Value } from '#base';
import type { ColumnConfigOf } from '#schema';
import { pythonText } from '#template';
import { jsonFormat, schemaMismatch } from '../conversation/json-reply.ts';
import { draftLlm } from '../conversation/llm-column.ts';
import type { Unusable } from '../conversation/reply-format.ts';
import type { ColumnScope, Draft } from '../scope/scope.ts';

type Score = ColumnConfigOf<'llm-judge'>['scores'][number];

const WHOLE_NUMBER = /^(?:0|-?[1-9]\d{0,14})$/;

export function draftJudge(config: ColumnConfigOf<'llm-judge'>, scope: ColumnScope): Promise<Draft | null> {
  const { scores } = config;
  scores.forEach(({ name, options, dtype }, index) => {
    if (scores.findIndex((score) => score.name === name) < index) {
      scope.problem(`scores[${index}].name`, `there are two scores named "${name}". Rename one of them.`);
    }
    if (Object.keys(options).length === 0) scope.problem(`scores[${index}].options`, 'give at least one option.');
    if (dtype === 'int' && !Object.keys(options).every((key) => WHOLE_NUMBER.test(key))) {
      scope.problem(`scores[${index}].dtype`, 'is int, so every option must be a whole number.');
    }
  });
  const fields = scores.map(({ name, dtype }) => ({
    name,
    type: structOf({ reasoning: STRING, score: dtype === 'int' ? INT : STRING }),
  }));
  const format = jsonFormat(schemaOf(scores), (reply) => readVerdicts(reply, scores));
  return draftLlm(config, scope, { kind: 'struct', fields }, format);
}

function schemaOf(scores: Score[]): PlainRow {
  return {
    type: 'object',
    properties: Object.fromEntries(scores.map((score) => [score.name, verdictSchema(score)])),
    required: scores.map(({ name }) => name),
  };
}

/** The reasoning comes first, so that the model has thought before it scores. */
function verdictSchema({ description, options }: Score): PlainRow {
  const meanings = Object.entries(options).map(([key, meaning]) => `* ${key}: ${meaning}`);
  return {
    type: 'object',
    description,
    properties: {
      reasoning: { type: 'string', description: 'Why this score fits.' },
      score: { type: 'string', enum: Object.keys(options), description: ['One of:', ...meanings].join('\n') },
    },
    required: ['reasoning', 'score'],
  };
}

function readVerdicts(reply: Value, scores: Score[]): Row | Unusable {
  const verdicts: Row = {};
  for (const { name, options, dtype } of scores) {
    const given = isRow(reply) ? getOwn(reply, name) : undefined;
    if (!isRow(given) || typeof given.reasoning !== 'string') {
      return schemaMismatch(`"${name}" must be an object with "reasoning" as text and a "score"`);
    }
    const score = matchOption(given.score ?? null, options);
    if (score === undefined) {
      return schemaMismatch(`the score of "${name}" must be one of ${JSON.stringify(Object.keys(options))}`);
    }
    setOwn<Value>(verdicts, name, { reasoning: given.reasoning, score: dtype === 'int' ? Number(score) : score });
  }
  return verdicts;
}

/** The option's own key: matched exactly, or else loosely if only one fits. */
function matchOption(given: Value, options: Score['options']): string | undefined {
  if (given === null) return undefined;
  const text = pythonText(given);
  if (Object.hasOwn(options, text)) return text;
  const matches = Object.keys(options).filter((key) => loosely(key) === loosely(text));
  return matches.length === 1 ? matches[0] : undefined;
}

function loosely(text: string): string {
  return text
    .trim()
    .toLowerCase()
    .replace(/^(-?\d+)\.0+$/, '$1');
}
