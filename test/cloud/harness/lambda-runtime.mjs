// One execution environment: loads a bundle, and answers one invocation at a time.
import { randomUUID } from 'node:crypto';
import { pathToFileURL } from 'node:url';

const LONG_MS = 5 * 60_000;

let deadline = 0;
/** The invocation's timers that count down to its deadline, so that a test need not wait for them. */
const countdowns = new Map();

globalThis.setTimeout = new Proxy(setTimeout, {
  apply(set, _, [ring, delayMs, ...rest]) {
    const timer = set(ring, delayMs, ...rest);
    if (delayMs > LONG_MS) countdowns.set(timer, { ring, at: Date.now() + delayMs });
    return timer;
  },
});

function skipToLast(leftMs) {
  for (const [timer, { ring, at }] of countdowns) {
    if (at > deadline - leftMs) continue;
    clearTimeout(timer);
    countdowns.delete(timer);
    ring();
  }
  process.send('skipped');
}

const loaded = import(pathToFileURL(process.argv[2]).href);

// The answer follows the log down the same pipe, so whoever has the answer has every line.
const answer = (outcome) => process.stdout.write(`\0${JSON.stringify(outcome)}\n`);

async function invoke({ event, remainingMs }) {
  try {
    const { handler } = await loaded;
    countdowns.clear();
    deadline = Date.now() + remainingMs;
    const context = { awsRequestId: randomUUID(), getRemainingTimeInMillis: () => deadline - Date.now() };
    answer({ payload: (await handler(event, context)) ?? null });
  } catch (error) {
    answer({ error: { errorType: error.name, errorMessage: error.message, trace: error.stack?.split('\n') } });
  }
}

process.on('message', (message) => (message.leftMs ? skipToLast(message.leftMs) : void invoke(message)));
process.on('disconnect', () => process.exit());
