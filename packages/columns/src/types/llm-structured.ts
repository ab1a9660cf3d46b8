import { conform, JSON_TEXT, TypeMismatch, type Value } from '#base';
import type { ColumnConfigOf } from '#schema';
import { jsonFormat, schemaMismatch } from '../conversation/json-reply.ts';
import { draftLlm } from '../conversation/llm-column.ts';
import type { Unusable } from '../conversation/reply-format.ts';
import { type CompiledSchema, compileSchema } from '../json-schema/compile-schema.ts';
import type { ColumnScope, Draft } from '../scope/scope.ts';

export function draftStructured(config: ColumnConfigOf<'llm-structured'>, scope: ColumnScope): Promise<Draft | null> {
  const schema = compileSchema(config.output_format, (message) => scope.problem('output_format', message));
  const format = jsonFormat(schema?.document ?? {}, (reply) => (schema ? accept(reply, schema) : reply));
  return draftLlm(config, scope, schema?.type ?? JSON_TEXT, format);
}

function accept(reply: Value, { shape, type, checkReply }: CompiledSchema): Value | Unusable {
  const value = shape.tidy(reply);
  const faults = checkReply(value);
  if (faults) return schemaMismatch(faults.details, faults.rules);
  // A schema that gives properties and no type lets null pass, though it never meant to.
  if (value === null && type.kind !== 'json' && !shape.namesNull) return schemaMismatch('the value must not be null');
  const stranger = shape.strangerIn(reply);
  if (stranger) {
    return schemaMismatch(`${stranger.place || 'the value'} must be an object of ${JSON.stringify(stranger.keys)}`);
  }
  try {
    return conform(value, type);
  } catch (error) {
    if (!(error instanceof TypeMismatch)) throw error;
    return schemaMismatch(`${error.message}, or is too large for it`);
  }
}
