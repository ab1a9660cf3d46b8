import { isRow, suggest } from '#base';
import { drawsFromTextAlone } from '#models';
import { type ColumnConfig, type ColumnConfigOf, mediaContextSchema, seedSourceSchema } from '#schema';
import type { ConfigScope } from '../scope/scope.ts';

const NEVER_CONVERTED = new Set(['uuid', 'person', 'person_from_faker']);
const EXTRA_KEYS =
  'additionalProperties has no effect beside properties, and other keys are removed; put them in an object of their own';

/** Data Designer accepts these, and here they do nothing. Such a config has to run, so each is named in a warning. */
export function warnOfIgnoredFields(whole: ConfigScope): void {
  const { seed_config, columns } = whole.config;
  const warn = (column: string | null, messages: Iterable<string>): void => {
    for (const message of messages) whole.warn('ignored_field', column, message);
  };
  for (const { shape } of seedSourceSchema.options) {
    if (shape.seed_type.value === seed_config?.source.seed_type)
      warn(null, unknownKeys(seed_config.source, shape, 'seed_config.source'));
  }
  for (const column of columns) {
    warn(column.name, column.column_type === 'sampler' ? inSampler(column) : inMedia(column, whole));
    if (column.column_type === 'llm-structured' && allowsExtraKeys(column.output_format))
      warn(column.name, [EXTRA_KEYS]);
  }
}

function* unknownKeys(given: object, shape: object, path: string): Iterable<string> {
  for (const key of Object.keys(given)) {
    if (!Object.hasOwn(shape, key))
      yield `${path}.${key} is not a known key, and has no effect.${suggest(key, Object.keys(shape))}`;
  }
}

function* inSampler({ sampler_type, convert_to }: ColumnConfigOf<'sampler'>): Iterable<string> {
  if (convert_to !== null && NEVER_CONVERTED.has(sampler_type))
    yield `convert_to has no effect on a ${sampler_type} sampler`;
}

/** A struct's fields are fixed before any reply is seen. */
function allowsExtraKeys(schema: unknown): boolean {
  if (Array.isArray(schema)) return schema.some(allowsExtraKeys);
  if (!isRow(schema)) return false;
  const { properties, patternProperties, additionalProperties: extras } = schema;
  const isStruct = isRow(properties) && Object.keys(properties).length > 0 && !patternProperties;
  return (isStruct && Boolean(extras)) || Object.values(schema).some(allowsExtraKeys);
}

function* inMedia(column: ColumnConfig, { modelsInUse }: ConfigScope): Iterable<string> {
  if (!('multi_modal_context' in column) || !column.multi_modal_context?.length) return;
  for (const [index, context] of column.multi_modal_context.entries())
    yield* unknownKeys(context, mediaContextSchema.shape, `multi_modal_context[${index}]`);
  const model = [...modelsInUse].find(({ alias }) => alias === column.model_alias);
  if (column.column_type === 'image' && model && drawsFromTextAlone(model))
    yield `multi_modal_context is not sent, because "${model.model}" draws from text alone`;
}
