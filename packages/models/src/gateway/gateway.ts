import { getOwn, onAbort } from '#base';
import type { ModelConfig, Provider } from '#schema';
import { Dispatcher } from '../admission/dispatcher.ts';
import { Turnstile } from '../admission/turnstile.ts';
import { Meter } from '../admission/meter.ts';
import { Sharing } from '../admission/sharing.ts';
import { groupByRoute } from '../check.ts';
import type { CallOptions, Gateway, GatewayOptions, ModelReplies, ModelRequest, Send, Transport } from '../contract.ts';
import { withSchemaTrials } from '../native-schema/schema-trial.ts';
import { loadTariff } from '../prices.ts';
import { Network } from '../providers/network.ts';
import { Patience } from '../recovery/patience.ts';
import { Route } from '../recovery/route.ts';
import { withEmbeddingGroups } from './embedding-groups.ts';

type Limits = Pick<Provider, 'requests_per_minute' | 'tokens_per_minute'>;

export function createGateway(options: GatewayOptions): Gateway {
  const network = new Network(options);
  const transport = options.simulate ? simulatedTransport() : (options.transport ?? network.send);
  const { targets, turnstiles, sharing } = planRoutes(options, transport);
  const targetOf = (alias: string): Target => {
    const target = targets.get(alias);
    if (!target) throw new Error(`The gateway was given no model with the alias "${alias}".`);
    return target;
  };

  return {
    call<R extends ModelRequest>(alias: string, request: R, call: CallOptions) {
      const { model, send } = targetOf(alias);
      return send(model, request, call) as Promise<ModelReplies[R['kind']]>;
    },
    healthCheck: async (aliases, signal) => checkTogether([...new Set(aliases)].map(targetOf), signal),
    setLanes(lanes) {
      for (const turnstile of turnstiles) turnstile.setLanes(Math.max(1, lanes));
    },
    async close() {
      for (const { route } of targets.values()) route.close();
      await Promise.all([network.close(), sharing?.close()]);
    },
  };
}

interface Target {
  model: ModelConfig;
  route: Route;
  send: Send;
}

function planRoutes(
  options: GatewayOptions,
  transport: Transport,
): { targets: Map<string, Target>; turnstiles: Turnstile[]; sharing?: Sharing } {
  const { clock, simulate } = options;
  const admission = simulate ? null : options.admission;
  const turnstiles: Turnstile[] = [];
  const sharing = options.sharedLimits && new Sharing(options.sharedLimits, clock, turnstiles);
  const metersOf = (owner: string, limits: Limits | undefined): Meter[] =>
    (['requests', 'tokens'] as const).flatMap((unit) => {
      const perMinute = limits?.[`${unit}_per_minute`];
      if (perMinute === undefined || simulate) return [];
      return [sharing?.meter(owner, unit, perMinute) ?? new Meter(unit, perMinute, clock.now())];
    });
  const byProvider = new Map<string, { dispatcher: Dispatcher; meters: Meter[] }>();
  const targets = new Map<string, Target>();

  for (const { models, cap } of groupByRoute(options.models)) {
    const [{ provider: name, model: id }] = models;
    const provider = options.providers.find((candidate) => candidate.name === name);
    const settings = provider && getOwn(provider.models, id);
    const common = byProvider.get(name) ?? { dispatcher: new Dispatcher(clock), meters: metersOf(name, provider) };
    byProvider.set(name, common);
    const meters = [...common.meters, ...metersOf(`${name}/${id}`, settings)];
    const turnstile = new Turnstile({ cap, meters, admission, dispatcher: common.dispatcher });
    const patience = new Patience(options.waitForProviderMs, options.onNotice);
    const cooldownSeconds = admission?.cooldown_seconds;
    const tariff = loadTariff(provider, id, clock);
    const route = new Route({ turnstile, transport, tariff, clock, cooldownSeconds, patience });
    let send: Send = (model, request, call) => route.call(model, request, call);
    if (provider && !simulate) {
      const mostInputs = settings?.max_embedding_inputs ?? provider.max_embedding_inputs;
      send = withEmbeddingGroups(send, { clock, mostInputs });
      send = withSchemaTrials(send, provider, { clock, findings: options.findings });
    }
    turnstiles.push(turnstile);
    for (const model of models) targets.set(model.alias, { model, route, send });
  }
  return { targets, turnstiles, sharing };
}

/** The first failure is the verdict, and ends the other checks. */
async function checkTogether(targets: Target[], signal: AbortSignal): Promise<void> {
  const checking = new AbortController();
  const stopListening = onAbort(signal, () => checking.abort());
  if (signal.aborted) checking.abort();
  try {
    const checked = targets.filter(({ model }) => !model.skip_health_check);
    await Promise.all(checked.map(({ model, route }) => route.healthCheck(model, checking.signal)));
  } finally {
    stopListening();
    checking.abort();
  }
}

function simulatedTransport(): Transport {
  let loading: Promise<typeof import('../simulated/simulate.ts')> | undefined;
  return async (model, request, { random }) => {
    loading ??= import('../simulated/simulate.ts');
    return (await loading).simulate(model, request, random);
  };
}
