export { checkModels, groupByRoute, parallelLimit } from './check.ts';
export type * from './contract.ts';
export { DEFAULT_MODEL_CONFIGS, DEFAULT_PROVIDERS } from './defaults.ts';
export { createGateway } from './gateway.ts';
export { drawsFromTextAlone, timeoutOf } from './providers/client.ts';
