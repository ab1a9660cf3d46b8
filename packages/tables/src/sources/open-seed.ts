import type { SeedSource } from '#schema';
import type { SeedOptions, Table } from '../table.ts';

/** Finds a seed's files without reading them. Only the readers that the seed needs are loaded. */
export async function openSeed(source: SeedSource, options: SeedOptions): Promise<Table> {
  if (source.seed_type === 'df') return (await import('./inline.ts')).inlineTable(source, options);
  if (source.seed_type === 'directory' || source.seed_type === 'file_contents') {
    return (await import('./directory.ts')).directoryTable(source, options);
  }
  if (source.seed_type === 'agent_rollout') return (await import('./rollouts.ts')).rolloutTable(source, options);
  const [{ FileTable }, { absolute, findFiles }] = await Promise.all([import('./file-table.ts'), import('./files.ts')]);
  const found =
    source.seed_type === 'hf'
      ? await (await import('./hub.ts')).findHubFiles(source, options)
      : await findFiles(absolute(source.path), (location) => options.openStore(location), `${options.path}.path`);
  return new FileTable(source.path, found, source.read_options ?? {}, options);
}
