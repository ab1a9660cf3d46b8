import { counted, parseJson, type Row, stringifyJson, type Value } from '#base';
import { type FailureKind, LIMITS, type ReshapeStepOf } from '#schema';
import { type Page, PageWriter } from '../spill/pages.ts';
import { compareKeys, type SortKey, type Unsorted, UnsortedWriter } from '../spill/sort.ts';
import type { Workspace } from '../spill/workspace.ts';
import { recordOf } from './rows.ts';
import type { Entry, Lost, Member, Merged, Origin } from './step.ts';

export type GroupRules = ReshapeStepOf<'group'> & { depth: number };

/** Says that a row with this key was `lost`, or that an earlier intake `made` its group. */
export interface Notice {
  key: string;
  is: 'lost' | 'made';
  origin: Origin;
}

export interface Gathered {
  groups: Unsorted<Entry | Lost>;
  held: Page<Member>[];
  merged: Page<Merged>[];
  /** The groups that were run although rows were lost, and those that an earlier intake had begun. */
  short: number;
  divided: number;
}

interface Group {
  key: string;
  /** The position of its first member. */
  first: number;
  arrived: number;
  missing: number;
  wasMade: boolean;
  isTooLarge: boolean;
  /** The row that is being filled: its number, members and size, and a row of each record in it. */
  part: number;
  members: Member[];
  bytes: number;
  records: Map<number | string, Origin> | Origin | null;
}

/** Groups with no member at all come after the others. */
const PAST_ALL_ROWS = 2 ** 40;

/** Builds the groups of one bucket. It holds one unfinished row for each key, and no member of a lost group. */
export class Gatherer {
  readonly #rules: GroupRules;
  readonly #groups = new Map<string, Group>();
  readonly #late = new Map<string, Member[]>();
  readonly #ended: UnsortedWriter<Entry | Lost>;
  readonly #held: PageWriter<Member>;
  readonly #merged: PageWriter<Merged>;

  constructor(rules: GroupRules, workspace: Workspace) {
    this.#rules = rules;
    this.#ended = new UnsortedWriter(workspace);
    this.#held = new PageWriter(workspace);
    this.#merged = new PageWriter(workspace);
  }

  notice({ key, is, origin }: Notice): void {
    const group = this.#group(key);
    if (is === 'made') group.wasMade = true;
    else group.missing++;
    if (is === 'lost') noteRecord(group, origin);
  }

  /** A member that a retry may have recovered. It is held back, and merged by origin among those that `add` gives. */
  addLate(member: Member): void {
    const waiting = this.#late.get(member.key);
    if (waiting) waiting.push(member);
    else this.#late.set(member.key, [member]);
  }

  async add(member: Member): Promise<void> {
    const waiting = this.#late.get(member.key) ?? [];
    while (waiting[0] && compareKeys(lineage(waiting[0]), lineage(member)) < 0)
      await this.#take(waiting.shift() as Member);
    await this.#take(member);
  }

  async close(): Promise<Gathered> {
    for (const waiting of this.#late.values()) for (const member of waiting) await this.#take(member);
    const counts = { short: 0, divided: 0 };
    for (const group of this.#groups.values()) {
      const { arrived, missing, wasMade } = group;
      if (wasMade && arrived === 0 && !this.#isShort(group)) continue;
      if (group.isTooLarge) {
        const limit = `${counted(LIMITS.groupRows, 'row')} or ${LIMITS.cellBytes / 2 ** 20} MiB`;
        await this.#lose(group, 'too_large', `the group is over the limit of ${limit}; set max_rows`);
      } else if (arrived === 0 || this.#isShort(group)) {
        const reason = `the group lacks ${counted(missing, 'row')} that failed earlier, and has ${arrived}`;
        await this.#lose(group, 'incomplete_group', reason);
      } else {
        if (group.members.length > 0) await this.#endPart(group);
        if (missing > 0) counts.short++;
        if (wasMade) counts.divided++;
      }
    }
    const [groups, held, merged] = [await this.#ended.close(), await this.#held.close(), await this.#merged.close()];
    return { groups, held, merged, ...counts };
  }

  #group(key: string): Group {
    let group = this.#groups.get(key);
    if (!group) {
      const progress = { first: PAST_ALL_ROWS, arrived: 0, missing: 0, wasMade: false, isTooLarge: false };
      group = { key, ...progress, part: 0, members: [], bytes: 0, records: null };
      this.#groups.set(key, group);
    }
    return group;
  }

  #isShort({ missing }: Group): boolean {
    return missing > 0 && this.#rules.on_incomplete === 'fail';
  }

  async #take(member: Member): Promise<void> {
    const group = this.#group(member.key);
    const { max_rows } = this.#rules;
    const bytes = stringifyJson(member.cells).length;
    const { length } = group.members;
    if (group.part === 0) group.first = Math.min(group.first, member.position);
    group.arrived++;
    if (
      length > 0 &&
      (length >= Math.min(max_rows ?? Infinity, LIMITS.groupRows) || group.bytes + bytes > LIMITS.cellBytes)
    ) {
      if (max_rows === null) group.isTooLarge = true;
      else await this.#endPart(group);
    }
    noteRecord(group, member.origin);
    group.members.push(member);
    group.bytes += bytes;
    if (group.isTooLarge || this.#isShort(group)) for (const one of group.members.splice(0)) await this.#held.add(one);
  }

  async #endPart(group: Group): Promise<void> {
    const row = { ...this.#keyCells(group), [this.#rules.as]: group.members.map(({ cells }) => cells) };
    const origin = await this.#originOf(group, this.#rules.max_rows === null ? [] : [group.part]);
    await this.#ended.add([group.first, group.part], { row, origin }, group.bytes);
    Object.assign(group, { part: group.part + 1, members: [], bytes: 0, records: null });
  }

  async #lose(group: Group, failure_kind: FailureKind, reason: string): Promise<void> {
    const origin = await this.#originOf(group, []);
    const place = group.arrived > 0 ? group.first : PAST_ALL_ROWS + (origin.source_row_index ?? 0);
    const lost = { row: this.#keyCells(group), origin, column: this.#rules.as, failure_kind, reason };
    await this.#ended.add([place, 0, group.key], lost);
  }

  #keyCells({ key }: Group): Row {
    const values = parseJson(key) as Value[];
    return Object.fromEntries(this.#rules.by.map((name, index) => [name, values[index] ?? null]));
  }

  async #originOf(group: Group, part: number[]): Promise<Origin> {
    const { records } = group;
    const group_key = this.#keyCells(group);
    const from = records instanceof Map ? [...records.values()] : [records as Origin];
    const only = from.length === 1 ? from[0] : undefined;
    const origin: Origin = only
      ? { ...only, path: [...(only.path ?? []).slice(0, this.#rules.depth), ...part] }
      : { source_row_index: null, seed_record_id: null, path: part };
    if (origin.source_row_index !== null) return origin;
    await this.#merged.add({ into: { ...origin, group_key }, from });
    return { ...origin, group_key };
  }
}

/** Most groups are of one record, and need no map. */
function noteRecord(group: Group, origin: Origin): void {
  const { records } = group;
  const name = (one: Origin): number | string =>
    one.group_key ? `${recordOf(one)} ${one.path?.join()}` : recordOf(one);
  if (records === null) group.records = origin;
  else if (records instanceof Map) {
    if (records.size < LIMITS.groupRows) records.set(name(origin), origin);
  } else if (name(records) !== name(origin)) group.records = new Map([records, origin].map((one) => [name(one), one]));
}

function lineage({ origin }: Member): SortKey {
  return [origin.source_row_index ?? origin.ancestor ?? PAST_ALL_ROWS, ...(origin.path ?? [])];
}
