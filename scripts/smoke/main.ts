// Checks a deployment and names what is missing. It pays for no model. docs/aws.md has the options.
import { rmSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { getOwn, messageOf } from '#base';
import { PERMISSIONS } from './permissions.ts';
import { ROUTES } from './routes.ts';
import { type Checks, openTarget, type Target } from './target.ts';
import { TRIGGERS } from './triggers.ts';

const GROUPS: Record<string, Checks> = { permissions: PERMISSIONS, routes: ROUTES, triggers: TRIGGERS };
const PATIENCE_MS = 10 * 60_000;

async function main(): Promise<boolean> {
  const options = {
    stage: { type: 'string' },
    outputs: { type: 'string', default: '.sst/outputs.json' },
    wait: { type: 'string', default: '360' },
  } as const;
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const groups = positionals.length > 0 ? positionals : Object.keys(GROUPS);
  if (!values.stage || !/^\d+$/.test(values.wait) || groups.some((group) => !getOwn(GROUPS, group))) {
    throw new Error(
      'Usage: npm run smoke -- --stage NAME [--outputs FILE] [--wait SECONDS] [permissions] [routes] [triggers]',
    );
  }
  const target = openTarget(values.stage, values.outputs, Number(values.wait) * 1000);
  try {
    for (const group of groups) {
      let works = true;
      for (const [name, check] of Object.entries(GROUPS[group] ?? {}))
        works = (await report(name, check, target)) && works;
      // The later groups would fail for the same reason, slowly and less clearly.
      if (!works) return false;
    }
  } finally {
    rmSync(target.folder, { recursive: true });
  }
  console.log(positionals.length > 0 ? 'Those checks pass.' : `The deployment "${target.stage}" works.`);
  return true;
}

async function report(name: string, check: Checks[string], target: Target): Promise<boolean> {
  const overdue = new Promise<never>((_resolve, reject) => {
    const message = "it did not end in time. Look at the state machine's executions.";
    setTimeout(() => reject(new Error(message)), PATIENCE_MS + target.waitMs).unref();
  });
  try {
    const remark = await Promise.race([check(target), overdue]);
    console.log(`ok      ${name}${remark ? ` (${remark})` : ''}`);
    return true;
  } catch (error) {
    console.log(`FAILED  ${name}: ${messageOf(error)}`);
    return false;
  }
}

const works = await main().catch((error: unknown) => console.error(messageOf(error)));
process.exit(works ? 0 : 1);
