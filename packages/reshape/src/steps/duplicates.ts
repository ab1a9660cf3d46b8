/**
 * Finds the rows that match an earlier row which stays. No task compares all pairs or holds more than a slice:
 * rows post their keys, each key's bucket proposes pairs, and the earlier row's slice judges them.
 */
import { range } from '#base';
import type { Store } from '#store';
import { BIT_WORDS, type Matcher } from '../match/matcher.ts';
import { Neighbours, POSTING_WORDS } from '../match/neighbours.ts';
import { type Parcel, receive, receiveAll, receiveWords, Sender, WordSender } from '../spill/exchange.ts';
import { type Slice, sliceAt, visit } from '../spill/pages.ts';
import { alone, inParallel, type Program } from '../spill/phases.ts';
import type { Workspace } from '../spill/workspace.ts';
import type { Entry, Origin } from './step.ts';

export interface Search {
  /** Rows that stay whatever they match. Their positions come first. */
  fixed: Slice<Entry>[];
  fresh: Slice<Entry>[];
  /** Whether a fresh row is also held against the fresh rows before it. */
  amongThemselves: boolean;
  matcherIn: (store: Store) => Promise<Matcher>;
}

export interface Duplicate {
  match: Origin;
  similarity: number;
}

type Question = [position: number, content: string, candidates: number[]];
export type Match = [position: number, earlier: number, duplicate: Duplicate];

/** A row is compared in full with this many of its closest candidates, and as many of its first. */
const CANDIDATES = 3;
const PAIR_WORDS = 3;

/** Gives one match for each duplicate, sent to its fresh slice. */
export function* findDuplicates(search: Search): Program<Parcel<Match>[]> {
  const slices = [...search.fixed, ...search.fresh];
  const postings = (yield* inParallel(slices, (slice, space) => post(search, space, slice, slices.length))).flat();
  const pairs = (yield* inParallel(range(0, slices.length), (bucket, space) =>
    pair(search, space, postings, bucket),
  )).flat();
  if (pairs.length === 0) return [];
  const questions = (yield* inParallel(search.fresh, (_, space, task) => ask(search, space, pairs, task))).flat();
  const matches = (yield* inParallel(slices, (slice, space, task) =>
    judge(search, space, slice, receive(space.store, questions, task)),
  )).flat();
  if (matches.length === 0) return [];
  return yield* alone((space) => settle(search, space, matches));
}

/** By position. */
export async function readDuplicates(
  store: Store,
  found: Parcel<Match>[],
  slice: number,
): Promise<Map<number, Duplicate>> {
  return new Map((await receiveAll(store, found, slice)).map(([position, , duplicate]) => [position, duplicate]));
}

async function post(
  search: Search,
  space: Workspace,
  slice: Slice<Entry>,
  buckets: number,
): Promise<Parcel<Int32Array>[]> {
  const matcher = await search.matcherIn(space.store);
  const sender = new WordSender(space, buckets, slice.rows * matcher.keys * POSTING_WORDS);
  const posting = new Int32Array(POSTING_WORDS);
  await visit(space.store, slice, ({ row }, position) => {
    const content = matcher.content(row);
    for (const { keys, bits } of content === null ? [] : matcher.sketches(content)) {
      posting[1] = position;
      posting.set(bits, POSTING_WORDS - BIT_WORDS);
      for (let key = 0; key < matcher.keys; key++) {
        posting[0] = keys[2 * key] as number;
        sender.send(((keys[2 * key + 1] as number) >>> 1) % buckets, posting);
      }
    }
  });
  return sender.close();
}

/** Sends each pair, as its later position, its earlier one and their distance, to the slice of the later. */
async function pair(
  { fresh, amongThemselves, matcherIn }: Search,
  space: Workspace,
  postings: Parcel<Int32Array>[],
  bucket: number,
): Promise<Parcel<Int32Array>[]> {
  const neighbours = new Neighbours(await matcherIn(space.store));
  const sender = new WordSender(space, fresh.length);
  const firstFresh = (fresh[0] as Slice<Entry>).start;
  const found = new Int32Array(PAIR_WORDS);
  const report = (earlier: number, distance: number): void => {
    found[1] = earlier;
    found[2] = distance;
    if ((found[0] as number) >= firstFresh) sender.send(sliceAt(fresh, found[0] as number), found);
  };
  for await (const words of receiveWords(space.store, postings, bucket)) {
    for (let at = 0; at < words.length; at += POSTING_WORDS) {
      const position = words[at + 1] as number;
      found[0] = position;
      const isCopy = neighbours.find(words, at, report);
      if (!isCopy && (amongThemselves || position < firstFresh)) neighbours.add(words, at);
    }
  }
  return sender.close();
}

/** Sends each row's content to the slices of its likeliest candidates. */
async function ask(
  search: Search,
  space: Workspace,
  pairs: Parcel<Int32Array>[],
  task: number,
): Promise<Parcel<Question>[]> {
  const matcher = await search.matcherIn(space.store);
  const slices = [...search.fixed, ...search.fresh];
  const distances = new Map<number, Map<number, number>>();
  for await (const words of receiveWords(space.store, pairs, task)) {
    for (let at = 0; at < words.length; at += PAIR_WORDS) {
      const [position, earlier, distance] = [words[at] as number, words[at + 1] as number, words[at + 2] as number];
      const known = distances.get(position) ?? new Map<number, number>();
      distances.set(position, known.set(earlier, Math.min(distance, known.get(earlier) ?? Infinity)));
    }
  }
  const sender = new Sender<Question>(space, slices.length);
  await visit(space.store, search.fresh[task] as Slice<Entry>, async ({ row }, position) => {
    const known = distances.get(position);
    if (!known) return;
    const first = [...known].sort(([a], [b]) => a - b);
    const closest = first.toSorted(([, a], [, b]) => a - b);
    const chosen = new Set(
      [...first.slice(0, CANDIDATES), ...closest.slice(0, CANDIDATES)].map(([earlier]) => earlier),
    );
    const content = matcher.content(row) as string;
    for (const slice of new Set([...chosen].map((earlier) => sliceAt(slices, earlier)))) {
      await sender.send(slice, [
        position,
        content,
        [...chosen].filter((earlier) => sliceAt(slices, earlier) === slice),
      ]);
    }
  });
  return sender.close();
}

async function judge(
  { fresh, matcherIn }: Search,
  space: Workspace,
  slice: Slice<Entry>,
  questions: AsyncIterable<Question[]>,
): Promise<Parcel<Match>[]> {
  const matcher = await matcherIn(space.store);
  const entries: Entry[] = [];
  await visit(space.store, slice, (entry) => void entries.push(entry));
  const sender = new Sender<Match>(space, fresh.length);
  for await (const page of questions) {
    for (const [position, content, candidates] of page) {
      const similarityTo = matcher.comparer(content);
      for (const earlier of candidates) {
        const { row, origin } = entries[earlier - slice.start] as Entry;
        const similarity = similarityTo(matcher.content(row) as string);
        if (similarity === null) continue;
        const duplicate = { match: origin, similarity: Math.round(similarity * 1e4) / 1e4 };
        await sender.send(sliceAt(fresh, position), [position, earlier, duplicate]);
      }
    }
  }
  return sender.close();
}

/**
 * Keeps one match for each duplicate, and only one whose earlier row stays: if A is like B and B like C, removing B must
 * not also remove C. It holds one bit for each row.
 */
async function settle({ fresh }: Search, space: Workspace, matches: Parcel<Match>[]): Promise<Parcel<Match>[]> {
  const last = fresh.at(-1) as Slice<Entry>;
  const gone = new Uint8Array(Math.ceil((last.start + last.rows) / 8));
  const isGone = (position: number): boolean => ((gone[position >> 3] as number) & (1 << (position & 7))) !== 0;
  const sender = new Sender<Match>(space, fresh.length);
  for (const slice of fresh.keys()) {
    const found = await receiveAll(space.store, matches, slice);
    for (const match of found.sort((a, b) => a[0] - b[0] || b[2].similarity - a[2].similarity || a[1] - b[1])) {
      const [position, earlier] = match;
      if (isGone(position) || isGone(earlier)) continue;
      gone[position >> 3] = (gone[position >> 3] as number) | (1 << (position & 7));
      await sender.send(slice, match);
    }
  }
  return sender.close();
}
