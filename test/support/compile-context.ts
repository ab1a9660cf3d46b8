import { systemClock } from '#base';
import type { CompileContext } from '#columns';
import { operatorSchema, runConfigSchema } from '#schema';
import { openStore } from '#store';

export function contextWith(overrides: Partial<CompileContext> = {}): CompileContext {
  return {
    path: 'config',
    seedFields: null,
    retrying: false,
    runConfig: runConfigSchema.parse({}),
    operator: operatorSchema.parse({}),
    plugins: {},
    env: {},
    simulate: false,
    today: '2024-02-29',
    clock: systemClock,
    openStore,
    ...overrides,
  };
}
