import { getOwn, type PlainRow } from '#base';
import type { ModelConfig, Provider } from '#schema';
import type { ModelRequest } from '../contract.ts';
import { isOpenAiService } from '../hosts.ts';
import { closeSchema, type SchemaDialect } from './closed-schema.ts';
import { ANTHROPIC_DIALECT, OPENAI_DIALECT } from './dialects.ts';

export interface NativeSchema {
  schema: PlainRow;
  /** It meets the rules of OpenAI's strict mode. */
  strict: boolean;
}

/** Fields of `extra_body` with which a job or an operator sets the reply's form itself. */
const OWN_FORMATS = ['response_format', 'structured_outputs', 'guided_json', 'json_schema', 'grammar'];

/** The schema that a request carries in the API's own field. Null when the prompt alone asks for it. */
export function nativeSchemaOf(provider: Provider, model: ModelConfig, request: ModelRequest): NativeSchema | null {
  if (request.kind !== 'chat' || request.expect?.format !== 'json') return null;
  if (!(getOwn(provider.models, model.model)?.native_schema ?? provider.native_schema ?? true)) return null;
  const bodies = [model.inference_parameters.extra_body, provider.extra_body];
  if (bodies.some((body) => body && OWN_FORMATS.some((field) => field in body))) return null;
  const { schema } = request.expect;
  if (provider.provider_type !== 'openai') {
    const closed = closedOnce(schema, ANTHROPIC_DIALECT);
    return closed && { schema: closed, strict: false };
  }
  const isOpenAi = isOpenAiService(provider);
  // Other servers hold every turn to the schema, so the model could never call a tool.
  if (request.tools?.length && !isOpenAi) return null;
  const closed = closedOnce(schema, OPENAI_DIALECT);
  const sent = closed ?? schema;
  if (sent.type === 'object') return { schema: sent, strict: closed !== null };
  return isOpenAi ? null : { schema: sent, strict: false };
}

const closedForms = new WeakMap<PlainRow, Map<SchemaDialect, PlainRow | null>>();

function closedOnce(schema: PlainRow, dialect: SchemaDialect): PlainRow | null {
  let forms = closedForms.get(schema);
  if (!forms) closedForms.set(schema, (forms = new Map()));
  if (!forms.has(dialect)) forms.set(dialect, closeSchema(schema, dialect));
  return forms.get(dialect) ?? null;
}
