import * as z from 'zod';
import { type ExplainQuery, type ExplainTarget, parseWith } from '#schema';

const rowSchema = z.strictObject({ row: z.int().min(0), stage: z.string().optional() });

export function queryFor(target: ExplainTarget): ExplainQuery {
  const isId = ['string', 'number', 'bigint'].includes(typeof target);
  return isId ? { id: String(target as string) } : parseWith(rowSchema, target, 'explain');
}
