import { decodeText, float, integer, mapValues, messageOf, parseJson, type Value, WholeFloat } from '#base';
import { InvalidJobError } from './errors.ts';
import { LIMITS } from './limits.ts';

/** Reads JSON, or else YAML 1.2, by the name's ending. `2.0` stays a float and large integers stay exact. */
export async function parseDocument(
  content: string | Uint8Array,
  name: string,
  note?: (message: string) => void,
): Promise<Value> {
  checkDocumentSize(typeof content === 'string' ? Buffer.byteLength(content) : content.length, name);
  const decoded = typeof content === 'string' ? { text: content, guessed: null } : await decodeText(content);
  if (decoded.guessed)
    note?.(`${name} is not UTF-8 and is read as ${decoded.guessed}. If letters look wrong, save it as UTF-8.`);
  const text = decoded.text.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
  if (text.trim() === '') throw new InvalidJobError({ path: name, message: 'is empty' });
  const document = /\.json$/i.test(name) ? readJson(text, name) : await readYaml(text, name);
  checkNesting(document, name);
  return document;
}

export function checkDocumentSize(bytes: number, name: string): void {
  if (bytes <= LIMITS.jobBytes) return;
  const message = `is over the limit of ${LIMITS.jobBytes / 2 ** 20} MiB for a job; put its rows in a seed file`;
  throw new InvalidJobError({ path: name, message });
}

/** Also ends the walk of an object that holds itself. */
export function checkNesting(value: unknown, path: string, depth = 0): void {
  if (typeof value !== 'object' || value === null || value instanceof WholeFloat || ArrayBuffer.isView(value)) return;
  if (depth >= LIMITS.nesting) throw tooDeep(path);
  for (const item of Object.values(value)) checkNesting(item, path, depth + 1);
}

function tooDeep(path: string): InvalidJobError {
  return new InvalidJobError({ path, message: `is nested deeper than the limit of ${LIMITS.nesting} levels` });
}

function syntaxError(name: string, text: string, offset: number | undefined, message: string): InvalidJobError {
  if (offset === undefined) return new InvalidJobError({ path: name, message });
  const lines = text.slice(0, offset).split('\n');
  return new InvalidJobError({ path: `${name}:${lines.length}:${(lines.at(-1) as string).length + 1}`, message });
}

function readJson(text: string, name: string): Value {
  try {
    return parseJson(text);
  } catch (error) {
    if (error instanceof RangeError) throw tooDeep(name);
    // The engine's message may quote the text, and a providers file holds keys.
    const complaint = messageOf(error).replace(/, (?:\.\.\.)?".*| (?:in JSON )?at position.*/s, '');
    throw syntaxError(name, text, firstJsonFault(text), `is not valid JSON: ${complaint}`);
  }
}

/** The offset where the text stops being the beginning of some JSON. Node gives one for only some faults. */
function firstJsonFault(text: string): number {
  let [good, bad] = [0, text.length + 1];
  while (bad - good > 1) {
    const middle = (good + bad) >>> 1;
    if (couldBeginJson(text.slice(0, middle))) good = middle;
    else bad = middle;
  }
  return good;
}

function couldBeginJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch (error) {
    const message = messageOf(error);
    return message.startsWith('Unexpected end') || Number(/at position (\d+)/.exec(message)?.[1]) >= text.length;
  }
}

async function readYaml(text: string, name: string): Promise<Value> {
  const { default: yaml } = await import('yaml');
  const options = { schema: 'core', merge: true, intAsBigInt: true, stringKeys: true, prettyErrors: false };
  const document = yaml.parseDocument(text, { ...options, resolveKnownTags: false });
  const fault = document.errors[0] ?? document.warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED');
  if (fault?.code === 'RESOURCE_EXHAUSTION') throw tooDeep(name);
  if (fault) {
    const [line = ''] = text.slice(text.lastIndexOf('\n', fault.pos[0] - 1) + 1).split('\n', 1);
    const advice = /^\s*\u00a0|[:-]\u00a0/.test(line)
      ? 'this line has a no-break space where a plain one is needed'
      : line.startsWith('```')
        ? 'remove the lines of backticks around it'
        : (YAML_ADVICE[fault.code] ?? fault.message);
    throw syntaxError(name, text, fault.pos[0], `is not valid YAML: ${advice}`);
  }
  // Data Designer saves YAML 1.1, which leaves text such as the postcode 02139 or the code 0E8 without quotes.
  if (document.has('library_version')) {
    yaml.visit(document, {
      Scalar(_, node) {
        if (node.type === 'PLAIN' && TEXT_IN_YAML_1_1.test(node.source ?? '')) node.value = node.source;
      },
    });
  }
  let parsed: unknown;
  try {
    parsed = document.toJS({ maxAliasCount: 10_000 });
  } catch (error) {
    throw syntaxError(name, text, undefined, `is not valid YAML: ${messageOf(error)}`);
  }
  checkNesting(parsed, name);
  return markNumbers(parsed);
}

/** What only YAML 1.2 reads as a number. */
const TEXT_IN_YAML_1_1 =
  /^(?:[-+]?0\d*[89]\d*|0o[0-7]+|[-+]?(?:\d+[eE][-+]?|[\d.]+[eE])\d+|[-+]\.\d+(?:[eE][-+]\d+)?)$/;

const YAML_ADVICE: Record<string, string> = {
  NON_STRING_KEY: 'a key must be text; put a template that begins with "{{" in quotes',
  BLOCK_AS_IMPLICIT_KEY: 'check the indentation, and put text that holds ": " in quotes',
  MULTIPLE_DOCS: 'it holds several documents; keep one',
  TAB_AS_INDENT: 'indent with spaces, not tabs',
};

/** The parser gave every integer as a bigint, so what is left as a number was written as a float. */
function markNumbers(value: unknown): Value {
  if (typeof value === 'bigint') return integer(value);
  if (typeof value === 'number') return float(value);
  if (Array.isArray(value)) return value.map(markNumbers);
  if (typeof value === 'object' && value !== null) return mapValues(value as Record<string, unknown>, markNumbers);
  return value as Value;
}
