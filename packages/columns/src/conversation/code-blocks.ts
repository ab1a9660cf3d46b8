import { literalFinder } from './code-literals.ts';

export interface CodeBlock {
  /** The first word after the opening fence, in lower case; empty if there is none. */
  label: string;
  code: string;
  /** The text between the block before and this one. */
  lead: string;
  /** `open`: it runs to the end of the reply. `unclear`: it does, over fences that may have been meant to end it. */
  end: 'closed' | 'open' | 'unclear';
  /** The offsets between which its code lies in the reply. */
  span: [number, number];
}

interface Fence {
  mark: string;
  label: string;
  /** What stands before it on its line. */
  margin: string;
  /** Where its line starts, and where the next one does. */
  start: number;
  next: number;
}

/** A fence may follow spaces, a list's bullet or, if it has a label, a sentence. */
const FENCE =
  /(?<![^\n])([ \t]*(?:(?:[-*+]|\d{1,9}[.)]) +)?|[^`\n]*[:.!] *(?=`{3,}\w+\s*?\n))(`{3,}(?![^\n]*`)|~{3,})[ \t]*(\S*)[^\n]*\n?/g;
/** More are the work of a model that is stuck in a loop, and weighing each against the others would take minutes. */
const MOST_FENCES = 500;
const INDENT = /^(?: {4}|\t)/;

/**
 * A reply's fenced blocks. Models seldom lengthen a fence around code that holds one, as CommonMark asks. So a fence
 * ends no block if it is in one of the program's strings or comments, or closes a labelled fence inside the block.
 */
export function fencedBlocks(text: string, language = ''): CodeBlock[] {
  const fences = Array.from(text.matchAll(FENCE), (match): Fence => {
    const [line, margin = '', mark = '', label = ''] = match;
    return { mark, label: label.toLowerCase(), margin, start: match.index, next: match.index + line.length };
  });
  if (fences.length > MOST_FENCES) return [{ label: '', code: text, lead: '', end: 'unclear', span: [0, text.length] }];
  const blocks: CodeBlock[] = [];
  let from = 0;
  for (const [index, opening] of fences.entries()) {
    if (opening.start < from) continue;
    const rivals = fences.slice(index + 1).filter((fence) => isRival(fence, opening));
    const closing = closingAmong(rivals, literalFinder(text, opening.next, language));
    const body = text.slice(opening.next, closing?.start).replace(/\r?\n$/, '');
    blocks.push({
      label: opening.label,
      code: dedented(body, opening.margin.length),
      lead: text.slice(from, opening.start) + opening.margin,
      end: closing ? 'closed' : rivals.length > 0 ? 'unclear' : 'open',
      span: [opening.next, closing?.start ?? text.length],
    });
    from = closing?.next ?? text.length;
  }
  return blocks;
}

/** The last run of indented lines that follows a blank one. */
export function lastIndentedBlock(text: string): Pick<CodeBlock, 'code' | 'lead'> | undefined {
  const lines = text.split('\n');
  let last: { start: number; lines: string[] } | undefined;
  let open = false;
  let afterBlank = true;
  for (const [index, line] of lines.entries()) {
    const blank = line.trim() === '';
    if (!blank && !INDENT.test(line)) open = false;
    else if (!blank && !open && afterBlank) [open, last] = [true, { start: index, lines: [] }];
    if (open) last?.lines.push(line.replace(INDENT, ''));
    afterBlank = blank;
  }
  return last && { code: last.lines.join('\n'), lead: lines.slice(0, last.start).join('\n') };
}

/** A fence that, by its length and place, could end the block. */
function isRival({ mark, margin }: Fence, opening: Fence): boolean {
  return mark.startsWith(opening.mark) && margin.trim() === '' && margin.length < opening.margin.length + 4;
}

function closingAmong(rivals: Fence[], isInLiteral: (offset: number) => boolean): Fence | undefined {
  // With one rival there is nothing to weigh, and a quote in the prose after it can't mislead.
  if (rivals.length === 1 && !rivals[0]?.label) return rivals[0];
  let depth = 0;
  return rivals.find(({ label, start }) => !isInLiteral(start) && (depth += label ? 1 : -1) < 0);
}

/** Takes off the fence's own indentation, if every line has it. */
function dedented(code: string, width: number): string {
  const lines = code.split('\n');
  if (width === 0 || lines.some((line) => line.slice(0, width).trim() !== '')) return code;
  return lines.map((line) => line.slice(width)).join('\n');
}
