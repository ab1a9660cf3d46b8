import * as z from 'zod';
import { type Handler, lambdaHandler } from '../support/handler.ts';
import { deployedService } from '../support/service.ts';
import { logger } from '../support/telemetry.ts';

const objectSchema = z.object({
  /** Form-encoded: a space arrives as `+`, and a plus as `%2B`. */
  key: z.string().transform((key) => decodeURIComponent(key.replaceAll('+', ' '))),
  /** Events give an ETag without the quotes that it has everywhere else. */
  eTag: z.string().transform((tag) => `"${tag.replaceAll('"', '')}"`),
  sequencer: z.string().default(''),
  versionId: z.string().nullish(),
});

const eventSchema = z.object({ Records: z.array(z.object({ s3: z.object({ object: objectSchema }) })) });

/** Starts a run for each file that is put in the inbox. */
export const handler: Handler = lambdaHandler('upload', async (event) => {
  const service = await deployedService();
  for (const { s3 } of eventSchema.parse(event).Records) {
    const { key, eTag: tag, sequencer, versionId } = s3.object;
    const run_id = await service.uploaded({ key, tag, version: `${versionId ?? ''}/${sequencer}` });
    logger.info(run_id ? 'upload received' : 'upload is no seed', { key, run_id });
  }
});
