const SIGNALS = ['SIGINT', 'SIGTERM'] as const;

/** npm passes on a Ctrl-C that the terminal has already delivered, so a quick repeat is the same press. */
const ECHO_MS = 1000;

/** Calls `drain` at the first Ctrl-C or SIGTERM, and `quit` at a later one. Returns a function that stops listening. */
export function onInterrupt(drain: (signal: NodeJS.Signals) => void, quit: () => void): () => void {
  let firstAt: number | undefined;
  const listener = (signal: NodeJS.Signals): void => {
    if (firstAt === undefined) {
      firstAt = performance.now();
      drain(signal);
    } else if (performance.now() - firstAt > ECHO_MS) {
      quit();
    }
  };
  for (const signal of SIGNALS) process.on(signal, listener);
  return () => SIGNALS.forEach((signal) => process.off(signal, listener));
}
