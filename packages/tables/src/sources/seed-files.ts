import type { SeedSource } from '#schema';
import type { FoundFiles } from './files.ts';
import type { SeedOptions } from '../table.ts';

/** The files that a seed reads, and the path that finds the same ones from a copy of their folder. */
export async function seedFiles(
  source: Exclude<SeedSource, { seed_type: 'df' | 'hf' }>,
  options: Pick<SeedOptions, 'path' | 'openStore'>,
): Promise<FoundFiles & { pattern: string }> {
  if (source.seed_type === 'agent_rollout') {
    const { folder, files, indexes } = await (await import('./rollouts.ts')).findRollouts(source, options);
    return { folder, files: [...files, ...indexes], pattern: '' };
  }
  if (source.seed_type !== 'local') {
    const { findDirectory } = await import('./directory.ts');
    return { ...(await findDirectory(source, options)), pattern: '' };
  }
  const { absolute, findFiles } = await import('./files.ts');
  const path = absolute(source.path);
  const found = await findFiles(path, (location) => options.openStore(location), `${options.path}.path`);
  return { ...found, pattern: path.slice(absolute(found.folder.location).replace(/\/$/, '').length + 1) };
}
