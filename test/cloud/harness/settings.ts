import { defineSettings } from '../../../functions/settings.ts';
import { adder } from './plugins/adder.ts';
import multiplier from './plugins/multiplier/index.cjs';

// The test deployment. `startCloud({ env })` gives the functions these variables.
const { MODEL_URL = 'http://127.0.0.1:9/v1', SECOND_URL = MODEL_URL, MAX_RUNS = '3', MODEL_KEY = '' } = process.env;
const { BATCH_URL = MODEL_URL } = process.env;

export default defineSettings({
  operator: {
    providers: [
      { name: 'local', endpoint: MODEL_URL, api_key: 'MODEL_KEY' },
      { name: 'batched', endpoint: BATCH_URL, api_key: 'MODEL_KEY', batch_api: true },
      { name: 'openai', endpoint: MODEL_URL, api_key: 'MODEL_KEY' },
      { name: 'second', endpoint: SECOND_URL, api_key: 'MODEL_KEY' },
    ],
  },
  plugins: {
    columns: {
      adder,
      multiplier,
      /** Read as the module loaded. */
      key_length: { type: 'int', cell: () => MODEL_KEY.length },
      /** Fails for every `n` that is a multiple of 7, with a message that quotes the row. */
      picky: {
        type: 'int',
        cell(row) {
          if (Number(row.n) % 7 === 0) throw new Error(`will not have ${JSON.stringify(row)}`);
          return Number(row.n) * 2;
        },
      },
    },
  },
  seed_prefixes: ['s3://company-seeds/approved'],
  bedrock_arns: ['arn:aws:bedrock:us-east-1::foundation-model/amazon.nova-micro-v1:0'],
  ceilings: { max_rows: 100_000, max_runs: Number(MAX_RUNS), max_lanes: 2 },
  alarm_emails: ['operator@example.com'],
});
