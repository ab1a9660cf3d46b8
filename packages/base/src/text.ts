import { isUtf8 } from 'node:buffer';

/** The encoding that a file's first bytes announce: by a byte order mark or, as JSON and YAML define, by a zero. */
export function announcedEncoding(head: Uint8Array): { encoding: string; markBytes: number } | null {
  const [first, second, third] = head;
  if (first === 0xef && second === 0xbb && third === 0xbf) return { encoding: 'utf-8', markBytes: 3 };
  if (first === 0xff && second === 0xfe) return { encoding: 'utf-16le', markBytes: 2 };
  if (first === 0xfe && second === 0xff) return { encoding: 'utf-16be', markBytes: 2 };
  if (first && second === 0) return { encoding: 'utf-16le', markBytes: 0 };
  if (first === 0 && second) return { encoding: 'utf-16be', markBytes: 0 };
  return null;
}

/**
 * The likeliest encoding of bytes that are not UTF-8, by its standard name. Tell the user: it is a guess.
 * A near tie, or a letter or two, goes to the commonest: alone, chardet misread 12 of 196 English tables in it.
 */
export async function guessEncoding(bytes: Uint8Array): Promise<string> {
  const matches = (await import('chardet')).default.analyse(bytes);
  const western = matches.find(({ name }) => name === 'windows-1252' || name === 'ISO-8859-1')?.confidence ?? 0;
  const best =
    bytes.filter((byte) => byte > 127).length > 2 && matches.find(({ confidence }) => confidence > western + 5);
  return new TextDecoder(best ? best.name : 'windows-1252').encoding;
}

/** A whole file as text, and the encoding that was guessed for it, if one had to be. */
export async function decodeText(bytes: Uint8Array): Promise<{ text: string; guessed: string | null }> {
  const known = announcedEncoding(bytes)?.encoding ?? (isUtf8(bytes) ? 'utf-8' : null);
  const decoder = new TextDecoder(known ?? (await guessEncoding(bytes)));
  // Without `stream`, Node reads Windows-1252 as Latin-1 and loses the euro sign and curly quotes.
  return { text: decoder.decode(bytes, { stream: true }) + decoder.decode(), guessed: known ? null : decoder.encoding };
}
