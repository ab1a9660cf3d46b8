import { type CodeBlock, fencedBlocks, lastIndentedBlock } from './code-blocks.ts';
import { type ReplyFormat, Unusable } from './reply-format.ts';

const OTHER_LABELS: Record<string, string[]> = {
  bash: ['sh', 'shell'],
  cpp: ['c++'],
  csharp: ['cs', 'c#'],
  go: ['golang'],
  javascript: ['js', 'jsx'],
  kotlin: ['kt'],
  python: ['py', 'python3'],
  ruby: ['rb'],
  rust: ['rs'],
  sql: ['sqlite', 'tsql', 't-sql', 'bigquery', 'mysql', 'postgres', 'postgresql', 'pgsql', 'plpgsql'],
  typescript: ['ts', 'tsx'],
};
/** The line that leads into a block which shows what the code does. */
const INTRODUCES_OUTPUT = /\b(?:output|prints|result|usage|run it|to run)\b[^\n]{0,40}\s*$/i;
/** A heading or a sentence that leads into a block which only calls, tests or runs the code before it. */
const INTRODUCES_USE =
  /^[\s#*_\d.]*(?:(?:here(?:'s| is) (?:an? |some )?|for )?(?:(?:example|sample)s?(?: (?:usage|use|output|call))?|usage(?: examples?)?|tests?(?: cases?)?|(?:expected )?output)[\s:*_]*$|(?:here(?:'s| is) )?(?:how )?(?:to|you can(?: then)?) (?:use|run|call|test) (?:it|this|the|these|them)\b|(?:run|call|use|test) it\b)/i;
/** The same in other words, or else a new version. */
const MAY_INTRODUCE_USE = /\b(?:example|usage|run|call|use|test)\b/i;
const SENTENCE = /^\p{Lu}[\p{Ll}' ][^=;{}]*[:.!?]$/u;

/** Asks for a program in one fenced block. */
export function codeFormat(language: string): ReplyFormat {
  const labels = [language, ...(OTHER_LABELS[language] ?? [])];
  const missing = new Unusable(
    `held no ${language} code block`,
    `That reply does not end with a code block labelled ${language}. Answer again, with the code in one such block.`,
  );
  const unclear = new Unusable(
    'left it unclear where its code begins and ends',
    `It is unclear which fences of that reply enclose the code. Answer again, with one block that opens with \`\`\`\`${language} and closes with \`\`\`\`.`,
  );

  function find(text: string): string | Unusable {
    const all = fencedBlocks(text, language);
    const first = all.findIndex(({ label }) => labels.includes(label));
    const followsCode = (block: CodeBlock): boolean => first >= 0 && all.indexOf(block) > first;
    const blocks = all.filter(
      (block, index) => index === 0 || !(isAside(block) || (followsCode(block) && showsUse(block))),
    );
    if (blocks.length === 0) return indentedCode(text) ?? missing;
    const labelled = blocks.findLastIndex(({ label }) => labels.includes(label));
    const [block, ...rivals] = blocks.filter(({ label }, index) => index === labelled || (index > labelled && !label));
    if (!block) return missing;
    // A later block with no label may be a better version, or the rest of code that held a fence.
    if (rivals.length > 0 || block.end === 'unclear') return unclear;
    if (followsCode(block) && MAY_INTRODUCE_USE.test(lastLineOf(block.lead))) return unclear;
    return block.end === 'closed' ? block.code : (unclosedCode(block) ?? unclear);
  }

  return {
    instructions: [
      `* Answer with ${language} code that follows the usual conventions of the language.`,
      `* Put it in a fenced code block labelled ${language}, which opens with \`\`\`${language}.`,
      '* Give one code block and no more.',
    ].join('\n'),
    expect: { format: 'code', language },
    language,
    read(text) {
      const code = find(text);
      // The first line keeps its indentation, which matters to COBOL and to a Python fragment.
      return code instanceof Unusable ? code : code.replace(/^\s*\n/, '').trimEnd() || missing;
    },
  };
}

/** A sample of the code's output, or a closing fence that was written twice. */
function isAside({ label, lead, code, end }: CodeBlock): boolean {
  return !label && (end === 'closed' ? INTRODUCES_OUTPUT.test(lead) : (lead + code).trim() === '');
}

function showsUse({ lead, end }: CodeBlock): boolean {
  return end === 'closed' && INTRODUCES_USE.test(lastLineOf(lead));
}

function lastLineOf(text: string): string {
  return text.trimEnd().split('\n').at(-1) ?? '';
}

function unclosedCode({ label, lead, code }: CodeBlock): string | undefined {
  // A lone bare fence after other text may as well close a block as open one.
  if (!label && lead.trim() !== '') return undefined;
  const inner = code.trimEnd().replace(/(?<!`)`{3,}$/, '');
  const endsInProse = SENTENCE.test(inner.split(/\n\s*\n/).at(-1) ?? '');
  return endsInProse || /```\s*$/m.test(inner) ? undefined : inner;
}

/** An indented block counts only after prose. Otherwise it is the tail of code that has no fence. */
function indentedCode(text: string): string | undefined {
  const block = lastIndentedBlock(text);
  const isProse = (line: string): boolean => line === '' || SENTENCE.test(line);
  return block?.lead.split('\n').every((line) => isProse(line.trimEnd())) ? block.code : undefined;
}
