export type { ByteSource } from './byte-source.ts';
export { type ExportFormat, exportRows } from './export.ts';
export { openParquet } from './open-parquet.ts';
export { openSeed } from './open-seed.ts';
export { checkStorable } from './parquet/storable.ts';
export { arrowTypeName } from './parquet/storage.ts';
export { parquetChunks, parquetPages, readParquet, writeParquet } from './parts.ts';
export { seedFiles } from './seed-files.ts';
export type * from './table.ts';
