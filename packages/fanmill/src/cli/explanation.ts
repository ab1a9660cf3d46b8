/** An explanation for a person. */
import { clipped, counted, type Row } from '#base';
import type { CellDetail, ExplainedRow, Explanation, RefusedReply, RowState } from '#schema';
import { placeOf, whyFiltered } from './origins.ts';
import { fieldLines } from './records.ts';
import type { Look, Style } from './terminal.ts';
import { grouped, indented, oneLine, safe } from '../text.ts';
import { wrap } from './wrap.ts';

interface ExplanationLook extends Look {
  /** The most characters to show of a prompt, a reply or a stack. */
  longest?: number;
}

const BRIEF_CHARACTERS = 1200;
const STATES: Record<RowState, [style: Style, meaning: string]> = {
  produced: ['green', ''],
  failed: ['red', ''],
  rejected: ['yellow', 'No attempt passed the check. These are the cells of the last.'],
  filtered: ['yellow', 'It was finished and then left out: by a processor or a callback, or as surplus.'],
  cancelled: ['yellow', 'The run stopped before it was finished. A resume finishes it.'],
  pending: ['cyan', 'The run is still going.'],
};

export function explanationLines(
  { seed_record_id, source_row_index, stages }: Explanation,
  look: ExplanationLook,
): string[] {
  const { paint } = look;
  const id = seed_record_id === null ? '' : ` ${oneLine(seed_record_id, 80)}`;
  const title =
    source_row_index === null ? [] : [paint('bold', `Record${id}`) + paint('dim', ` (source row ${source_row_index})`)];
  const body = stages.flatMap(({ stage, counts, rows, filtered = [] }, index) => {
    const name = stage === undefined ? '' : `${oneLine(stage)} / `;
    if (rows.length + filtered.length === 0)
      return ['', `${name}${index === 0 ? 'not among the rows that were requested' : 'no row of it got here'}`];
    const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
    const states = Object.entries(counts).map(([state, count]) => `${grouped(count)} ${state}`);
    const shown = total > rows.length + filtered.length ? `. The first ${rows.length + filtered.length} follow.` : '';
    const summary = total > 1 ? ['', `${name}${counted(total, 'row')}: ${states.join(', ')}${shown}`] : [];
    const removed = filtered.flatMap((row) => [
      '',
      `${paint('bold', `${name}${placeOf(row) || 'the record'}:`)} ${paint('yellow', 'filtered')} (${whyFiltered(row)})`,
    ]);
    return [...summary, ...rows.flatMap((row) => rowLines(name, row, look)), ...removed];
  });
  return [...title, ...body.slice(title.length > 0 ? 0 : 1)];
}

/** The failed rows alone, and briefly, for a preview. */
export function failedRowLines(explanations: Explanation[], look: ExplanationLook): string[] {
  const brief = { ...look, longest: BRIEF_CHARACTERS };
  return explanations.flatMap(({ seed_record_id: id, stages }) =>
    stages.flatMap(({ stage, rows }) => {
      const name = [stage, id].flatMap((part) => (part == null ? [] : `${oneLine(part, 40)} / `)).join('');
      return rows.flatMap((row) => (row.failure ? rowLines(name, row, brief) : []));
    }),
  );
}

/** `name` leads its first line. */
function rowLines(name: string, row: ExplainedRow, look: ExplanationLook): string[] {
  const { paint, width } = look;
  const { seed_row_index, state, attempts, failure, cells, detail } = row;
  const [style, meaning] = STATES[state];
  const cause = failure
    ? ` in ${oneLine(failure.column ?? (failure.failure_kind === 'batch_lost' ? 'its batch' : 'the reshape'))} (${failure.failure_kind})`
    : '';
  const tries = attempts && attempts > 1 ? ` after ${counted(attempts, 'attempt')}` : '';
  const said = safe(failure?.reason ?? meaning);
  const fields = fieldLines(cells as Row, { paint, width: width - 4, accent: 'cyan' });
  const parts: Part[] = [[failure ? 'Cells so far' : 'Cells', fields], ...(detail ? detailParts(detail, look) : [])];
  return [
    '',
    `${paint('bold', `${name}${[`row ${seed_row_index}`, placeOf(row)].filter(Boolean).join(', ')}:`)} ${paint(style, state)}${cause}${tries}`,
    ...indented(said ? wrap(said, width - 2) : []),
    ...parts.flatMap(([heading, lines]) =>
      lines.length > 0
        ? ['', ...indented([...wrap(heading, width - 2).map((line) => paint('bold', line)), ...indented(lines)])]
        : [],
    ),
  ];
}

type Part = [heading: string, lines: string[]];

function detailParts(detail: CellDetail, { paint, width, longest = Infinity }: ExplanationLook): Part[] {
  const { system_prompt, prompt, rendered, replies = [], provider_message, error } = detail;
  const quoted = (text: string | undefined): string[] => {
    if (text === undefined) return [];
    const lines = wrap(safe(clipped(text, longest).replaceAll('\r\n', '\n')), width - 6);
    return lines.map((line) => `${paint('dim', '│')} ${line}`.trimEnd());
  };
  // A stack begins or ends with the type and the message.
  const thrown =
    error && (error.stack.includes(error.message) && error.stack ? error.stack : `${error.message}\n${error.stack}`);
  return [
    ['System prompt', quoted(system_prompt)],
    ['Prompt', quoted(prompt)],
    ['It rendered as', quoted(rendered)],
    ...alike(replies).flatMap(({ reply, numbers }): Part[] => [
      [`${numbers}: ${oneLine(reply.refused)}`, quoted(reply.text)],
      ['Its reasoning', quoted(reply.reasoning)],
    ]),
    ["The provider's message", quoted(provider_message)],
    [`Error: ${oneLine(error?.type ?? '')}`, quoted(thrown?.trimEnd())],
  ];
}

/** Replies that are the same as the one before are shown once. */
function alike(replies: RefusedReply[]): { reply: RefusedReply; numbers: string }[] {
  const same = (a: RefusedReply, b?: RefusedReply): boolean => a.text === b?.text && a.refused === b.refused;
  return replies.flatMap((reply, first) => {
    if (same(reply, replies[first - 1])) return [];
    let last = first;
    while (same(reply, replies[last + 1])) last++;
    return [{ reply, numbers: last === first ? `Reply ${first + 1}` : `Replies ${first + 1} to ${last + 1}` }];
  });
}
