export { inputsOf, orderFillers } from './graph.ts';
export { type CellEnd, type RowEnd, runRows } from './scheduler.ts';
export type * from './filler.ts';
export { Window } from './window.ts';
