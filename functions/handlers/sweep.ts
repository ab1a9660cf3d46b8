import { deployment } from '../support/deployment.ts';
import { type Handler, lambdaHandler } from '../support/handler.ts';
import { deployedService } from '../support/service.ts';

/** Holds the time of the last sweep, by which the smoke check knows that the schedule works. */
export const SWEPT = 'control/swept';

/** Runs on a schedule, and does what a lost event left undone. */
export const handler: Handler = lambdaHandler('sweep', async () => {
  await (await deployment()).store.put(SWEPT, new Date().toISOString());
  await (await deployedService()).sweep();
});
