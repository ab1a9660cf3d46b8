import { INT, STRING } from '#base';
import { CellError, LIMITS, type ReshapeStepOf } from '#schema';
import { type Passage, passagesOf } from '../text/passages.ts';
import { characterRuler, loadTokenRuler } from '../text/ruler.ts';
import { fanOut, without } from './rows.ts';
import type { StepScope } from './scope.ts';
import type { RowStep } from './step.ts';

export function chunk(step: ReshapeStepOf<'chunk'>, scope: StepScope): RowStep {
  const { column, as, max_chars, max_tokens, overlap } = step;
  const source = scope.cell('column', column);
  if (source.type.kind !== 'string' && source.type.kind !== 'json') {
    scope.wrongType('column', column, source.type, 'string');
  }
  const [index, start, end] = [`${as}_index`, `${as}_start`, `${as}_end`];
  const kept = scope.fields.filter(({ name }) => name !== source.column);
  return {
    scope: 'row',
    fields: scope.adding(kept, [
      { name: as, type: STRING },
      ...[index, start, end].map((name) => ({ name, type: INT })),
    ]),
    reads: [source.column],
    changes: [source.column, as, index, start, end],
    column: as,
    async prepare() {
      const rulerOf = max_tokens === null ? characterRuler : await loadTokenRuler();
      return (entry) => {
        const text = source.read(entry.row) ?? '';
        if (typeof text !== 'string') throw new CellError('cast_error', `"${column}" does not hold text`);
        const passages: Passage[] = [];
        for (const passage of passagesOf(text, rulerOf(text), max_tokens ?? (max_chars as number), overlap)) {
          if (passages.push(passage) > LIMITS.fanOutRows) break;
        }
        if (passages.length === 0) return 'empty';
        return fanOut({ ...entry, row: without(entry.row, [source.column]) }, passages, 'passage', (passage, at) => ({
          [as]: passage.text,
          [index]: at,
          [start]: passage.start,
          [end]: passage.end,
        }));
      };
    },
  };
}
