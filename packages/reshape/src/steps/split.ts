import { hash } from 'node:crypto';
import { getOwn, type RandomKey, range, STRING } from '#base';
import type { ReshapeStepOf, Warning } from '#schema';
import { bucketOf, type Parcel, receive, receiveAll, Sender } from '../spill/exchange.ts';
import { PageWriter, slicesOf, visit } from '../spill/pages.ts';
import { alone, inParallel } from '../spill/phases.ts';
import { type Sorted, sort, type Unsorted, UnsortedWriter } from '../spill/sort.ts';
import type { Workspace } from '../spill/workspace.ts';
import { keyOf, recordOf } from './rows.ts';
import type { StepScope } from './scope.ts';
import { Shares } from './shares.ts';
import type { Entry, TableStep } from './step.ts';

/** Rows that get one label. Their stratum is that of the first. */
interface Unit {
  key: string;
  stratum: string;
  rows: number;
  /** The slices that hold those that are still to be labelled. */
  slices: number[];
  /** The label that an earlier intake gave it, or -1. */
  label: number;
}

/** One bucket's count of a stratum's rows. These sort ahead of the stratum's units, so its size is known before them. */
type Subtotal = Pick<Unit, 'stratum' | 'rows'>;
type Verdict = [key: string, label: number];

export function split(step: ReshapeStepOf<'split'>, scope: StepScope): TableStep {
  const labels = Object.keys(step.fractions);
  const strata = (step.stratify_by ?? []).map((path) => scope.cell('stratify_by', path));
  const groups = step.group_by?.map((path) => scope.cell('group_by', path));
  const unitOf = ({ row, origin }: Entry, position: number): string => {
    if (groups) return keyOf(groups.length > 0 ? groups.map((cell) => cell.read(row)) : [position]);
    return keyOf([origin.seed_record_id ?? recordOf(origin)]);
  };

  return {
    scope: 'table',
    fields: scope.adding(scope.fields, [{ name: step.as, type: STRING }]),
    absorbsLosses: false,
    *run(input, { batchRows, random, before }) {
      const fresh = slicesOf(input, batchRows, before.rowsIn);
      if (fresh.length === 0) return { rows: [], record: {} };
      const earlier = slicesOf(before.earlier, batchRows);
      const buckets = earlier.length + fresh.length;

      const counted = yield* inParallel([...earlier, ...fresh], async (slice, space, task) => {
        const units = new Map<string, Unit>();
        const isFresh = task >= earlier.length;
        await visit(space.store, slice, (entry, position) =>
          addUnit(units, {
            key: unitOf(entry, position),
            stratum: keyOf(strata.map((cell) => cell.read(entry.row))),
            rows: 1,
            slices: isFresh ? [task - earlier.length] : [],
            label: isFresh ? -1 : labels.indexOf(getOwn(entry.row, step.as) as string),
          }),
        );
        const sender = new Sender<Unit>(space, buckets);
        for (const unit of units.values()) await sender.send(bucketOf(unit.key, buckets), unit);
        return sender.close();
      });
      const sorted = yield* sort(
        yield* inParallel(range(0, buckets), (bucket, space) => sumUnits(space, counted.flat(), bucket, random)),
      );
      const { verdicts, dealt } = yield* alone((space) =>
        deal(space, sorted, Object.values(step.fractions), fresh.length),
      );

      const labelled = yield* inParallel(fresh, async (slice, space, task) => {
        const labelOf = new Map(await receiveAll(space.store, verdicts, task));
        const rows = new PageWriter<Entry>(space);
        await visit(space.store, slice, (entry, position) => {
          const label = labels[labelOf.get(unitOf(entry, position)) as number] as string;
          return rows.add({ ...entry, row: { ...entry.row, [step.as]: label } });
        });
        return rows.close();
      });
      const rows = labelled.flat();
      const warnings = labels.filter((_, label) => dealt[label] === 0).map((label) => emptyLabel(step.as, label));
      return { rows, record: { earlier: [...before.earlier, ...rows], warnings } };
    },
  };
}

function addUnit(units: Map<string, Unit>, part: Unit): void {
  const unit = units.get(part.key);
  if (!unit) return void units.set(part.key, part);
  unit.rows += part.rows;
  for (const slice of part.slices) if (slice !== unit.slices.at(-1)) unit.slices.push(slice);
}

/**
 * Adds up one bucket's units. Within a stratum they will sort as: its subtotals, the units that have a label already,
 * and then the others from large to small, with ties at random.
 */
async function sumUnits(
  space: Workspace,
  parcels: Parcel<Unit>[],
  bucket: number,
  random: RandomKey,
): Promise<Unsorted<Unit | Subtotal>> {
  const units = new Map<string, Unit>();
  for await (const parts of receive(space.store, parcels, bucket)) for (const part of parts) addUnit(units, part);
  const unsorted = new UnsortedWriter<Unit | Subtotal>(space);
  const sizes = new Map<string, number>();
  for (const unit of units.values()) {
    const { key, stratum, rows, label } = unit;
    sizes.set(stratum, (sizes.get(stratum) ?? 0) + rows);
    const draw = hash('sha256', `${random.join()} ${key}`, 'base64').slice(0, 16);
    await unsorted.add([stratum, label >= 0 ? 1 : 2, -rows, draw], unit, key.length);
  }
  for (const [stratum, rows] of sizes) await unsorted.add([stratum, 0, bucket], { stratum, rows });
  return unsorted.close();
}

async function deal(
  space: Workspace,
  sorted: Sorted<Unit | Subtotal>,
  fractions: number[],
  slices: number,
): Promise<{ verdicts: Parcel<Verdict>[]; dealt: number[] }> {
  const shares = new Shares(fractions);
  const sender = new Sender<Verdict>(space, slices);
  let announced = 0;
  for (const part of range(0, sorted.ranges)) {
    for (const unit of await sorted.read(space.store, part)) {
      if (!('key' in unit)) {
        announced += unit.rows;
        continue;
      }
      if (announced > 0) shares.beginStratum(announced);
      announced = 0;
      const label = unit.label >= 0 ? unit.label : shares.choose(unit.rows);
      shares.deal(label, unit.rows);
      for (const slice of unit.slices) await sender.send(slice, [unit.key, label]);
    }
  }
  return { verdicts: await sender.close(), dealt: shares.dealt };
}

function emptyLabel(column: string, label: string): Warning {
  const message = `No row got the label "${label}": there are too few rows, or groups of rows, for its fraction.`;
  return { code: 'empty_split', column, message, count: 1 };
}
