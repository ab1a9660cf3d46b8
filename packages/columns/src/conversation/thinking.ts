import { fencedBlocks } from './code-blocks.ts';

/** The marks that models put around their reasoning. They reach us when the server has no parser for them. */
const MARKS = [
  ['<think>', '</think>'],
  ['<seed:think>', '</seed:think>'],
  ['[THINK]', '[/THINK]'],
  ['◁think▷', '◁/think▷'],
  ['<|channel>thought', '<channel|>'],
  ['<|channel|>analysis<|message|>', '<|end|><|start|>assistant<|channel|>final<|message|>'],
] as const;
/** A reply that ends its reasoning more often than this is going round in circles. */
const MOST_THOUGHTS = 8;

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
  const thoughts: string[] = [];
  let rest = text;
  while (thoughts.length <= MOST_THOUGHTS) {
    const first = firstThought(rest, language);
    if (!first) return cut(thoughts.join('\n\n'), rest);
    thoughts.push(first.thinking.trim());
    rest = first.answer.replace(/^\s*\n/, '');
  }
  return cut(text, '');
}

function firstThought(text: string, language?: string): Thought | undefined {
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
  return undefined;
}

function cut(thinking: string, answer: string): Thought {
  return { thinking: thinking.trim(), answer };
}

/** Whether a mark is a word of a sentence, or lies in a string or a line of code. */
function isQuoted(before: string, after: string): boolean {
  // Chat templates put a blank line after the mark, whatever the reasoning's last line holds.
  if (/^\r?\n\r?\n/.test(after) && /\S$/.test(before)) return false;
  const line = before.slice(before.lastIndexOf('\n') + 1).replace(/\\./g, '');
  const leavesOpen = (quote: string): boolean => line.split(quote).length % 2 === 0;
  const goesOn = line === '' ? /^(?: +\p{Ll}|[.,;:)])/u : /^(?: +\S|[.,;:)'’”])/;
  const isWord = /(?:^|[ ('‘“])$/.test(line) && goesOn.test(after) && before.trim() !== '';
  return isWord || leavesOpen('"') || leavesOpen('`') || /^(?: {4}|\t)/.test(line);
}
