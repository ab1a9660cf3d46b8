import { existsSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import type { Command } from 'commander';
import { InvalidJobError } from '#schema';
import { openStore } from '#store';
import { examples } from '../flags.ts';
import { commandLine } from '../shell.ts';
import { section } from '../summary.ts';
import type { Terminal } from '../terminal.ts';
import { oneLine, safe } from '../../text.ts';

interface InitFlags {
  seed?: string;
  out: string;
  idColumn?: string;
  providers?: string;
  force?: boolean;
}

export function addInit(program: Command, terminal: Terminal): void {
  program
    .command('init')
    .description('write a working job for a seed file, to edit')
    .argument('[seed]', 'a CSV, JSON, JSON Lines, Parquet or xlsx file; without one, the job samples its own rows')
    .option('--seed <file>', 'the same as the argument')
    .option('-o, --out <file>', 'the job file to write, YAML or JSON', 'job.yaml')
    .option('--id-column <name>', 'the column that names each row (default: one whose values are all different)')
    .option('--providers <file>', 'take the model from these settings')
    .option('--force', 'replace the job file if it exists')
    .addHelpText('after', examples('init airports.csv', 'init airports.csv --id-column iata --out airports.yaml'))
    .action((seed: string | undefined, flags: InitFlags) => init({ ...flags, seed: seed ?? flags.seed }, terminal));
}

async function init(flags: InitFlags, terminal: Terminal): Promise<void> {
  const { out } = flags;
  if (!/\.(?:ya?ml|json)$/i.test(out)) throw new InvalidJobError({ path: out, message: 'must end in .yaml or .json' });
  if (existsSync(out) && !flags.force) {
    throw new InvalidJobError({
      path: out,
      message: 'exists; choose another name with --out, or replace it with --force',
    });
  }
  const { starterJob } = await import('../../starter/job.ts');
  const { text, idColumn, notes } = await starterJob(flags);
  await openStore(dirname(out)).put(basename(out), text);
  for (const note of notes) terminal.log(safe(note));
  const providers = flags.providers === undefined ? [] : ['--providers', flags.providers];
  const steps = [commandLine('preview', out, ...providers, '--simulate'), commandLine('create', out, ...providers)];
  await terminal.answer({ file: out, seed_id_column: idColumn }, () => [
    `Wrote ${oneLine(out)}${idColumn === null ? '' : `, with ${oneLine(idColumn)} as the id of each row`}.`,
    ...section('Next', steps, terminal.paint),
  ]);
}
