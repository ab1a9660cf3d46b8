import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { Statement } from './aws-call.ts';
import { offlineEnv } from './tools.ts';

export interface Resource {
  /** Such as `Function` or `BucketPolicy`. */
  type: string;
  name: string;
  arn: string;
  inputs: ReturnType<typeof JSON.parse>;
}

interface Declared {
  /** The app's settings, by deployment. */
  apps: Record<string, object>;
  outputs: Record<string, string>;
  resources: Resource[];
  /** Folders, by handler. */
  bundles: Record<string, string>;
}

export const MODEL_KEY = 'key-of-the-test-deployment';

// Outside the repository, so that a bundle can't fall back on its node_modules.
const CACHE = join(tmpdir(), `fanmill-stacks-${userInfo().username}`);
const SOURCES = ['packages', 'functions', 'infra', 'test/cloud/harness'];
const STALE_MS = 10 * 60_000;

/** What `sst.config.ts` declares for the deployment `test`, with the settings in `./settings.ts`. */
export async function declaredStack() {
  const declared: Declared = JSON.parse(readFileSync(await declareOnce(), 'utf8'));
  const all = (type: string) => declared.resources.filter((resource) => resource.type === type);
  const one = (type: string, matches: (resource: Resource) => boolean = () => true): Resource => {
    const found = all(type).filter(matches);
    if (found.length !== 1) throw new Error(`The stack has ${found.length} such resources of the type ${type}.`);
    return found[0]!;
  };
  const lambda = (name: string) => one('Function', ({ inputs }) => inputs.handler === `${name}.handler`);
  /** What the role of a function, or of `machine`, allows. */
  const statements = (name: string): Statement[] => {
    if (name === 'machine') return JSON.parse(one('RolePolicy').inputs.policy).Statement;
    const { inlinePolicies } = one('Role', ({ arn }) => arn === lambda(name).inputs.role).inputs;
    return inlinePolicies.flatMap(({ policy }: { policy: string }) => JSON.parse(policy).Statement);
  };
  return { ...declared, all, one, lambda, statements };
}
export type Stack = Awaited<ReturnType<typeof declaredStack>>;

/** Test files share one run of the program for as long as no source changes. */
async function declareOnce(): Promise<string> {
  mkdirSync(CACHE, { recursive: true });
  const work = join(CACHE, fingerprint());
  const [result, builder] = [join(work, 'stack.json'), join(work, 'builder')];
  if (claim(work)) {
    removeStale();
    const env = {
      ...offlineEnv(),
      FANMILL_SETTINGS: 'test/cloud/harness/settings.ts',
      SST_SECRET_MODEL_KEY: MODEL_KEY,
    };
    await promisify(execFile)(process.execPath, ['test/cloud/harness/mock-program.mjs', 'test', work], { env }).catch(
      (error) => {
        rmSync(work, { recursive: true, force: true });
        throw error;
      },
    );
    rmSync(builder);
    return result;
  }
  do await setTimeout(100);
  while (isAlive(builder));
  if (existsSync(result)) {
    utimesSync(work, new Date(), new Date());
    return result;
  }
  rmSync(work, { recursive: true, force: true });
  return declareOnce();
}

/** The folder appears with its builder's name in it, so nobody can take it for one that was abandoned. */
function claim(work: string): boolean {
  const draft = mkdtempSync(`${work}-`);
  writeFileSync(join(draft, 'builder'), String(process.pid));
  try {
    renameSync(draft, work);
    return true;
  } catch {
    rmSync(draft, { recursive: true });
    return false;
  }
}

function isAlive(pidFile: string): boolean {
  try {
    return process.kill(Number(readFileSync(pidFile, 'utf8')), 0);
  } catch {
    return false;
  }
}

function fingerprint(): string {
  const files = SOURCES.flatMap((folder) =>
    readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((file) => join(folder, file)),
  ).filter((file) => /(?<!\.test)\.(ts|[cm]js|json|wasm)$/.test(file));
  const hash = createHash('sha256');
  for (const file of [...files.sort(), 'sst.config.ts', 'package-lock.json'])
    hash.update(file).update(readFileSync(file));
  return hash.digest('hex').slice(0, 16);
}

function removeStale(): void {
  for (const folder of readdirSync(CACHE).map((name) => join(CACHE, name))) {
    const changed = statSync(folder, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Date.now() - changed > STALE_MS) rmSync(folder, { recursive: true, force: true });
  }
}
