/** Has each function start, and try what `infra/grants.ts` says that it needs. */
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { counted } from '#base';
import { fitToQuota } from '#service';
import { type Settings, stackSettings } from '../../functions/settings.ts';
import { type Permission, PROBE_OBJECT, type Probed } from '../../functions/support/probe.ts';
import { readQuota } from '../../functions/support/quota.ts';
import { FUNCTIONS, type FunctionName, settingsFileOf } from '../../infra/build.ts';
import { functionGrants } from '../../infra/grants.ts';
import type { Checks, Target } from './target.ts';

const PROBE_OBJECTS = ['control', 'inbox', 'runs', 'uploads'].map((prefix) => `${prefix}/${PROBE_OBJECT}`);

export const PERMISSIONS: Checks = {
  ...Object.fromEntries(
    FUNCTIONS.map((name) => [
      `${name} starts, and has its permissions`,
      (target: Target) => probeFunction(name, target),
    ]),
  ),

  async "the account's quota of functions leaves room for a run"(target) {
    const [{ ceilings }, quota] = await Promise.all([settingsOf(target), readQuota()]);
    if (quota < 2) throw new Error(`it is ${quota}. Ask for more concurrent executions in Service Quotas.`);
    const { max_runs, max_lanes } = fitToQuota(ceilings, quota);
    return `${quota} functions: ${counted(max_runs, 'run')} at once, on ${counted(max_lanes, 'lane')} each`;
  },
};

export async function settingsOf({ stage }: Target): Promise<Settings> {
  return ((await import(pathToFileURL(resolve(settingsFileOf(stage))).href)) as { default: Settings }).default;
}

async function probeFunction(name: FunctionName, target: Target): Promise<string | void> {
  const [, partition = '', , region = '', account = '', , machine = ''] = target.state_machine.split(':');
  const place = { partition, region, account, machine, bucket: target.bucket };
  const probe = functionGrants(name, place, stackSettings(await settingsOf(target))).flatMap(({ actions, resources }) =>
    actions.flatMap((action) => resources.map((resource): Permission => ({ action, resource }))),
  );
  await Promise.all(PROBE_OBJECTS.map((key) => target.store.put(key, 'For the smoke check.')));
  const invoke = new InvokeCommand({ FunctionName: target.functions[name], Payload: JSON.stringify({ probe }) });
  const { FunctionError, Payload } = await new LambdaClient()
    .send(invoke)
    .finally(() => target.store.remove(PROBE_OBJECTS));
  const answer = Payload?.transformToString() ?? '';
  if (FunctionError) throw new Error(`it failed with ${answer}`);
  const { faults, untried } = JSON.parse(answer) as Probed;
  if (faults.length > 0) throw new Error(faults.map((fault) => `\n          ${name} ${fault}`).join(''));
  if (untried.length > 0) return `not tried: ${[...new Set(untried)].join(', ')}`;
}
