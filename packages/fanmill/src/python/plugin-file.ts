import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import type { Socket } from 'node:net';
import { messageOf } from '#base';
import type { Plugins } from '#columns';
import { InvalidJobError } from '#schema';
import { Channel, Refusal } from './channel.ts';
import { type Declarations, pythonPlugins } from './plugins.ts';

/** As with a module, a file is loaded once. If its process ends, the next job starts another. */
const loaded = new Map<string, Promise<Plugins>>();

const ADVICE = 'Set FANMILL_PYTHON to a Python that has the fanmill package.';

/** The functions of a Python file, which run in a process of their own. It ends with this one. */
export function importPythonPlugins(path: string): Promise<Plugins> {
  const plugins = loaded.get(path) ?? start(path, () => loaded.get(path) === plugins && loaded.delete(path));
  loaded.set(path, plugins);
  plugins.catch(() => loaded.delete(path));
  return plugins;
}

async function start(path: string, onEnd: () => void): Promise<Plugins> {
  const refuse = (message: string): InvalidJobError => new InvalidJobError({ path, message });
  if (!existsSync(path)) throw refuse('does not exist');
  const python = process.env.FANMILL_PYTHON || (process.platform === 'win32' ? 'python' : 'python3');
  // The channel has descriptors of its own, and what the file prints goes to our stderr.
  const child = spawn(python, ['-u', '-m', 'fanmill._bridge.plugin_file', path], {
    stdio: ['ignore', 2, 2, 'pipe', 'pipe'],
  });
  await once(child, 'spawn').catch((error: unknown) => {
    throw refuse(`needs Python, which could not be started: ${messageOf(error)}. ${ADVICE}`);
  });
  const [output, input] = child.stdio.slice(3) as [Socket, Socket];
  child.unref();
  output.unref();
  const channel = new Channel(input, output, (isBusy) => (isBusy ? input.ref() : input.unref()));
  void channel.closed.then(onEnd);
  try {
    return pythonPlugins(channel, await channel.request<Declarations>('load', null));
  } catch (error) {
    output.end();
    if (!(error instanceof Refusal)) throw refuse(`could not be loaded, since ${python} ended. ${ADVICE}`);
    throw refuse(`could not be loaded:\n${(error.content as { stack: string }).stack.trimEnd()}`);
  }
}
