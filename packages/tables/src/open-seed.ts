import type { SeedSource } from '#schema';
import type { SeedOptions, Table } from './table.ts';

/** Finds a seed's files without reading them. Only the readers that the seed needs are loaded. */
export async function openSeed(source: SeedSource, options: SeedOptions): Promise<Table> {
  if (source.seed_type === 'df') return (await import('./sources/inline.ts')).inlineTable(source, options);
  if (source.seed_type === 'directory' || source.seed_type === 'file_contents') {
    return (await import('./sources/directory.ts')).directoryTable(source, options);
  }
  if (source.seed_type === 'agent_rollout')
    return (await import('./sources/rollouts.ts')).rolloutTable(source, options);
  const [{ FileTable }, { absolute, findFiles }] = await Promise.all([
    import('./sources/file-table.ts'),
    import('./sources/files.ts'),
  ]);
  const found =
    source.seed_type === 'hf'
      ? await (await import('./sources/hub.ts')).findHubFiles(source, options)
      : await findFiles(absolute(source.path), (location) => options.openStore(location), `${options.path}.path`);
  return new FileTable(source.path, found, source.read_options ?? {}, options);
}
