// One execution environment: loads a bundle, and answers one invocation at a time.
import { randomUUID } from 'node:crypto';
import { pathToFileURL } from 'node:url';

const loaded = import(pathToFileURL(process.argv[2]).href);

// The answer follows the log down the same pipe, so whoever has the answer has every line.
const answer = (outcome) => process.stdout.write(`\0${JSON.stringify(outcome)}\n`);

async function invoke({ event, remainingMs }) {
  try {
    const { handler } = await loaded;
    const deadline = Date.now() + remainingMs;
    const context = { awsRequestId: randomUUID(), getRemainingTimeInMillis: () => deadline - Date.now() };
    answer({ payload: (await handler(event, context)) ?? null });
  } catch (error) {
    answer({ error: { errorType: error.name, errorMessage: error.message, trace: error.stack?.split('\n') } });
  }
}

process.on('message', (message) => void invoke(message));
process.on('disconnect', () => process.exit());
