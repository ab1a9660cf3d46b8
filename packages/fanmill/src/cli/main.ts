import { runProgram } from './commands/program.ts';
import { Terminal } from './terminal.ts';

// The SDK's version is pinned, so its notice about later releases is nothing that a user can act on.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

const args = process.argv.slice(2);
const terminal = new Terminal(args.includes('--json'));
void runProgram(args, terminal).then((code) => terminal.exit(code));
