import { getOwn, listOf, pickCells, range, type Row, sum } from '#base';
import type { ReshapeStepOf, Warning } from '#schema';
import { bucketOf, type Parcel, receive, Sender } from '../spill/exchange.ts';
import { PageWriter, partsOf, slicesOf, visit } from '../spill/pages.ts';
import { inParallel } from '../spill/phases.ts';
import { sort } from '../spill/sort.ts';
import { Gatherer, type GroupRules, type Notice } from './gatherer.ts';
import { keyOf } from './rows.ts';
import type { StepScope } from './scope.ts';
import type { Entry, Lost, Member, TableStep } from './step.ts';

/** `depth` is how many of a path's indices the key fixes. */
export function group(step: ReshapeStepOf<'group'>, scope: StepScope, depth: number): TableStep {
  const by = [...new Set(step.by)];
  const columns = [...new Set(step.columns)];
  const keyFields = by.map((name) => scope.column('by', name));
  const members = listOf({ kind: 'struct', fields: columns.map((name) => scope.column('columns', name)) });
  const rules: GroupRules = { ...step, by, depth };
  const keyIn = (row: Row): string => keyOf(by.map((name) => getOwn(row, name) ?? null));

  return {
    scope: 'table',
    fields: scope.adding(keyFields, [{ name: step.as, type: members }]),
    absorbsLosses: true,
    *run(input, { store, batchRows, before, lostBefore }) {
      const fresh = slicesOf(input, batchRows, before.rowsIn);
      const held = slicesOf(before.held, batchRows);
      const buckets = Math.max(1, fresh.length + held.length);

      // A key's notices reach its bucket before its members do.
      const notices = [
        ...lostBefore.map((read) => ({ read, is: 'lost' as const })),
        ...partsOf(store, before.earlier, batchRows).map((read) => ({ read, is: 'made' as const })),
      ];
      const noticed = yield* inParallel(notices, async ({ read, is }, space) => {
        const sender = new Sender<Notice>(space, buckets);
        let unknown = 0;
        for await (const page of read()) {
          for (const { row, origin } of page) {
            const key = by.every((name) => Object.hasOwn(row, name)) ? keyIn(row) : null;
            if (key === null) unknown++;
            else await sender.send(bucketOf(key, buckets), { key, is, origin });
          }
        }
        return { parcels: await sender.close(), unknown };
      });

      const sent = yield* inParallel(range(0, fresh.length + held.length), async (task, space) => {
        const sender = new Sender<Member>(space, buckets);
        const send = (member: Member): Promise<void> => sender.send(bucketOf(member.key, buckets), member);
        const [rows, members] = [fresh[task], held[task - fresh.length]];
        if (members) await visit(space.store, members, send);
        if (rows) {
          await visit(space.store, rows, ({ row, origin }, position) =>
            send({ key: keyIn(row), position, cells: pickCells(row, columns), origin }),
          );
        }
        return sender.close();
      });
      const [freshParcels, heldParcels] = [sent.slice(0, fresh.length).flat(), sent.slice(fresh.length).flat()];

      const gathered = yield* inParallel(range(0, buckets), async (bucket, space) => {
        const each = async <Item>(parcels: Parcel<Item>[], take: (item: Item) => unknown): Promise<void> => {
          for await (const items of receive(space.store, parcels, bucket)) for (const item of items) await take(item);
        };
        const gatherer = new Gatherer(rules, space);
        await each(
          noticed.flatMap(({ parcels }) => parcels),
          (notice) => gatherer.notice(notice),
        );
        await each(freshParcels, (member) => (held.length > 0 ? gatherer.addLate(member) : gatherer.add(member)));
        await each(heldParcels, (member) => gatherer.add(member));
        return gatherer.close();
      });

      const sorted = yield* sort(gathered.map(({ groups }) => groups));
      const ordered = yield* inParallel(range(0, sorted.ranges), async (part, space) => {
        const [rows, lost] = [new PageWriter<Entry>(space), new PageWriter<Lost>(space)];
        for (const one of await sorted.read(space.store, part)) await ('reason' in one ? lost.add(one) : rows.add(one));
        return { rows: await rows.close(), lost: await lost.close() };
      });

      const rows = ordered.flatMap((part) => part.rows);
      const earlier = (code: string): number => before.warnings.find((warning) => warning.code === code)?.count ?? 0;
      const counts = {
        incomplete_group: earlier('incomplete_group') + sum(gathered, ({ short }) => short),
        divided_group: earlier('divided_group') + sum(gathered, ({ divided }) => divided),
        unknown_group: sum(noticed, ({ unknown }) => unknown),
      };
      return {
        rows,
        record: {
          lost: ordered.flatMap((part) => part.lost),
          held: gathered.flatMap((bucket) => bucket.held),
          merged: [...before.merged, ...gathered.flatMap((bucket) => bucket.merged)],
          earlier: [...before.earlier, ...rows],
          warnings: warningsOf(rules, counts),
        },
      };
    },
  };
}

function warningsOf({ as, by }: GroupRules, counts: Record<string, number>): Warning[] {
  const messages = {
    incomplete_group: 'Some groups lack rows that were lost earlier, and were run as they are (on_incomplete: keep).',
    divided_group: 'Some rows came after their group had been run, and make a further row with the same key.',
    unknown_group: `Some rows were lost before they had a value of ${by.join(', ')}, so any group may lack them.`,
  };
  return Object.entries(messages)
    .map(([code, message]) => ({ code, column: as, message, count: counts[code] as number }))
    .filter(({ count }) => count > 0);
}
