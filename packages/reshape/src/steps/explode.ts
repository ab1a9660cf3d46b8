import { INT, JSON_TEXT } from '#base';
import { CellError, type ReshapeStepOf } from '#schema';
import { fanOut, without } from './rows.ts';
import type { StepScope } from './scope.ts';
import type { RowStep } from './step.ts';

export function explode({ column, as }: ReshapeStepOf<'explode'>, scope: StepScope): RowStep {
  const list = scope.cell('column', column);
  const { type } = list;
  if (type.kind !== 'list' && type.kind !== 'json') {
    scope.wrongType('column', column, type, 'list', 'An llm-structured column can make one, and chunk cuts up text.');
  }
  const index = `${as}_index`;
  const replaced = as === list.column ? [as] : [];
  const kept = scope.fields.filter(({ name }) => !replaced.includes(name));
  return {
    scope: 'row',
    fields: scope.adding(kept, [
      { name: as, type: type.kind === 'list' ? type.item : JSON_TEXT },
      { name: index, type: INT },
    ]),
    reads: [list.column],
    changes: [as, index],
    column: as,
    prepare: async () => (entry) => {
      const items = list.read(entry.row) ?? [];
      if (!Array.isArray(items)) throw new CellError('cast_error', `"${column}" does not hold a list`);
      if (items.length === 0) return 'empty';
      const shared = { ...entry, row: without(entry.row, replaced) };
      return fanOut(shared, items, 'item', (item, at) => ({ [as]: item, [index]: at }));
    },
  };
}
