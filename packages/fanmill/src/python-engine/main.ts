// The process that the Python package starts for each of its calls. Standard input and output are the channel.
import { Console } from 'node:console';
import { Channel } from '../python/channel.ts';
import { optimiseParserLater } from '../v8-flags.ts';
import { serveCalls } from './calls.ts';

/** Longer than a stopping run waits for its calls in flight. */
const LAST_WAIT_MS = 10_000;

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
optimiseParserLater();
globalThis.console = new Console(process.stderr);
process.stderr.on('error', () => {}); // It may have been a pipe to the Python process that ended.

const channel = new Channel(process.stdin, process.stdout);
const calls = serveCalls(channel);
process.on('SIGTERM', () => calls.stop());

await channel.closed;
setTimeout(() => process.exit(1), LAST_WAIT_MS);
const unfinished = await calls.abandon();
if (unfinished) {
  console.error(`fanmill: the Python process ended, so the run in ${unfinished} has stopped. It can be resumed.`);
}
process.exit();
