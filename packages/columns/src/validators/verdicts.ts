import {
  conform,
  counted,
  type FieldType,
  isRow,
  JSON_TEXT,
  type PlainRow,
  type Row,
  TypeMismatch,
  type Value,
} from '#base';
import { CellError, type ColumnConfigOf } from '#schema';
import type { CompiledSchema } from '../json-schema/compile-schema.ts';
import type { ColumnScope } from '../scope/scope.ts';

export type ValidatorParams<T> = Extract<ColumnConfigOf<'validation'>, { validator_type: T }>['validator_params'];

export interface Validator {
  type: FieldType;
  /** One verdict for each record of target columns. An error among them loses that row alone. */
  judge(records: Row[], signal: AbortSignal): Promise<(Value | CellError)[]>;
}

/** Reads the responses of a validator that we did not write. */
export interface VerdictReader {
  /** `json` unless `output_schema` says which fields a verdict has. */
  type: FieldType;
  read(response: Value, count: number): (Value | CellError)[];
}

const FIELD = 'validator_params.output_schema';

/** `outputSchema` describes the whole response, `{"data": [verdict, ...]}`. */
export async function verdictReader(outputSchema: PlainRow | null, scope: ColumnScope): Promise<VerdictReader> {
  const schema =
    outputSchema &&
    (await import('../json-schema/compile-schema.ts')).compileSchema(outputSchema, (message) =>
      scope.problem(FIELD, message),
    );
  const type = schema ? verdictType(schema.type, scope) : JSON_TEXT;
  return {
    type,
    read(response, count) {
      if (!isRow(response) || !Array.isArray(response.data) || response.data.length !== count) {
        throw refusal(`did not return ${counted(count, 'verdict')}, one for each record`);
      }
      const allMatch = !schema || matches(schema, response);
      return response.data.map((verdict) =>
        allMatch || matches(schema, { ...response, data: [verdict] })
          ? accept(verdict, type)
          : refusal('returned a verdict that does not match output_schema'),
      );
    },
  };
}

export function refusal(fault: string, cause?: unknown): CellError {
  return new CellError('validator_error', `the validator ${fault}`, { cause });
}

function verdictType(response: FieldType, scope: ColumnScope): FieldType {
  if (response.kind === 'json') return JSON_TEXT;
  const data = response.kind === 'struct' ? response.fields.find(({ name }) => name === 'data')?.type : undefined;
  const verdict = data?.kind === 'list' ? data.item : data;
  if (verdict?.kind === 'json') return verdict;
  if (data?.kind === 'list' && verdict?.kind === 'struct' && verdict.fields.some(({ name }) => name === 'is_valid'))
    return verdict;
  scope.problem(
    FIELD,
    'it must describe the whole response: an object whose "data" is a list of objects with "is_valid".',
  );
  return JSON_TEXT;
}

function matches(schema: CompiledSchema, response: Value): boolean {
  let hasExtras = false;
  schema.shape.tidy(response, () => {
    hasExtras = true;
  });
  return !hasExtras && schema.faultsOf(response) === null;
}

function accept(verdict: Value, type: FieldType): Value | CellError {
  if (!isRow(verdict) || (verdict.is_valid !== null && typeof verdict.is_valid !== 'boolean')) {
    return refusal('returned a verdict without is_valid as true, false or null');
  }
  try {
    return conform(verdict, type);
  } catch (error) {
    if (!(error instanceof TypeMismatch)) throw error;
    return refusal(`returned a verdict in which ${error.message}`);
  }
}
