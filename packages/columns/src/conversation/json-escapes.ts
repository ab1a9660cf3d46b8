/**
 * Models often write LaTeX, paths and patterns into JSON without doubling the backslashes. `\sqrt` is then no JSON at
 * all, while `\frac` is valid and means a form feed and "rac". This reads a string as it was meant, or declines to.
 */

/** LaTeX's commands that begin with the letter of an escape, as patterns. */
// biome-ignore format: one line for each letter
const COMMANDS = [
  'b[a-z]{2,}(?=\\{)', 'back(?:prime|sim|slash)', 'bar', 'because', 'begin', 'beta', 'beth', 'bf', 'big[a-z]*', 'binom', 'black[a-z]+', 'bmod', 'bold[a-z]+', 'bot', 'bowtie', 'box[a-z]+', 'bullet',
  'f[a-z]{2,}(?=\\{)', 'flat', 'footnotesize', 'forall', 'frac', 'frown',
  'nabla', 'n[ew]arrow', 'neq', 'newcommand', 'newline', 'newpage', 'nexists', 'n[gl]eq', 'nmid', 'noindent', 'nolimits', 'nonumber', 'notin', 'nparallel', 'nsubseteq',
  'rangle', 'rbrace', 'rbrack', 'rceil', 'renewcommand', 'rfloor', 'rho', 'right[a-z]*', 'r[vV]ert',
  'tanh', 'tau', 'tbinom', 'text[a-z]+(?=\\{)', 'textdegree', 'textstyle', 'tfrac', 'therefore', 'theta', 'tilde', 'times', 'triangle[a-z]*',
];
/** These could also be a line break or a tab before a short word. */
const SHORT_COMMANDS = ['ne', 'neg', 'ni', 'not', 'nu', 'ref', 'rm', 'tag', 'tan', 'text', 'to', 'top'];

const oneOf = (words: string[]): string => `(?:${words.join('|')})(?![A-Za-z])`;
const [LONG, SHORT] = [oneOf(COMMANDS), oneOf(SHORT_COMMANDS)];

/** A backslash that is surely meant as one. */
const VERBATIM = [
  String.raw`\\(?![\\"'/bfnrt]|u[\da-fA-F]{4})`,
  String.raw`\\${LONG}`,
  // A command with its argument or its power.
  String.raw`\\(?:(?:bm|text|ref|tag) ?\{|tan\^)`,
  // A short command where no tab or line break would stand: between spaces, or in a formula.
  String.raw`(?<=[\w)}] )\\(?!n)${SHORT}(?= )`,
  String.raw`(?<=^|[ =({+-])\\nu[_^]`,
  String.raw`\\${SHORT}(?=\$)`,
  String.raw`\\${SHORT}(?<=(?:^|[ (])\$(?:[^\s$][^$]{0,200}[ =({^_+-])?\\[a-z]+)(?=[^$]{0,200}[^\s$]\$(?!\w))`,
  // A pattern between word boundaries.
  String.raw`\\b[\w([][\w|()[\]{}+*?,:-]*\\b`,
].join('|');

/** Each backslash with what it governs: one that is surely verbatim, a quote, one that is likely verbatim, or an escape. */
const BACKSLASH = new RegExp(String.raw`(${VERBATIM})|(\\["'])|(\\(?:${SHORT}|[bf]))|\\[^]`, 'g');
/** A drive and a folder whose name happens to begin with an escape's letter. */
const DRIVE = /(?:^[C-E]:\\n|(?:^[c-e]|\b[C-E]):\\[bfrt])[a-z]/;
const ESCAPE = /\\(?:u([\da-fA-F]{4})|([^]))/g;
const CONTROLS: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t' };

export interface ReadString {
  text: string;
  /** Its backslashes were not doubled, and are kept as they stand. */
  isVerbatim: boolean;
  /** It has an escape that would start a word if the backslash were meant as one, as in `\new`. */
  mayBeVerbatim: boolean;
}

/** Reads what stands between a string's quotes. Undefined if its backslashes could be meant in two ways. */
export function readString(source: string): ReadString | undefined {
  if (!source.includes('\\')) return { text: source, isVerbatim: false, mayBeVerbatim: false };
  const backslashes = Array.from(source.matchAll(BACKSLASH), ([, verbatim, quote, likelyVerbatim]) => ({
    isVerbatim: verbatim !== undefined,
    isEscape: (verbatim ?? quote ?? likelyVerbatim) === undefined,
  }));
  if (backslashes.some(({ isVerbatim }) => isVerbatim)) {
    if (backslashes.some(({ isEscape }) => isEscape)) return undefined;
    return { text: source.replace(/\\(["'])/g, '$1'), isVerbatim: true, mayBeVerbatim: false };
  }
  if (DRIVE.test(source)) return undefined;
  const text = source.replace(ESCAPE, (_, hex: string | undefined, char: string) =>
    hex ? String.fromCharCode(Number.parseInt(hex, 16)) : (CONTROLS[char] ?? char),
  );
  return { text, isVerbatim: false, mayBeVerbatim: /\\[bfnrt][a-z]/.test(source.replaceAll('\\\\', '')) };
}
