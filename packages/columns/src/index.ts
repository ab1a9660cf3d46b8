export type * from './column.ts';
export { compileConfig } from './compile.ts';
export { declaredValues } from './declared-values.ts';
export { imagePaths } from './media.ts';
export * from './plugins.ts';
export * from './processors/index.ts';
export * from './profile/index.ts';
export { referencedNames } from './referenced-names.ts';
export { typeOfSpec } from './type-spec.ts';
