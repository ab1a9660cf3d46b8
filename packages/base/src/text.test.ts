import { expect, test } from 'vitest';
import { decodeText } from './text.ts';

const TEXT = 'name: Café 5 €';

test.each([
  ['UTF-8', Buffer.from(TEXT)],
  ['UTF-8 with a mark', Buffer.from(`\ufeff${TEXT}`)],
  ['UTF-16LE', Buffer.from(`\ufeff${TEXT}`, 'utf16le')],
  ['UTF-16BE without a mark', Buffer.from(TEXT, 'utf16le').swap16()],
  ['Windows-1252', Buffer.from(TEXT.replace('€', '\x80'), 'latin1')],
])('%s is decoded', async (_, bytes) => expect((await decodeText(bytes)).text).toBe(TEXT));
