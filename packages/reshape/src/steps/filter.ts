import { namesOf, randomAt, randomKey } from '#base';
import { CellError, type ReshapeStepOf } from '#schema';
import { compileTemplate, RenderError, type Template, TemplateSyntaxError } from '#template';
import { recordOf } from './rows.ts';
import type { StepScope } from './scope.ts';
import type { RowStep } from './step.ts';

export function filter({ when }: ReshapeStepOf<'filter'>, scope: StepScope): RowStep {
  const template = compileCondition(when, scope);
  return {
    scope: 'row',
    fields: [...scope.fields],
    reads: template.readsWholeRow ? namesOf(scope.fields) : [...template.names],
    changes: [],
    column: null,
    prepare: async (key) => (entry) => {
      const { origin, row } = entry;
      const random = (): (() => number) => randomAt(randomKey(...key, recordOf(origin), ...(origin.path ?? [])), 0);
      try {
        return template.isTrue(row, { random }) ? [entry] : 'filter';
      } catch (error) {
        if (!(error instanceof RenderError)) throw error;
        throw new CellError('template_error', `the filter's "when" could not be evaluated: ${error.message}`);
      }
    },
  };
}

function compileCondition(source: string, scope: StepScope): Template {
  try {
    const template = compileTemplate(source, scope.isOpen ? {} : { columns: namesOf(scope.fields) });
    if (!/\{[{%]/.test(source)) {
      scope.problem('when', 'the condition must stand inside braces: for example {{ score >= 3 }}.');
    }
    for (const name of template.names) scope.column('when', name);
    for (const path of template.paths) checkFields(path, scope);
    return template;
  } catch (error) {
    if (!(error instanceof TemplateSyntaxError)) throw error;
    scope.problem('when', error.message);
    return compileTemplate('');
  }
}

/** A struct has no fields but its own, and the methods of a map. Text may be JSON, and so have any. */
function checkFields([column, ...keys]: readonly string[], scope: StepScope): void {
  let type = scope.fields.find(({ name }) => name === column)?.type;
  for (const [depth, key] of keys.entries()) {
    if (type?.kind !== 'struct' || ['get', 'items', 'keys', 'values'].includes(key)) return;
    type = scope.cell('when', [column, ...keys.slice(0, depth + 1)].join('.')).type;
  }
}
