import { type Handler, lambdaHandler } from '../support/handler.ts';
import { deployedService } from '../support/service.ts';

/** Runs on a schedule, and does what a lost event left undone. */
export const handler: Handler = lambdaHandler('sweep', async () => (await deployedService()).sweep());
