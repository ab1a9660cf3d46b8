// The steps that change the number of rows. They know no run: each is a program of phases over a store.
export { compileReshape, type Reshape } from './compile.ts';
export { lostThrough } from './losses.ts';
export { type Page, readPages, readRange, rowsIn, rowsPerTask, slicesOf } from './spill/pages.ts';
export { inParallel, type Phase, type Program, replay } from './spill/phases.ts';
export { TASK_BYTES, TASK_ROWS, Workspace } from './spill/workspace.ts';
export { checkAgainst } from './steps/dedup.ts';
export type { Entry, Filtered, Lost, Merged, Origin, Source, StepRecord } from './steps/step.ts';
export { keysInUse, runIntake, type Intake, type IntakeOutcome } from './intake.ts';
