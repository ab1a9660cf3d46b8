import type { Explanation } from '#schema';
import type { RunFolder } from '../contract.ts';

const ROWS_EXPLAINED = 10;

/** Explains the records of a run's first few failed rows, each once, as a preview shows them. */
export async function explainLosses(run: Pick<RunFolder, 'failures' | 'explain'>): Promise<Explanation[]> {
  const explanations: Explanation[] = [];
  for await (const { stage, seed_row_index: row } of run.failures()) {
    if (explanations.some((explanation) => showsRow(explanation, row, stage))) continue;
    if (explanations.push(await run.explain({ row, stage })) === ROWS_EXPLAINED) break;
  }
  return explanations;
}

export function showsRow({ stages }: Explanation, row: number, stage: string | undefined): boolean {
  const { rows = [] } = stages.find((one) => stage === undefined || one.stage === stage) ?? {};
  return rows.some(({ seed_row_index }) => seed_row_index === row);
}
