import { type Field, mapValues, onAbort, type PlainValue } from '#base';
import {
  type ColumnContext,
  type ColumnPlugin,
  type Plugins,
  type RowContext,
  type ValidatorPlugin,
  type Verdict,
  withExactCells,
} from '#columns';
import { CellError, type FailureKind, Halt, Interrupted, type ThrownError } from '#schema';
import { type Channel, Refusal } from './channel.ts';
import { ModelCalls, ModelSession } from './model-calls.ts';

type ColumnDeclaration = Omit<ColumnPlugin, 'cell' | 'batch'> & { takes: 'cell' | 'batch' };

/** The functions that Python offers, by the names that a config calls them. */
export interface Declarations {
  columns: Record<string, ColumnDeclaration>;
  validators: Record<string, { version?: string }>;
}

/** Why a function gave no result. */
interface Failure extends ThrownError {
  /** Python is stopping, and never began the call. */
  stopping?: boolean;
  /** The index of the model's error that the function let through. */
  model_error?: number;
  /** A broken contract, in words that hold nothing of the row. */
  fault?: string;
}

type Kind = keyof Declarations;
type Context = RowContext & Partial<ColumnContext & { name: string }>;

const FAILURE_KINDS: Record<Kind, FailureKind> = { columns: 'custom_error', validators: 'validator_error' };

/** Plugins that stand for Python's functions, and call them over the channel. */
export function pythonPlugins(channel: Channel, { columns, validators }: Declarations): Plugins {
  const calls = new FunctionCalls(channel);
  const columnOf = (name: string, { takes, ...declared }: ColumnDeclaration): ColumnPlugin => {
    const call = (input: unknown, context: Context): Promise<PlainValue> => calls.make('columns', name, input, context);
    return { ...declared, sees_upstream: true, [takes]: withExactCells(call) } as unknown as ColumnPlugin;
  };
  const validatorOf = (name: string, declared: object): ValidatorPlugin => {
    const call: ValidatorPlugin = (records, context) => calls.make<Verdict[]>('validators', name, records, context);
    return withExactCells(Object.assign(call, declared));
  };
  return {
    columns: Object.fromEntries(Object.entries(columns).map(([name, declared]) => [name, columnOf(name, declared)])),
    validators: Object.fromEntries(
      Object.entries(validators).map(([name, declared]) => [name, validatorOf(name, declared)]),
    ),
  };
}

class FunctionCalls {
  readonly #channel: Channel;
  readonly #modelCalls: ModelCalls;
  /** By the signal of the work that they serve, and then by function and column. */
  readonly #bindings = new WeakMap<AbortSignal, Map<string, Binding>>();
  #lastId = 0;

  constructor(channel: Channel) {
    this.#channel = channel;
    this.#modelCalls = new ModelCalls(channel);
  }

  async make<Result>(kind: Kind, name: string, input: unknown, context: Context): Promise<Result> {
    const { id: binding, pending } = this.#bind(kind, name, context);
    const { models = {} } = context;
    const session = Object.keys(models).length > 0 ? new ModelSession(models) : null;
    const call = (sessionId?: number): Promise<Result> =>
      new Promise((resolve, reject) => {
        pending.add(reject);
        void this.#channel
          .request<Result>('call', { binding, input, session: sessionId })
          .then(resolve, reject)
          .finally(() => pending.delete(reject));
      });
    try {
      const result = await (session ? this.#modelCalls.serve(session, call) : call());
      if (session?.stop) throw session.stop;
      return result;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      throw session?.stop ?? errorOf(error.content as Failure, kind, name, session);
    }
  }

  /** Tells Python once what all the calls for a column share, and again when the run gives up on them. */
  #bind(kind: Kind, name: string, context: Context): Binding {
    const { signal, seed_fields, name: column, params, models = {} } = context;
    if (signal.aborted) throw new Interrupted();
    const bindings = this.#bindings.get(signal) ?? new Map<string, Binding>();
    const key = `${kind}\n${name}\n${column}`;
    const known = bindings.get(key);
    if (known?.seed_fields === seed_fields) return known;
    const binding: Binding = { id: ++this.#lastId, seed_fields, pending: new Set() };
    this.#bindings.set(signal, bindings.set(key, binding));
    const configs = mapValues(models, ({ config }) => config);
    this.#channel.notify('bind', { id: binding.id, kind, name, column, params, seed_fields, models: configs });
    onAbort(signal, () => {
      this.#channel.notify('abandon', { id: binding.id });
      for (const reject of binding.pending) reject(new Interrupted());
    });
    return binding;
  }
}

interface Binding {
  id: number;
  /** Another stage may have a column of the same name, but has its own fields. */
  seed_fields: readonly Field[];
  /** Ends a call that is under way. */
  pending: Set<(error: Error) => void>;
}

function errorOf(failure: Failure, kind: Kind, name: string, session: ModelSession | null): unknown {
  const { stopping, model_error, fault, type, message, stack } = failure;
  if (stopping) return new Halt('cancelled', 'The run was cancelled.');
  const passed = model_error === undefined ? undefined : session?.errors[model_error];
  if (passed instanceof CellError) return passed;
  const raised = Object.assign(new Error(message), { name: type, stack });
  return fault ? new CellError(FAILURE_KINDS[kind], `the plugin "${name}" ${fault}`, { cause: raised }) : raised;
}
