import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** These point the AWS clients at servers of their own, replace a module or own a scratch folder, so each gets a fresh process. */
const ISOLATED = [
  '{functions,packages/store,packages/tables,test/cloud}/**/*.test.ts',
  '{packages,test}/**/{bedrock,stopping}.test.ts',
  // Playwright turns on Node's promise hooks for good, which would slow every later file.
  'test/report.test.ts',
];

/** Vitest takes a file's size for its length until it has timed it, and would leave some of these to the end. */
const SLOWEST = /\btest\/(simulation\/simulation|cloud\/\w+|report|python|docs|deployment|kill|http-queue)\.test\.ts$/;

class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ project, moduleId }: TestSpecification): number =>
      (project.name === 'isolated' ? 0 : 2) + (SLOWEST.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    projects: [
      // Loading the engine again for each file would take a quarter of the suite's time.
      {
        extends: true,
        test: {
          name: 'shared',
          include: ['{packages,test}/**/*.test.ts'],
          exclude: ISOLATED,
          isolate: false,
          unstubEnvs: true,
        },
      },
      { extends: true, test: { name: 'isolated', include: ISOLATED } },
    ],
    // Most files wait for a server or a child process for part of their time.
    maxWorkers: availableParallelism() + 1,
    // Bundles that the tests build run as they are.
    server: { deps: { external: [/\/\.cache\//] } },
    sequence: { sequencer: SlowestFirst },
    // These only end a hang. A tighter limit would be passed on a busy machine.
    testTimeout: 600_000,
    hookTimeout: 600_000,
    expect: { requireAssertions: true },
    // No test may reach a real account, the instance metadata service or the developer's own settings.
    env: {
      AWS_ACCESS_KEY_ID: 'testing',
      AWS_SECRET_ACCESS_KEY: 'testing',
      AWS_REGION: 'us-east-1',
      AWS_ENDPOINT_URL: 'http://127.0.0.1:9',
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
      SST_TELEMETRY_DISABLED: '1',
      NODE_EXTRA_CA_CERTS: '',
      DATA_DESIGNER_HOME: '.cache/no-data-designer-home',
    },
  },
});
