import { getOwn, isRow, type Value } from '#base';
import type { ColumnConfig, Config, ProcessorConfig } from '#schema';
import { compileTemplate } from '#template';
import { outputsOf } from '../outputs.ts';
import type { Plugins } from '../plugins.ts';

/** The names that a config refers to without defining them: what it expects of its seed. It never throws. */
export function referencedNames(config: Config, plugins: Plugins = {}): string[] {
  const defined = new Set(config.columns.flatMap((column) => outputsOf(column, plugins)));
  const names = [
    ...config.columns.flatMap((column) => namesInColumn(column, plugins)),
    ...config.processors.flatMap(namesInProcessor),
  ];
  return [...new Set(names)].filter((name) => !defined.has(name));
}

function namesInColumn(column: ColumnConfig, plugins: Plugins): readonly string[] {
  const names = namesInTemplates(column.skip?.when ?? null);
  switch (column.column_type) {
    case 'sampler':
      return names;
    case 'seed-dataset':
      return [column.name];
    case 'expression':
      return [...namesInTemplates(column.expr), ...names];
    case 'embedding':
      return [column.target_column, ...names];
    case 'validation':
      return [...column.target_columns, ...names];
    case 'custom': {
      const required = getOwn(plugins.columns ?? {}, column.generator_function)?.required_columns;
      return [...(Array.isArray(required) ? (required as string[]) : []), ...names];
    }
    default: {
      const prompts = [column.prompt, 'system_prompt' in column ? column.system_prompt : null];
      const media = (column.multi_modal_context ?? []).map((context) => context.column_name);
      return [...namesInTemplates(prompts), ...media, ...names];
    }
  }
}

function namesInProcessor(processor: ProcessorConfig): readonly string[] {
  if (processor.processor_type === 'schema_transform') return namesInTemplates(processor.template);
  return processor.processor_type === 'drop_columns'
    ? processor.column_names.filter((name) => !name.includes('*'))
    : [];
}

function namesInTemplates(value: Value): readonly string[] {
  if (Array.isArray(value) || isRow(value)) return Object.values(value).flatMap(namesInTemplates);
  try {
    return typeof value === 'string' ? compileTemplate(value).names : [];
  } catch {
    return []; // Compiling the config reports it, with its place.
  }
}
