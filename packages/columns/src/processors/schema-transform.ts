import {
  BOOL,
  conformRow,
  type Field,
  type FieldType,
  FLOAT,
  INT,
  isRow,
  JSON_TEXT,
  listOf,
  namesOf,
  pickCells,
  type Random,
  randomAt,
  randomKey,
  type Row,
  setOwn,
  STRING,
  stringifyJson,
  suggest,
  type Value,
  WholeFloat,
} from '#base';
import { Halt } from '#schema';
import { compileTemplate, RenderError, type RenderOptions, type Template, TemplateSyntaxError } from '#template';
import { commonType } from '../common-type.ts';
import type { Findings } from './findings.ts';
import type { Step } from './step.ts';

type Fill = (row: Row, options: RenderOptions) => Value;

interface Scope {
  processor: string;
  columns: string[];
  findings: Findings;
}

const HAS_JINJA = /\{[{%#]/;

/** Text is rendered to text, so the template's shape is the schema. */
function typeOf(value: Value): FieldType {
  if (Array.isArray(value)) {
    const types = value.filter((item) => item !== null).map(typeOf);
    return listOf(types.length === 0 ? STRING : types.reduce(commonType));
  }
  if (isRow(value)) return Object.keys(value).length === 0 ? JSON_TEXT : { kind: 'struct', fields: fieldsOf(value) };
  if (typeof value === 'boolean') return BOOL;
  if (typeof value === 'bigint') return value === BigInt.asIntN(64, value) ? INT : FLOAT;
  if (typeof value === 'number') return Number.isSafeInteger(value) ? INT : FLOAT;
  return value instanceof WholeFloat ? FLOAT : STRING;
}

function fieldsOf(template: Row): Field[] {
  return Object.entries(template).map(([name, value]) => ({ name, type: typeOf(value) }));
}

/** As Python's `json.dumps` writes it, so that a printed list or object can be parsed again. */
function jsonText(value: Value): string {
  if (Array.isArray(value)) return `[${value.map(jsonText).join(', ')}]`;
  if (!isRow(value)) return stringifyJson(value);
  return `{${Object.entries(value)
    .map(([key, item]) => `${JSON.stringify(key)}: ${jsonText(item)}`)
    .join(', ')}}`;
}

function printed(value: Value): string {
  return typeof value === 'string' ? value : jsonText(value);
}

/** A fault here fails the whole run, so a null record prints as it does in Data Designer. */
const LEAF_OPTIONS = { finalize: printed, keysFirst: true, blankBelowNull: true };

function parseLeaf(source: string, path: string, { columns, findings }: Scope): Template | null {
  try {
    // A template loses one final newline, and a leaf is to keep its own.
    const template = compileTemplate(`${source}\n`, { ...LEAF_OPTIONS, columns });
    for (const name of template.names.filter((named) => !columns.includes(named))) {
      findings.lackingColumn(path, `"${name}" is not a column that this processor sees.${suggest(name, columns)}`);
    }
    return template;
  } catch (error) {
    if (!(error instanceof TemplateSyntaxError)) throw error;
    findings.problem(path, error.message);
    return null;
  }
}

function compileLeaf(source: string, path: string, scope: Scope): Fill {
  const template = parseLeaf(source, path, scope);
  return (row, options) => {
    try {
      return template?.render(row, options) ?? null;
    } catch (error) {
      if (!(error instanceof RenderError)) throw error;
      throw new Halt(
        'processor_failed',
        `The processor "${scope.processor}" could not render ${path}: ${error.message}`,
      );
    }
  };
}

function compileObject(template: Row, path: string, scope: Scope): (row: Row, options: RenderOptions) => Row {
  const fills = Object.entries(template).map(([key, value]) => {
    if (HAS_JINJA.test(key)) {
      scope.findings.problem(
        path,
        `The key "${key}" is a template, but keys fix the schema. Use a list of {name, value} objects.`,
      );
    }
    return { key, fill: compileValue(value, `${path}.${key}`, scope) };
  });
  return (row, options) => {
    const filled: Row = {};
    for (const { key, fill } of fills) setOwn(filled, key, fill(row, options));
    return filled;
  };
}

function compileValue(template: Value, path: string, scope: Scope): Fill {
  if (isRow(template)) return compileObject(template, path, scope);
  if (Array.isArray(template)) {
    const fills = template.map((item, index) => compileValue(item, `${path}[${index}]`, scope));
    return (row, options) => fills.map((fill) => fill(row, options));
  }
  return typeof template === 'string' && HAS_JINJA.test(template) ? compileLeaf(template, path, scope) : () => template;
}

export function schemaTransform(
  { name, template }: { name: string; template: Row },
  input: Field[],
  path: string,
  findings: Findings,
): Step {
  const fields = fieldsOf(template);
  if (fields.length === 0)
    findings.problem(`${path}.template`, 'Give the template at least one key: each becomes a column.');
  const columns = namesOf(input);
  const fill = compileObject(template, `${path}.template`, { processor: name, columns, findings });
  const rowFrom = (row: Row): Row => {
    const visible = pickCells(row, columns);
    // The `random` filter follows from the row's content, so a repeated batch writes the same table.
    let stream: Random | undefined;
    const random = (): Random => (stream ??= randomAt(randomKey(name, stringifyJson(visible)), 0));
    return conformRow(fill(visible, { random }), fields);
  };
  return { fields: input, side: { name, fields, rowFrom } };
}
