export { checkModels, groupByRoute, parallelLimit } from './check.ts';
export type * from './contract.ts';
export { builtInProviders, DEFAULT_MODEL_CONFIGS, DEFAULT_PROVIDERS, LOCAL_PROVIDERS } from './defaults.ts';
export { createGateway } from './gateway.ts';
export { listedModels, loadTariff, type Tariff } from './prices.ts';
export { drawsFromTextAlone, timeoutOf } from './providers/client.ts';
