import { Ajv2020, type ErrorObject, type ValidateFunction } from 'ajv/dist/2020.js';
import { type FieldType, messageOf, type PlainRow, type PlainValue, setOwn, type Value, withPlainNumbers } from '#base';
import { asObject, discriminatorOf, mapSubschemas } from './document.ts';
import { describeFaults, type Faults, nullAt, propertyNames } from './faults.ts';
import { fieldTypeOf } from './field-type.ts';
import { inCurrentDraft } from './older-drafts.ts';
import { Shape } from './shape.ts';
import { PatternTooSlow, timedPattern } from './timed-pattern.ts';

export interface CompiledSchema {
  /** The schema, in the words of 2020-12. */
  document: PlainRow;
  type: FieldType;
  shape: Shape;
  /** What is wrong with a value, or null. It may quote the value's keys, so it is for the model and not for a reason. */
  faultsOf: (value: Value) => string | null;
  /** Checks a model's value, which may say null for an optional field that can't be null. Such keys are deleted. */
  checkReply: (value: Value) => Faults | null;
}

/** Compiles a JSON Schema document. Null, after `refuse`, if it is not one. */
export function compileSchema(given: PlainRow, refuse: (message: string) => void): CompiledSchema | null {
  try {
    const document = inCurrentDraft(given);
    const validate = validatorOf(document);
    const names = propertyNames(document);
    const faultsIn = (value: Value, errors: ErrorObject[]): Faults | null =>
      errors.length > 0 ? describeFaults(errors, value, names) : null;
    return {
      document,
      type: fieldTypeOf(document),
      shape: new Shape(document, [document]),
      faultsOf: (value) => faultsIn(value, errorsOf(validate, value))?.details ?? null,
      checkReply: (value) => faultsIn(value, errorsWithoutNulls(validate, value, names)),
    };
  } catch (error) {
    refuse(`this is not a valid JSON Schema: ${messageOf(error)}`);
    return null;
  }
}

function validatorOf(schema: PlainRow): ValidateFunction {
  // An instance for each schema, so that two may share an `$id`. Compiling checks each keyword's own value, which
  // spares every start the much larger meta-schema.
  const ajv = new Ajv2020({
    meta: false,
    validateSchema: false,
    validateFormats: false,
    strict: false,
    strictNumbers: true,
    ownProperties: true,
    allErrors: true,
    multipleOfPrecision: 9,
    logger: false,
    code: { regExp: Object.assign((pattern: string) => timedPattern(pattern), { code: 'timedPattern' }) },
  });
  return ajv.removeKeyword('id').compile(withPlainNumbers(adapt(schema)) as PlainRow);
}

/** Rewrites the few keywords that Ajv reads differently from Python's `jsonschema`. */
function adapt(schema: PlainRow): PlainRow {
  const { $async: _, ...adapted } = mapSubschemas(schema, adaptSubschema);
  if (adapted.type === undefined || adapted.nullable !== true) delete adapted.nullable;
  const discriminator = discriminatorOf(schema);
  if (!discriminator) return adapted;
  const { property, mapping } = discriminator;
  const oneOf = Object.entries(mapping).map(
    ([tag, $ref]): PlainRow => ({
      allOf: [{ type: 'object', required: [property], properties: { [property]: { const: tag } } }, { $ref }],
    }),
  );
  return { ...adapted, oneOf };
}

function adaptSubschema(subschema: PlainValue, keyword: string): PlainValue {
  if (typeof subschema === 'boolean') return subschema;
  const object = asObject(subschema);
  if (!object) throw new Error(`"${keyword}" must hold schemas, such as {"type": "string"}`);
  return adapt(object);
}

function errorsOf(validate: ValidateFunction, value: Value): ErrorObject[] {
  try {
    return validate(withPlainNumbers(value)) ? [] : (validate.errors ?? []);
  } catch (error) {
    if (!(error instanceof PatternTooSlow)) throw error;
    return [{ instancePath: '', schemaPath: '', keyword: 'pattern', params: {}, message: error.message }];
  }
}

/** Deletes each named field whose null is at fault. If that is not enough, the other faults are the ones to tell. */
function errorsWithoutNulls(validate: ValidateFunction, value: Value, names: ReadonlySet<string>): ErrorObject[] {
  const errors = errorsOf(validate, value);
  const nulls = errors.map(({ instancePath }) => nullAt(instancePath, value, names));
  if (!nulls.some(Boolean)) return errors;
  for (const place of nulls) if (place) delete place.object[place.key];
  const left = errorsOf(validate, value);
  if (left.length === 0) return [];
  // In a union, a null that one branch faults may be one that the right branch requires.
  const missing = new Set(left.map(({ instancePath, params }) => `${instancePath}/${params.missingProperty}`));
  for (const [index, { instancePath }] of errors.entries()) {
    const place = nulls[index];
    if (place && missing.has(instancePath)) setOwn(place.object, place.key, null);
  }
  if (errorsOf(validate, value).length === 0) return [];
  const others = errors.filter((_, index) => !nulls[index]);
  return others.length > 0 ? others : errors;
}
