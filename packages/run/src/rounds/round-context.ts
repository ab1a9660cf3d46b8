import { once } from '#base';
import type { RunContext } from '../context/context.ts';
import { equip } from '../execute/equipment.ts';
import { sequenceOf } from '../job/target.ts';
import { openedRound, type OpenRound, type State } from '../records/state.ts';
import { WorkList } from '../records/work-list.ts';
import type { RoundContext } from './kind.ts';
import { kindOf, viewStage } from './stage-view.ts';

export function createRoundContext(context: RunContext, state: State, open: OpenRound): RoundContext {
  const { store, job, compiler } = context;
  const round = openedRound(state, open);
  const view = viewStage(job, state, open.stage);
  const kind = kindOf(view, round);
  return {
    context,
    state,
    open,
    round,
    kind,
    view,
    work: new WorkList(store, open),
    sequence: sequenceOf(store, view),
    compiled: () => compiler.stage(state, open.stage),
    equipment: once(() => equip(context, state, open, (column) => kind.filling?.draw(column, round) ?? 0)),
  };
}
