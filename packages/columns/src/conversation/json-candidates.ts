import { type ReadJson, readJsonAt } from './lenient-json.ts';

/** A place in a reply that holds JSON, or was meant to. */
export type Candidate = ReadJson & {
  /** Its first character, which tells objects from lists. */
  opener: string;
  /** `fenced` is under the label `json`. `apart` has its lines to itself, or follows a colon and ends its line. */
  place: 'fenced' | 'apart' | 'inline';
};

const LANDMARK = /(?:`{3,}|~{3,})[ \t]*(json[c5]?\b)?[ \t]*(\r?\n)?|[[{]/gi;
const JSON_FENCE = /^[ \t]*(?:`{3,}|~{3,})[ \t]*(json[c5]?\b)[ \t]*(\r?\n)?/gim;
const FENCE_END = /(?:\s|\/\/.*\n)*(?:`{3,}|~{3,}|$)/y;
const LINE_END = /[.!]?[ \t]*(?:\r?\n|$)/y;
const LINE_START_OR_COLON = /(?<=(?:^|[\n:])[ \t]*)/y;
/** What follows a value that is only a part of a larger, broken one. */
const MORE_JSON = /\s*(?:[}\]]|,\s*(?:["'][^\n]*["']\s*:|[[{]\s*["'{[]))/y;
/** `[1]`, `[2, 3]`, `[ ]` and `{}` are common in prose. */
const PROSE_BRACKETS = /^(?:\[[\d\s,]*\]|\{\s*\})$/;

/** The JSON in a reply, in order. Brackets that belong to the prose are left out. */
export function candidatesIn(text: string): Candidate[] {
  const whole = readJsonAt(text, 0);
  if (!whole.fault && whole.end === text.length) return [{ ...whole, opener: text.charAt(0), place: 'apart' }];

  const candidates: Candidate[] = [];
  const listsInProse: Candidate[] = [];
  let landmarks = LANDMARK;
  for (let at = 0; ; ) {
    landmarks.lastIndex = at;
    const landmark = landmarks.exec(text);
    if (!landmark) return candidates.length > 0 ? candidates : listsInProse;
    at = landmarks.lastIndex;
    const [mark, label, lineBreak] = landmark;
    const candidate = mark.length === 1 ? unfenced(text, landmark.index) : fenced(text, at, label, lineBreak);
    if (!candidate) continue;
    const source = text.slice(landmark.index, candidate.end);
    if (candidate.place !== 'inline' || !PROSE_BRACKETS.test(source)) candidates.push(candidate);
    else if (source.includes(',')) listsInProse.push(candidate);
    // Nobody can say where broken JSON ends, so only a new fence is sure to lie outside it.
    if (candidate.fault) landmarks = JSON_FENCE;
    else at = candidate.end;
  }
}

function fenced(text: string, start: number, label?: string, lineBreak?: string): Candidate | undefined {
  const read = readJsonAt(text, start);
  const opener = text.slice(start, read.end).trimStart().charAt(0);
  const end = read.fault ? undefined : endOf(FENCE_END, text, read.end);
  if (end !== undefined) return { ...read, end, opener, place: label ? 'fenced' : 'apart' };
  // A sentence may speak of a json fence, and a fence with no label may be the end of a block.
  if (!label || !lineBreak) return undefined;
  const fault = read.fault === 'cut_off' && !/["[{]/.test(opener) ? 'broken' : (read.fault ?? 'broken');
  return { fault, end: read.end, opener, place: 'fenced' };
}

function unfenced(text: string, start: number): Candidate | undefined {
  const read = readJsonAt(text, start);
  const opener = text.charAt(start);
  if (read.fault) {
    const beganAsJson = read.fault !== 'broken' || /["'“:[{]/.test(text.slice(start + 1, read.end));
    return beganAsJson ? { ...read, opener, place: 'inline' } : undefined;
  }
  const has = (pattern: RegExp, at: number): boolean => endOf(pattern, text, at) !== undefined;
  const isCitation = PROSE_BRACKETS.test(text.slice(start, read.end)) && !has(LINE_START_OR_COLON, start);
  const isPart = has(MORE_JSON, read.end) && !isCitation;
  if (isPart) return { fault: 'broken', end: read.end, opener, place: 'inline' };
  return { ...read, opener, place: has(LINE_START_OR_COLON, start) && has(LINE_END, read.end) ? 'apart' : 'inline' };
}

function endOf(sticky: RegExp, text: string, at: number): number | undefined {
  sticky.lastIndex = at;
  return sticky.test(text) ? sticky.lastIndex : undefined;
}
