import { STRING } from '#base';
import type { ColumnConfigOf } from '#schema';
import { draftLlm } from '../conversation/llm-column.ts';
import type { ReplyFormat } from '../conversation/reply-format.ts';
import type { ColumnScope, Draft } from '../scope/scope.ts';

export const PLAIN_TEXT: ReplyFormat = { keepsCutOff: true, read: (text) => text.trim() };

export function draftText(config: ColumnConfigOf<'llm-text'>, scope: ColumnScope): Promise<Draft | null> {
  return draftLlm(config, scope, STRING, {
    ...PLAIN_TEXT,
    keepsCutOff: config.on_truncation !== 'fail',
    keepsThinking: config.keep_thinking === true,
  });
}
