import { fencedBlocks } from './code-blocks.ts';

/** The marks that models put around their reasoning. They reach us when the server has no parser for them. */
const MARKS = [
  ['<think>', '</think>'],
  ['<seed:think>', '</seed:think>'],
  ['[THINK]', '[/THINK]'],
  ['◁think▷', '◁/think▷'],
] as const;

export interface Thought {
  /** Empty if there was none. */
  thinking: string;
  answer: string;
}

/**
 * Parts the reasoning that opens a reply from its answer. Marks that the answer only quotes stay in it. `language` is
 * that of the code that was asked for.
 */
export function splitThinking(text: string, language?: string): Thought {
  const lead = text.trimStart();
  for (const [opening, closing] of MARKS) {
    if (lead.startsWith(opening)) {
      const end = lead.indexOf(closing);
      return cut(
        lead.slice(opening.length, end < 0 ? undefined : end),
        end < 0 ? '' : lead.slice(end + closing.length),
      );
    }
  }
  // A chat template may put the opening mark in the prompt, so that the reply holds only the closing one.
  for (const [opening, closing] of MARKS) {
    const end = text.indexOf(closing);
    if (end < 0) continue;
    const [before, after] = [text.slice(0, end), text.slice(end + closing.length)];
    if (before.includes(opening) || isQuoted(before, after)) continue;
    const blocks = fencedBlocks(text, language).filter((block) => block.end === 'closed');
    if (!blocks.some(({ span }) => span[0] <= end && end < span[1])) return cut(before, after);
  }
  return { thinking: '', answer: text };
}

function cut(thinking: string, answer: string): Thought {
  return { thinking: thinking.trim(), answer: answer.replace(/^\s*\n/, '') };
}

/** Whether a mark is a word of a sentence, or lies in a string or a line of code. */
function isQuoted(before: string, after: string): boolean {
  const line = before.slice(before.lastIndexOf('\n') + 1).replace(/\\./g, '');
  const leavesOpen = (quote: string): boolean => line.split(quote).length % 2 === 0;
  const isWord = (/[ ('‘“]$/.test(line) || line === '') && /^(?: +\S|[.,;:)'’”])/.test(after) && before.trim() !== '';
  return isWord || leavesOpen('"') || leavesOpen('`') || /^(?: {4}|\t)/.test(line);
}
