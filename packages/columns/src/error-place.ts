import { thrownErrorOf } from '#schema';

const JAVASCRIPT_FRAME = /^ +at (?:.*\()?(?!node:)([^()\n]+?):(\d+):\d+\)?$/gm;
const PYTHON_FRAME = /^ +File "(.+)", line (\d+)/gm;
const LIBRARY = /^node:|[/\\](?:node_modules|site-packages|lib[/\\]python[\d.]+)[/\\]/;

/** `an error (TypeError at plugins.mjs:12)`. It leaves out the message, which may quote a row, so it is safe in a reason. */
export function describeThrown(thrown: unknown): string {
  const { type, message, stack } = thrownErrorOf(thrown);
  const trace = stack.replace(message, '');
  const innermostFirst = [...trace.matchAll(JAVASCRIPT_FRAME), ...[...trace.matchAll(PYTHON_FRAME)].reverse()];
  const [, file, line] = innermostFirst.find(([, path = '']) => !LIBRARY.test(path)) ?? innermostFirst[0] ?? [];
  // Code can set an error's name from a row, but not its class. A Python error's name is that of its class.
  const className = thrown instanceof Error && !stack.startsWith('Traceback') ? thrown.constructor.name : type;
  const place = file && ` at ${file.replace(/\?.*/, '').replace(/.*[/\\]/, '')}:${line}`;
  return `an error (${className}${place ?? ''})`;
}
