import { GetAccountSettingsCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { BRISK } from './aws.ts';

/** How many functions the account may run at once in this region, besides those that are reserved. */
export async function readQuota(): Promise<number> {
  const client = new LambdaClient({ ...BRISK, maxAttempts: 2 });
  const { AccountLimit } = await client.send(new GetAccountSettingsCommand()).finally(() => client.destroy());
  return AccountLimit?.UnreservedConcurrentExecutions ?? Infinity;
}
