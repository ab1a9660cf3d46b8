/** Finds the strings and comments of a program that span lines. A fence inside one is part of the program. */

const upTo = (opening: string, closing: string): string => `${opening}[^]*?(?:${closing}|$)`;
const escapable = (quote: string): string => String.raw`${quote}(?:\\[^]|[^\\])*?(?:${quote}|$)`;
const onOneLine = (quote: string): string => String.raw`${quote}(?:\\.|[^\\\n${quote}])*${quote}`;

const SHORT_STRINGS = [onOneLine('"'), onOneLine("'")];
const BLOCK_COMMENT = upTo(String.raw`/\*`, String.raw`\*/`);
const C_LIKE = ['//.*', BLOCK_COMMENT, ...SHORT_STRINGS];
const TEXT_BLOCKS = [upTo('"""', '"""'), ...C_LIKE];
const HERE_DOCUMENT = upTo(String.raw`<<[-~]? ?['"]?(?<tag>[A-Z_]+)\b`, String.raw`\n\s*\k<tag>\b`);
const SCRIPT = [HERE_DOCUMENT, String.raw`(?<!\S)#.*`, String.raw`\\.`, escapable('"'), upTo("'", "'")];
const RAW_STRING = upTo(String.raw`\br(?<hashes>#+)"`, String.raw`"\k<hashes>`);

const TOKENS: Record<string, string[]> = {
  python: [escapable('"""'), escapable("'''"), '#.*', ...SHORT_STRINGS],
  bash: SCRIPT,
  ruby: [upTo(String.raw`(?<=\n)=begin`, String.raw`\n=end`), ...SCRIPT],
  sql: ['--.*', BLOCK_COMMENT, upTo("'", "'")],
  rust: [RAW_STRING, '//.*', BLOCK_COMMENT, String.raw`'\\?.'`, escapable('"')],
  cpp: [upTo(String.raw`\bR"(?<tag>\w*)\(`, String.raw`\)\k<tag>"`), ...C_LIKE],
  csharp: [upTo('@"', '"'), ...TEXT_BLOCKS],
  java: TEXT_BLOCKS,
  kotlin: TEXT_BLOCKS,
  scala: TEXT_BLOCKS,
  swift: TEXT_BLOCKS,
};

/**
 * Returns a test of whether an offset lies in a string or comment of the program that begins at `start`. Offsets must
 * be asked in rising order. One that never ends is taken for a misreading, and holds nothing.
 */
export function literalFinder(text: string, start: number, language: string): (offset: number) => boolean {
  const tokens = new RegExp((TOKENS[language] ?? C_LIKE).join('|'), 'g');
  tokens.lastIndex = start;
  let token = tokens.exec(text);
  return (offset) => {
    while (token && tokens.lastIndex <= offset) token = tokens.exec(text);
    return token !== null && token.index < offset && tokens.lastIndex < text.length;
  };
}
