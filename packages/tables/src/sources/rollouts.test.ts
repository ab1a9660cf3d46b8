import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { type Row, toPlain } from '#base';
import { seedSourceSchema } from '#schema';
import { openStore } from '#store';
import { saved, scratch } from '../../test/files.ts';
import { load } from '../../test/seeds.ts';
import { seedFiles } from '../index.ts';

/** Made-up logs, with the rows that Data Designer 1.0.0rc1 reads from them. */
const RECORDED = readFileSync(new URL('../../test/rollouts.jsonl', import.meta.url), 'utf8')
  .trim()
  .split('\n')
  .map((line): { format: string; files: Record<string, string>; rows: { source_path: string }[] } => JSON.parse(line));
for (const { format, files } of RECORDED) {
  for (const [name, text] of Object.entries(files)) saved(`${format}/${name}`, text);
}

test.each(RECORDED)(
  '$format gives the rows that Data Designer does, and names what it leaves out',
  async ({ format, rows }) => {
    const path = `${scratch}/${format}`;
    const read = await load({ seed_type: 'agent_rollout', format, path });
    const expected = rows.map((row) => ({ ...row, source_path: `${path}/${row.source_path}` }));
    expect(read.rows.map((row) => toPlain(row))).toEqual(expected);
    // A template prints an object's keys in their order.
    const nested = (all: object[]) => JSON.stringify((all as Row[]).map((row) => [row.messages, row.source_meta]));
    expect(nested(read.rows)).toBe(nested(rows));
    expect(read.fields.map(({ name }) => name).sort()).toEqual(Object.keys(rows[0]!).sort());
    expect(read.notes).toMatch(/^1 file in .*broken\.jsonl? \(.+\)\. They give no rows\.$/);
  },
);

test('a folder without sessions of the format is refused', async () => {
  const from = (format: string, folder: string) =>
    load({ seed_type: 'agent_rollout', format, path: `${scratch}/${folder}` });
  await expect(from('codex', 'claude_code')).rejects.toThrow('is named as codex names its sessions');
  await expect(from('pi_coding_agent', 'codex')).rejects.toThrow(/3 files .* can't be read as pi_coding_agent/);
});

test("the folder is the agent's own by default, and its index files go with a copy of it", async () => {
  const parse = (source: object) => seedSourceSchema.parse({ seed_type: 'agent_rollout', ...source });
  expect(parse({ format: 'codex', path: null })).toMatchObject({ path: '~/.codex/sessions', file_pattern: '*.jsonl' });
  const source = parse({ format: 'claude_code', path: `${scratch}/claude_code` });
  const { files } = await seedFiles(source as never, { path: 'source', openStore });
  expect(files.map(({ key }) => key)).toContain('p/sessions-index.json');
});
