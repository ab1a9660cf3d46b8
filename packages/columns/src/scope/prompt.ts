import { CellError } from '#schema';
import { type ColumnScope, type Render, renderer } from './scope.ts';

const SINGLE_BRACES = /(?<!\{)\{\s*([^\s{}%#][^{}]{0,100}?)\s*\}(?!\})/g;

interface PromptOptions {
  /** Warn if it reads no column, since every row would then ask the same. */
  shouldVary?: boolean;
  /** Media go with it, so it may be left empty, as it is for an OCR model. */
  hasMedia?: boolean;
}

/** Compiles a prompt or system prompt. Null after a syntax error. */
export function compilePrompt(
  scope: ColumnScope,
  field: string,
  source: string,
  { shouldVary = false, hasMedia = false }: PromptOptions = {},
): Render | null {
  const template = scope.template(field, source, { seedColumns: scope.context.seedFields?.map(({ name }) => name) });
  if (!template) return null;
  warnOfSingleBraces(scope, field, source);
  if (shouldVary && !hasMedia && template.names.length === 0 && !template.readsWholeRow) {
    scope.warn('prompt_without_references', `${field} reads no column, so every row sends the same text`);
  }
  const render = renderer(field, template);
  if (scope.context.runConfig.jinja_rendering_engine === 'native' || (hasMedia && source === '')) return render;
  if (source === '') scope.problem(field, 'the prompt is empty.');
  return (row, cell) => {
    const text = render(row, cell);
    if (text === '') throw new CellError('template_error', `${field} rendered as empty text`);
    return text;
  };
}

function warnOfSingleBraces(scope: ColumnScope, field: string, source: string): void {
  const braced = new Set(Array.from(source.matchAll(SINGLE_BRACES), (match) => match[1]));
  if (braced.size === 0) return;
  for (const { name } of [...(scope.context.seedFields ?? []), ...scope.parent.config.columns]) {
    if (!braced.delete(name)) continue;
    scope.warn('f_string_syntax', `${field} holds {${name}}, which is sent as it is; {{ ${name} }} inserts the column`);
  }
}
