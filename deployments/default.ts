import { defineSettings } from '../functions/settings.ts';

// Used by every deployment that has no `deployments/<name>.ts` of its own. docs/aws.md lists the settings.
export default defineSettings({
  operator: {
    providers: [{ name: 'openai', endpoint: 'https://api.openai.com/v1', api_key: 'OPENAI_API_KEY' }],
  },
  ceilings: { max_rows: 1_000_000, max_runs: 5, max_lanes: 20 },
});
