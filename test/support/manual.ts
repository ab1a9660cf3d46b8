import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../../scripts/bundle.mjs';

export interface Block {
  language: string;
  code: string;
  /** Set when the line above the block is only a file's name and a colon. */
  file: string | undefined;
  /** Set by `no-run` after the language, for what needs an account, a key or hours. */
  isInert: boolean;
}

const BLOCK = /(?:^`([^`\n]+)`:\n\n)?^```(\w+)( no-run)?\n(.*?)^```$/gms;

export function readPage(path: string) {
  const text = readFileSync(join(root, path), 'utf8');
  const blocks: Block[] = [...text.matchAll(BLOCK)].map(([, file, language, inert, code]) => ({
    language: language!,
    code: code!,
    file,
    isInert: Boolean(inert),
  }));
  return { path, blocks, prose: text.replace(/^```.*?^```$/gms, '') };
}

export const PAGES = [
  'README.md',
  ...readdirSync(join(root, 'docs'), { recursive: true, encoding: 'utf8' }).map((name) => `docs/${name}`),
]
  .filter((path) => path.endsWith('.md'))
  .map(readPage);
