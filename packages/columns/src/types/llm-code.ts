import { STRING } from '#base';
import type { ColumnConfigOf } from '#schema';
import { codeFormat } from '../conversation/code-reply.ts';
import { draftLlm } from '../conversation/llm-column.ts';
import type { ColumnScope, Draft } from '../scope/scope.ts';

export function draftCode(config: ColumnConfigOf<'llm-code'>, scope: ColumnScope): Promise<Draft | null> {
  return draftLlm(config, scope, STRING, codeFormat(config.code_lang.replace(/:.*/, '')));
}
