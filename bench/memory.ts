/** The peak memory of `create`, `export` and `report` on inputs whose bytes, and not whose rows, are many. */
import { closeSync, mkdirSync, openSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import type { Figure } from './local.ts';
import { ROOT, runOnce, SCRATCH } from './measure.ts';

const MOST_MEGABYTES = 400;
const OUT = join(SCRATCH, 'out');

/** JSON Lines of texts that do not compress away. */
function documents(name: string, count: number, bytesOf: (row: number) => number): object {
  const path = join(SCRATCH, `${name}.jsonl`);
  const file = openSync(path, 'w');
  let word = 1;
  for (let row = 0; row < count; row++) {
    const words = Array.from({ length: bytesOf(row) / 5 }, () =>
      ((word = (word * 48271) % 2147483647) % 36 ** 4).toString(36),
    );
    writeSync(file, `${JSON.stringify({ id: `d${row}`, text: words.join(' ') })}\n`);
  }
  closeSync(file);
  const columns = [{ name: 'opening', column_type: 'expression', expr: '{{ text[:20] }}' }];
  return { seed_id_column: 'id', config: { columns, seed_config: { source: { seed_type: 'local', path } } } };
}

function aThirdLost(): object {
  const columns = [
    { name: 'die', column_type: 'sampler', sampler_type: 'category', params: { values: [1, 2, 3] } },
    { name: 'lossy', column_type: 'expression', expr: "{{ 'kept' if die > 1 }}" },
  ];
  return { num_records: 1_000_000, capture_terminal_failures: true, config: { columns } };
}

const INPUTS: [string, () => object][] = [
  ['2,000 documents of 200 KB', () => documents('even', 2000, () => 200_000)],
  ['the same after 3,000 short ones', () => documents('skewed', 5000, (row) => (row < 3000 ? 100 : 200_000))],
  ['1,000,000 rows, a third lost', aThirdLost],
];

/** A table with a long text, a number and a date in each row. */
function aMillionRecords(): object {
  const path = join(SCRATCH, 'records.csv');
  const file = openSync(path, 'w');
  writeSync(file, 'id,day,amount,note\n');
  for (let first = 0; first < 1_000_000; first += 1000) {
    const line = (row: number): string =>
      `${String(row).padStart(8, '0')},2025-01-${10 + (row % 20)},${row / 8},${`note ${row} `.repeat(8)}\n`;
    writeSync(file, Array.from({ length: 1000 }, (_, at) => line(first + at)).join(''));
  }
  closeSync(file);
  const columns = [{ name: 'label', column_type: 'expression', expr: "{{ 'kept' if amount % 10 }}" }];
  return { seed_id_column: 'id', config: { columns, seed_config: { source: { seed_type: 'local', path } } } };
}

export function memory(): Figure[] {
  return INPUTS.flatMap(([input, job]) =>
    peaks(input, job, {
      'export.parquet': exportTo('parquet'),
      'export.csv': exportTo('csv'),
      report: ['report', OUT, '--out', join(SCRATCH, 'report.html')],
    }),
  );
}

export function workbook(): Figure[] {
  return peaks('1,000,000 records', aMillionRecords, {
    'export.xlsx': exportTo('xlsx'),
    'export.xlsx --account': [...exportTo('xlsx'), '--account'],
  });
}

function exportTo(format: string): string[] {
  return ['export', OUT, '--out', join(SCRATCH, `export.${format}`)];
}

/** Creates a run, and then gives it to each command. */
function peaks(input: string, job: () => object, commands: Record<string, string[]>): Figure[] {
  mkdirSync(SCRATCH, { recursive: true });
  const file = join(SCRATCH, 'memory.json');
  writeFileSync(file, JSON.stringify({ random_seed: 1, ...job() }));
  return Object.entries({ create: ['create', file, '--out', OUT], ...commands }).map(([name, args]) => {
    const { seconds, megabytes } = runOnce({
      args: [join(ROOT, 'dist/cli.js'), ...args],
      out: name === 'create' ? OUT : undefined,
    });
    return {
      work: `${input}: ${name}`,
      ours: `${seconds.toFixed(1)} s`,
      baseline: '',
      result: `${Math.round(megabytes)} MB`,
      target: `under ${MOST_MEGABYTES} MB`,
      met: megabytes < MOST_MEGABYTES,
    };
  });
}
