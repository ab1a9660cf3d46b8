import { toPlain, type Value } from '#base';
import { DRAIN, ResumeMismatchError } from '#run';
import { type ExplainTarget, RunError } from '#schema';
import type { Backend, EndedRun } from '../backend.ts';
import { errorDocument } from '../cli/exit.ts';
import { Client } from '../sdk/client.ts';
import { settle } from '../sdk/fanmill.ts';
import { localBackend } from '../local/backend.ts';
import type { CreateOptions, ProvidersSource } from '../options.ts';
import { type Channel, Refusal } from '../python/channel.ts';
import { type Declarations, pythonPlugins } from '../python/plugins.ts';
import type { RemoteOptions } from '../remote/index.ts';
import { type Run, runOf } from '../sdk/run.ts';
import { describeRun, savePreview } from './describe.ts';
import { explanationText, Narrator } from './narrator.ts';

/** Where a call runs. */
interface Place {
  providers?: ProvidersSource;
  /** Keys that Python has resolved, under the variables' names that `providers` gives. */
  secrets?: Record<string, string>;
  remote?: RemoteOptions & { url: string };
}

interface JobCall {
  place: Place;
  plugins: Declarations;
  job: object;
  options: CreateOptions;
  /** Python can show a line that is rewritten. */
  interactive: boolean;
}

interface RunCall {
  place: Place;
  location: string;
  method: keyof Run;
  args: Value[];
}

export interface Calls {
  stop(): void;
  /** Stops the call under way and waits for it. Gives the place of the run that it leaves unfinished, if any. */
  abandon(): Promise<string | null>;
}

/** Answers Python's `DataDesigner` with the SDK. */
export function serveCalls(channel: Channel): Calls {
  const stop = new AbortController();
  let underWay: Promise<unknown> = Promise.resolve();
  let unfinished: string | null = null;

  const answering =
    <Call>(work: (call: Call) => Promise<unknown>) =>
    (call: Call): Promise<unknown> =>
      (underWay = work(call).catch((error: unknown) => Promise.reject(refusalOf(error))));

  const withClient = <Call extends JobCall>(
    work: (client: Client, call: Call, narrator: Narrator) => Promise<unknown>,
  ): ((call: Call) => Promise<unknown>) =>
    answering(async (call: Call) => {
      const narrator = new Narrator(channel, call.interactive);
      const backend = await backendOf(call.place, () => pythonPlugins(channel, call.plugins));
      const options = { ...call.options, ...narrator.controls, signal: stop.signal };
      try {
        return await work(new Client(backend, narrator.onLoad), { ...call, options }, narrator);
      } finally {
        narrator.finish();
        unfinished = null;
      }
    });

  const conclude = async (ended: EndedRun, narrator: Narrator): Promise<Run> => {
    await narrator.summarize(ended);
    return settle(ended);
  };

  channel.handle({
    stop: () => stop.abort(DRAIN),
    validate: withClient((client, { job, options }) => client.validate(job, options)),
    check_models: withClient((client, { job, options }) => client.checkModels(job, options)),
    create: withClient<JobCall>(async (client, { job, options }, narrator) => {
      const onBegin: CreateOptions['onBegin'] = (begun) => {
        unfinished = begun.location;
        channel.notify('begin', begun);
      };
      const ended = await client.create(job, { ...options, onBegin });
      return describeRun(await conclude(ended, narrator), ended.handle);
    }),
    preview: withClient(async (client, { job, options, folder }: JobCall & { folder: string }, narrator) => {
      const ended = await client.preview(job, options);
      await narrator.explainLosses(ended);
      const run = await conclude(ended, narrator);
      await savePreview(ended.handle, folder);
      return { ...(await describeRun(run, ended.handle)), projection: ended.projection };
    }),
    explain: answering(async ({ place, location, target }: Omit<RunCall, 'method'> & { target: ExplainTarget }) => {
      const explanation = await (await openRun(place, location)).explain(target);
      return { ...explanation, text: explanationText(explanation) };
    }),
    describe: answering(async ({ place, location }: Omit<RunCall, 'method'>) => {
      const handle = await (await backendOf(place, () => ({}))).open(location);
      return describeRun(runOf({ handle, result: await handle.result() }), handle);
    }),
    run: answering(async ({ place, location, method, args }: RunCall) => {
      const run = await openRun(place, location);
      return (run[method] as (...args: unknown[]) => unknown)(...args.map((arg) => toPlain(arg)));
    }),
  });

  return {
    stop: () => stop.abort(),
    async abandon() {
      const location = unfinished;
      stop.abort();
      await underWay.catch(() => {});
      return location;
    },
  };
}

async function backendOf(place: Place, plugins: () => ReturnType<typeof pythonPlugins>): Promise<Backend> {
  if (!place.remote) return localBackend({ providers: place.providers, plugins: plugins(), env: envOf(place) });
  const { url, ...options } = place.remote;
  return (await import('../remote/index.ts')).remoteBackend(url, options);
}

async function openRun(place: Place, location: string): Promise<Run> {
  const handle = await (await backendOf(place, () => ({}))).open(location);
  return runOf({ handle, result: await handle.result() }, envOf(place));
}

function envOf({ secrets }: Place): NodeJS.ProcessEnv {
  return { ...process.env, ...secrets };
}

/** Python raises the error of the same name. */
function refusalOf(error: unknown): Refusal {
  const name = error instanceof ResumeMismatchError ? 'ResumeMismatchError' : error instanceof Error && error.name;
  const ended = error instanceof RunError && { result: error.result, location: error.location };
  return new Refusal({ name, ...errorDocument(error).error, ...ended });
}
