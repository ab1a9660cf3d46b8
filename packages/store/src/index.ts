export { FolderStore } from './folder/folder-store.ts';
export { joinLines, readLines, splitLines } from './lines.ts';
export { MemoryStore } from './memory-store.ts';
export { openStore } from './open.ts';
export { S3Store } from './s3/s3-store.ts';
export { segmentLog } from './contract/segment-log.ts';
export type * from './contract/store.ts';
