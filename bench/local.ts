/** The workloads that run on this machine, each beside its baseline. */
import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { batchApi } from './batch-api.ts';
import { type Command, compare, median, ROOT, runOnce, type Sample, SCRATCH } from './measure.ts';
import { memory as peakMemory, workbook } from './memory.ts';
import { reuse } from './reuse.ts';

export interface Figure {
  work: string;
  ours: string;
  baseline: string;
  result: string;
  target: string;
  met: boolean;
}

export interface Bench {
  runs: number;
  /** The model server's origin. */
  server: string;
}

const OUT = join(SCRATCH, 'out');
const FLAT_MEGABYTES = 400;
const COHORT_MEGABYTES = 512;

const time = ({ seconds }: Sample): string =>
  seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(2)} s`;
const memory = ({ megabytes }: Sample): string => `${Math.round(megabytes)} MB`;

export async function startServer(): Promise<{ origin: string; stop: () => void }> {
  const child = spawn(process.execPath, [join(ROOT, 'bench/model-server.mjs')], { stdio: ['pipe', 'pipe', 'inherit'] });
  const [port] = await once(child.stdout, 'data');
  return { origin: `http://127.0.0.1:${Number(port)}`, stop: () => child.kill() };
}

function scratchFile(document: object): string {
  const text = JSON.stringify(document);
  const path = join(SCRATCH, `${createHash('sha1').update(text).digest('hex')}.json`);
  mkdirSync(SCRATCH, { recursive: true });
  writeFileSync(path, text);
  return path;
}

/** `fanmill create`, with journalling as always and failure capture on unless the job says otherwise. */
function create(job: object, endpoint = 'http://127.0.0.1:9', out = OUT): Command {
  const file = scratchFile({ random_seed: 1, capture_terminal_failures: true, ...job });
  const providers = scratchFile({ providers: [{ name: 'mock', endpoint }] });
  return { args: [join(ROOT, 'dist/cli.js'), 'create', file, '--providers', providers, '--out', out], out };
}

function workload(name: string, num_records: number, more: object = {}): object {
  return { config: join(ROOT, `bench/workloads/${name}.json`), num_records, ...more };
}

function baseline(name: string, ...args: (string | number)[]): Command {
  return { args: [join(ROOT, `bench/baselines/${name}.mjs`), ...args.map(String)], out: OUT };
}

function atMost(work: string, most: number, ours: Sample, name: string, base: Sample): Figure {
  const ratio = ours.seconds / base.seconds;
  return {
    work,
    ours: time(ours),
    baseline: `${name}: ${time(base)}`,
    result: `${ratio.toFixed(2)}×`,
    target: `at most ${most}×`,
    met: ratio <= most,
  };
}

function scaling(work: string, usual: Sample, large: Sample): Figure {
  const figure = atMost(work, 11, large, 'a tenth of it', usual);
  return {
    ...figure,
    ours: `${figure.ours}, ${memory(large)}`,
    baseline: `${figure.baseline}, ${memory(usual)}`,
    target: `${figure.target}, under ${FLAT_MEGABYTES} MB`,
    met: figure.met && large.megabytes < FLAT_MEGABYTES,
  };
}

function digestOfRows(out: string): string {
  const hash = createHash('sha256');
  for (const name of readdirSync(join(out, 'parquet-files')).sort())
    hash.update(readFileSync(join(out, 'parquet-files', name)));
  return hash.digest('hex');
}

function overHttp(
  work: string,
  most: number,
  { runs }: Bench,
  name: string,
  endpoint: string,
  rows: number,
  width: number,
): Figure[] {
  const loop = (client: string): Command => baseline(client, endpoint, rows, width);
  const [ours, http, undici] = compare(runs, create(workload(name, rows), endpoint), loop('http'), loop('undici'));
  return [
    atMost(work, most, ours, 'a loop on node:http', http),
    atMost('the same', most, ours, 'a loop on undici', undici),
  ];
}

/** The share of slots in use from the first call of the run to the first call of its last batch's last row. */
function occupancy(calls: [number, number][], slots: number): number {
  const starts = calls.map(([arrived]) => arrived).sort((a, b) => a - b);
  // The health check comes first. The run begins to drain once fewer rows than slots are left.
  const [from, to] = [starts[1] as number, starts.at(-3 * slots) as number];
  const busy = calls.reduce(
    (sum, [arrived, answered]) => sum + Math.max(0, Math.min(answered, to) - Math.max(arrived, from)),
    0,
  );
  return busy / (slots * (to - from));
}

function csvSeed(megabytes: number): string {
  const path = join(SCRATCH, `seed-${megabytes}.csv`);
  if (existsSync(path)) return path;
  const file = openSync(path, 'w');
  const note = 'A customer wrote in, at some length, about an order that came late and ""dented"". '.repeat(5);
  let bytes = writeSync(file, 'id,city,amount,note\n');
  for (let first = 0; bytes < megabytes * 2 ** 20; first += 1000) {
    const lines = Array.from({ length: 1000 }, (_, at) => `r${first + at},City ${at},${at}.5,"${note}${first + at}"\n`);
    bytes += writeSync(file, lines.join(''));
  }
  closeSync(file);
  return path;
}

export const LOCAL: Record<string, (bench: Bench) => Figure[] | Promise<Figure[]>> = {
  w1({ runs }) {
    const [ours, loop] = compare(runs, create(workload('w1', 100_000)), baseline('columns', OUT, 100_000));
    return [atMost('w1: 100,000 rows of samplers and expressions', 2, ours, 'a hand-written loop', loop)];
  },

  threads({ runs }) {
    const alone = create(
      workload('w1', 2_000_000, { run_config: { non_inference_max_parallel_workers: 1 } }),
      undefined,
      `${OUT}-alone`,
    );
    const [threads, one] = compare(runs, create(workload('w1', 2_000_000)), alone);
    assert.equal(digestOfRows(OUT), digestOfRows(`${OUT}-alone`), 'threads changed the rows');
    const speedUp = one.seconds / threads.seconds;
    const [ours, base, result] = [
      `${time(threads)}, ${memory(threads)}`,
      `one thread: ${time(one)}`,
      `${speedUp.toFixed(2)}× as fast, same bytes`,
    ];
    return [
      {
        work: 'w1 at 2,000,000 rows, on worker threads',
        ours,
        baseline: base,
        result,
        target: 'at least 1.6×',
        met: speedUp >= 1.6,
      },
    ];
  },

  w2: (bench) =>
    overHttp('w2: 15,000 calls, no latency, 64 at once', 1.5, bench, 'w2', `${bench.server}/none`, 5000, 64),

  w3: (bench) =>
    overHttp('w3: 6,000 calls of 200 ms, 256 at once', 1.1, bench, 'w3', `${bench.server}/fixed`, 2000, 256),

  async tail({ runs, server }) {
    const shares: number[] = [];
    for (let run = 0; run < runs; run++) {
      runOnce(create(workload('w3', 2000, { run_config: { buffer_size: 100 } }), `${server}/tail`));
      shares.push(occupancy((await (await fetch(`${server}/calls`)).json()) as [number, number][], 256));
    }
    const [share, work] = [median(shares), 'w3 with long-tailed latency, in 20 batches'];
    return [
      {
        work,
        ours: '',
        baseline: 'slots × time',
        result: `${(share * 100).toFixed(1)}% busy`,
        target: 'at least 90%',
        met: share >= 0.9,
      },
    ];
  },

  cold({ runs, server }) {
    const lambdas = join(SCRATCH, 'lambdas');
    spawnSync('npx', ['tsx', 'infra/bundle.ts', 'deployments/default.ts', lambdas], { cwd: ROOT, stdio: 'inherit' });
    const importing: Command = {
      args: ['-e', `import(${JSON.stringify(pathToFileURL(join(lambdas, 'batch/batch.mjs')))})`],
    };
    const [run, imported, node] = compare(runs, create(workload('w4', 10), `${server}/none`), importing, {
      args: ['-e', '0'],
    });
    return [
      atMost('w4: cold start, 10 calls', 4, run, '`node -e 0`', node),
      atMost("importing the batch Lambda's bundle", 6, imported, '`node -e 0`', node),
    ];
  },

  scale({ runs, server }) {
    const columns = [{ name: 'label', column_type: 'expression', expr: '{{ city }}: {{ amount * 2 }}' }];
    const fromCsv = (megabytes: number): Command =>
      create({
        seed_id_column: 'id',
        config: { columns, seed_config: { source: { seed_type: 'local', path: csvSeed(megabytes) } } },
      });
    const calls = (rows: number): Command => create(workload('w2', rows), `${server}/none`);
    return [
      scaling(
        'w1 at 1,000,000 rows',
        ...compare(runs, create(workload('w1', 100_000)), create(workload('w1', 1_000_000))),
      ),
      scaling('w2 at 150,000 calls', ...compare(runs, calls(5000), calls(50_000))),
      scaling('a 1 GB CSV seed, with its ids checked', ...compare(runs, fromCsv(102.4), fromCsv(1024))),
    ];
  },

  memory: peakMemory,

  'batch-api': batchApi,
  workbook,

  cohort({ runs }) {
    const job = JSON.parse(readFileSync(join(ROOT, 'bench/workloads/cohort.json'), 'utf8'));
    const [ours] = compare(runs, create(job));
    return [
      {
        work: 'a cohort of 1,000,000 slots, in 4 attempts',
        ours: time(ours),
        baseline: '',
        result: memory(ours),
        target: `under ${COHORT_MEGABYTES} MB`,
        met: ours.megabytes < COHORT_MEGABYTES,
      },
    ];
  },

  reuse,

  capture({ runs }) {
    const config = JSON.parse(readFileSync(join(ROOT, 'bench/workloads/w1.json'), 'utf8')).data_designer;
    config.columns.push({ name: 'lossy', column_type: 'expression', expr: "{{ 'kept' if price >= 6 }}" });
    const job = (capture_terminal_failures: boolean): Command =>
      create({ config, num_records: 100_000, capture_terminal_failures });
    // The difference is smaller than the noise of a few runs.
    const [on, off] = compare(3 * runs, job(true), job(false));
    return [atMost('failure capture on: w1 with 1% of rows lost', 1.03, on, 'capture off', off)];
  },
};
