import type { Context, Script } from 'node:vm';

let shared: { context: Context; script: Script } | undefined;

/**
 * Runs synchronous work that its input could keep busy for minutes. Only a script's timeout can interrupt it.
 * That counts wall time, so work that a busy or sleeping machine held up is tried again.
 */
export function withinCpuTime<T>(capMs: number, work: () => T, fault = 'the work takes too long'): T {
  const vm = process.getBuiltinModule('node:vm');
  const { context, script } = (shared ??= { context: vm.createContext(), script: new vm.Script('work()') });
  const before = process.cpuUsage();
  for (;;) {
    try {
      return script.runInContext(Object.assign(context, { work }), { timeout: Math.ceil(capMs) }) as T;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
      const { user, system } = process.cpuUsage(before);
      if ((user + system) / 1000 >= 0.9 * capMs) throw new Error(fault, { cause: error });
    } finally {
      context.work = null;
    }
  }
}
