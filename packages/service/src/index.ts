export { type Driver, type Execution, type ExecutionState, type Host, type Links, MOST_UPLOAD_BYTES } from './host.ts';
export * from './messages.ts';
export { executionName, executionNamed, runPrefix } from './names.ts';
export { ROSTER } from './queue.ts';
export { fitToQuota } from './quota.ts';
export { sharesOf } from './shares.ts';
export { serve, type ServeOptions } from './serve.ts';
export { Service } from './service.ts';
