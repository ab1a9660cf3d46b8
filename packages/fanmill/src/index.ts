export type { Field, FieldType, PlainRow as Row, PlainValue as Value } from '#base';
export type {
  BatchColumnPlugin,
  CallbackPlugin,
  CellColumnPlugin,
  ColumnContext,
  ColumnPlugin,
  Plugins,
  ProcessorPlugin,
  TypeSpec,
  ValidatorPlugin,
} from '#columns';
export { defineColumn } from '#columns';
export type { ProgressEvent, Validation } from '#run';
export {
  type CellDetail,
  type ColumnScore,
  type Counts,
  DamagedRunError,
  type Diff,
  EarlyShutdownError,
  type ExplainedRow,
  type ExplainTarget,
  type Explanation,
  type Estimate,
  type FailureKind,
  FanmillError,
  type FilteredRow,
  InvalidJobError,
  NoRecordsError,
  type Problem,
  type Result,
  RetryExhaustedError,
  RunError,
  RunNotFoundError,
  RunStoppedError,
  type Score,
  StoreError,
  type TerminalFailure,
  type UnresolvedSlot,
  type Usage,
} from '#schema';
export {
  column,
  type ColumnDefinition,
  type ConfigDefinition,
  defineConfig,
  defineJob,
  definePlugins,
  type JobDefinition,
} from './define.ts';
export type { Exported, ExportOptions } from './exporting/options.ts';
export { Fanmill } from './sdk/fanmill.ts';
export type { Listing } from './listing.ts';
export type { CreateOptions, DiffOptions, FanmillOptions, JobOptions, JobSource, ResumeOptions } from './options.ts';
export type { Projection } from './projection.ts';
export type { Pushed, PushOptions } from './push/options.ts';
export type { RemoteOptions } from './remote/index.ts';
export type { Preview, Profile, Run } from './sdk/run.ts';
export type { ComparedScore, Comparison, ScoreOptions } from './score/options.ts';
export type { Workflow, WorkflowStage } from './sdk/workflow.ts';
