/** Whole runs of the CLI, from a file of JSON Lines to Parquet, beside runs of a tenth of the rows. */
import { closeSync, mkdirSync, openSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { faker } from '@faker-js/faker/locale/en';
import { randomAt, range } from '#base';
import { Fanmill } from '#fanmill';
import { verdict } from '../lambda/table.ts';
import { ROOT, runOnce, type Sample, SCRATCH } from '../measure.ts';
import { matchesOf, scored } from './duplicates.ts';
import { type Match, runPython } from './peers.ts';

const HEADER = ['Work', 'Fanmill', 'Baseline', 'Result', 'Target', 'Met'];
const SEED = join(SCRATCH, 'seed.jsonl');
const OUT = join(SCRATCH, 'run');
/** Every tenth row is a copy of an earlier one, with slips. */
const isCopy = (row: number): boolean => row % 10 === 9;

export async function nearScale(rows: number): Promise<string[][]> {
  const step = { type: 'dedup', columns: ['text'], method: 'near' };
  const { line, whole } = scaled(`near on ${rows.toLocaleString('en')} names and addresses`, rows, people(), step);
  const ours = await lastMatches();
  const peer = runPython('rensa', SEED);
  const labels = Array.from(range(0, rows), (row) => ({ isCopy: isCopy(row) }));
  const beside = [`${shown(whole)}; ${scored(labels, ours)}`, `rensa: ${shown(peer)}; ${scored(labels, peer.matches)}`];
  return [
    HEADER,
    line,
    ['The same, beside MinHash in memory', ...beside, `${(whole.seconds / peer.seconds).toFixed(2)}×`, '', ''],
  ];
}

export async function groupScale(rows: number): Promise<string[][]> {
  const person = people();
  const group = (name: string, keyOf: (row: number, of: number) => number, more = {}): string[] => {
    const step = { type: 'group', by: ['key'], columns: ['text'], as: 'members', ...more };
    const rowOf = (row: number, of: number): object => ({ key: keyOf(row, of), ...person(row) });
    return scaled(`group of ${rows.toLocaleString('en')} rows, ${name}`, rows, rowOf, step).line;
  };
  return [
    HEADER,
    group('10 to a key, far apart', (row, of) => row % (of / 10)),
    group('all of one key, by 50', () => 0, { max_rows: 50 }),
  ];
}

/** Vectors of 128 numbers around 50 topics. A copy has a cosine of about 0.93 to its original. */
export async function embeddingScale(rows: number): Promise<string[][]> {
  const noise = (row: number, lane: number): number[] => {
    const random = randomAt([1, lane], row);
    return Array.from(range(0, 128), () => random() - 0.5);
  };
  const plus = (a: number[], b: number[], scale: number): number[] =>
    a.map((value, at) => value + scale * (b[at] as number));
  const original = (row: number): number[] => plus(noise(row, 0), noise(row % 50, 1), 1);
  const vectorOf = (row: number): number[] =>
    isCopy(row) ? plus(original(sourceOf(row)), noise(row, 2), 0.55) : original(row);
  const step = { type: 'dedup', columns: ['vector'], method: 'embedding' };
  const rowOf = (row: number): object => ({ vector: vectorOf(row).map((value) => Number(value.toFixed(4))) });
  const { line } = scaled(`embedding on ${rows.toLocaleString('en')} vectors`, rows, rowOf, step);
  const labels = Array.from(range(0, rows), (row) => ({ isCopy: isCopy(row) }));
  return [HEADER, line.with(1, `${line[1]}; ${scored(labels, await lastMatches())}`)];
}

function scaled(
  work: string,
  rows: number,
  rowOf: (row: number, of: number) => object,
  step: object,
): { line: string[]; whole: Sample } {
  const [tenth, whole] = [rows / 10, rows].map((count) => {
    mkdirSync(SCRATCH, { recursive: true });
    const file = openSync(SEED, 'w');
    for (let first = 0; first < count; first += 1000) {
      writeSync(
        file,
        Array.from(range(first, Math.min(count, first + 1000)), (row) => `${JSON.stringify(rowOf(row, count))}\n`).join(
          '',
        ),
      );
    }
    closeSync(file);
    const job = join(SCRATCH, 'job.json');
    writeFileSync(job, JSON.stringify({ stages: [{ name: 'only', reshape: step }] }));
    return runOnce({ args: [join(ROOT, 'dist/cli.js'), 'create', job, '--seed', SEED, '--out', OUT], out: OUT });
  }) as [Sample, Sample];
  const ratio = whole.seconds / tenth.seconds;
  const met = verdict(ratio <= 12 && whole.megabytes < 500);
  return {
    whole,
    line: [work, shown(whole), `A tenth: ${shown(tenth)}`, `${ratio.toFixed(1)}×`, '≤ 12×, < 500 MB', met],
  };
}

function shown({ seconds, cpuSeconds, megabytes }: Sample): string {
  return `${seconds.toFixed(1)} s (CPU ${cpuSeconds.toFixed(1)} s), ${megabytes.toFixed(0)} MB`;
}

async function lastMatches(): Promise<Match[]> {
  return matchesOf(await new Fanmill().open(OUT));
}

function sourceOf(copy: number): number {
  const row = Math.floor(randomAt([2, 0], copy)() * copy);
  return isCopy(row) ? row - 1 : row;
}

function people(): (row: number) => { text: string } {
  faker.seed(1);
  const makers = [
    () => faker.person.firstName(),
    () => faker.person.lastName(),
    () => faker.location.buildingNumber(),
    () => faker.location.street(),
    () => faker.location.city(),
  ];
  const pools = makers.map((make) => Array.from(range(0, 5000), () => make()));
  const original = (row: number): string => {
    const random = randomAt([3, 0], row);
    return pools.map((pool) => pool[Math.floor(random() * pool.length)]).join(' ');
  };
  return (row) => {
    if (!isCopy(row)) return { text: original(row) };
    const random = randomAt([4, 0], row);
    const letters = Array.from(original(sourceOf(row)));
    for (let slip = 0; slip < 2; slip++) letters.splice(Math.floor(random() * letters.length), 1);
    return { text: letters.join('') };
  };
}
