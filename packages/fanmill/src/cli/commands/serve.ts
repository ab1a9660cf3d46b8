import type { Command } from 'commander';
import type { RunEvent } from '#run';
import { locate } from '../../load/file.ts';
import { loadPlugins } from '../../load/plugins.ts';
import { DEFAULT_ARTIFACT_PATH, localRuntime } from '../../local/backend.ts';
import { EXIT } from '../exit.ts';
import { examples, type PlaceFlags, repeatable, wholeNumber, withOperatorFlags } from '../flags.ts';
import { onInterrupt } from '../signals.ts';
import type { Terminal } from '../terminal.ts';
import { safe } from '../../text.ts';

interface ServeFlags extends PlaceFlags {
  port: number;
  out: string;
  seeds?: string[];
}

export function addServe(program: Command, terminal: Terminal): void {
  withOperatorFlags(program.command('serve'))
    .description('offer the HTTP API on loopback, behind the bearer token in FANMILL_TOKEN or a printed one')
    .option('--port <n>', '0 takes any free port', wholeNumber(0, 65_535), 8787)
    .option('--out <dir>', 'the folder or s3:// prefix that holds the runs', DEFAULT_ARTIFACT_PATH)
    .option('--seeds <dir>', 'a folder or s3:// prefix that jobs may read seeds from, besides uploads', repeatable)
    .addHelpText('after', examples('serve --port 8787 --providers providers.yaml'))
    .action((flags: ServeFlags) => serveUntilStopped(flags, terminal));
}

async function serveUntilStopped(flags: ServeFlags, terminal: Terminal): Promise<void> {
  const { serve } = await import('#service');
  const runtime = await localRuntime({ providers: flags.providers, plugins: flags.plugin });
  const onEvent = (event: RunEvent): void => {
    if (event.type === 'notice') terminal.log(safe(event.message));
  };
  const givenToken = process.env.FANMILL_TOKEN;
  const serving = await serve({
    out: locate(flags.out, []),
    port: flags.port,
    token: givenToken,
    runtime: { ...runtime, onEvent },
    loadPlugins: () => loadPlugins(flags.plugin),
    seedPrefixes: flags.seeds?.map((seeds) => locate(seeds, [])),
  });
  const interrupted = new Promise<void>((drain) =>
    onInterrupt(
      () => drain(),
      () => void terminal.exit(EXIT.stopped),
    ),
  );
  const token = givenToken ? undefined : serving.token;
  await terminal.answer({ url: serving.url, token }, () => [
    `Listening on ${serving.url}`,
    token === undefined ? 'The bearer token is the one in FANMILL_TOKEN.' : `FANMILL_TOKEN=${token}`,
  ]);
  await interrupted;
  terminal.log('Stopping: the runs under way are saved, and can be resumed.');
  await serving.close();
}
