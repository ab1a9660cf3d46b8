/**
 * `npm run bench:reshape` measures speed and memory; `-- chunk near` only those parts. With `--data FOLDER`, which holds
 * clones of the repositories that docs/benchmarks.md names, `spans` and `duplicates` measure quality.
 */
import { rmSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { SCRATCH } from '../measure.ts';
import { chunkSpeed, spansKept } from './chunk.ts';
import { duplicatesFound } from './duplicates.ts';
import { embeddingScale, groupScale, nearScale } from './scale.ts';

const { values, positionals } = parseArgs({
  options: { data: { type: 'string' }, rows: { type: 'string', default: '1000000' } },
  allowPositionals: true,
});
const { data } = values;
const rows = Number(values.rows);
const parts: Record<string, () => Promise<string[][]>> = {
  ...(data && { spans: () => spansKept(data), duplicates: () => duplicatesFound(data) }),
  chunk: chunkSpeed,
  near: () => nearScale(rows),
  group: () => groupScale(rows),
  embedding: () => embeddingScale(rows / 10),
};

try {
  for (const name of positionals.length > 0 ? positionals : Object.keys(parts)) {
    const measure = parts[name];
    if (!measure)
      throw new Error(`There is no part ${name}. Known: ${Object.keys(parts).join(', ')}; more with --data.`);
    const [header = [], ...body] = await measure();
    for (const row of [header, header.map(() => '---'), ...body]) console.log(`| ${row.join(' | ')} |`);
    console.log();
  }
} finally {
  rmSync(SCRATCH, { recursive: true, force: true });
}
