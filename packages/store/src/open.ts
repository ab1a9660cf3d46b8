import { InvalidJobError } from '#schema';
import { FolderStore } from './folder/folder-store.ts';
import { S3Store } from './s3/s3-store.ts';
import type { Store } from './contract/store.ts';

/** The store at a path or an `s3://bucket/prefix` URL. Nothing is read or created until it is used. */
export function openStore(location: string): Store {
  if (location.startsWith('s3://')) return new S3Store(location);
  if (/^[a-z][a-z\d+.-]+:\/\//i.test(location)) {
    throw new InvalidJobError({ path: location, message: 'Give a folder or an s3://bucket/prefix URL.' });
  }
  return new FolderStore(location);
}
