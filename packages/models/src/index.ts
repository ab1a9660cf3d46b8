import type { BatchGateway } from './batch-api/contract.ts';
import type { BatchGatewayOptions } from './batch-api/gateway.ts';

export type * from './batch-api/contract.ts';
export { BatchApiError } from './batch-api/error.ts';
export { checkModels, groupByRoute, parallelLimit } from './check.ts';
export type * from './contract.ts';
export { builtInProviders, DEFAULT_MODEL_CONFIGS, DEFAULT_PROVIDERS, LOCAL_PROVIDERS } from './defaults.ts';
export { createGateway } from './gateway/gateway.ts';
export { hasBatchApi } from './hosts.ts';
export type { StreamTransport } from './http/wire.ts';
export { listedModels, loadTariff, type Tariff } from './prices.ts';
export { drawsFromTextAlone, timeoutOf } from './providers/client.ts';

/** Few jobs use a batch API, so its code is loaded only for those. */
export async function loadBatchGateway(options: BatchGatewayOptions): Promise<BatchGateway> {
  return (await import('./batch-api/gateway.ts')).createBatchGateway(options);
}
