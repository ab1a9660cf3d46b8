import type { Warning } from '#schema';
import { generationKey } from '../records/layout.ts';

/** What a check of the run's files has found, as counts of files or rows. */
export interface Findings {
  /** Parts that were put back from their second copies. */
  restored: number;
  /** Rows that are to be made again. */
  remade: number;
  /** Published files that someone has changed. */
  edited: number;
  /** Whether any published file is not its part. */
  republish: boolean;
}

export const NO_FINDINGS: Findings = { restored: 0, remade: 0, edited: 0, republish: false };

/** Where a generation keeps the changed files that it replaces. */
export function editedKey(generation: number, key: string): string {
  return generationKey(generation, `edited/${key}`);
}

export function warningsFrom({ restored, remade, edited }: Findings, generation: number): Warning[] {
  const all: [code: string, count: number, message: string][] = [
    ['part_restored', restored, 'A damaged part under _work/ was restored from its second copy, at no cost.'],
    [
      'rows_remade',
      remade,
      "A batch's marker, or both copies of its part, were damaged, so its rows are made again. A later stage keeps those that it has taken.",
    ],
    [
      'file_edited',
      edited,
      `A published file had been changed, and is written again. The changed one is kept in ${editedKey(generation, '')}.`,
    ],
  ];
  return all.flatMap(([code, count, message]) => (count > 0 ? [{ code, column: null, message, count }] : []));
}
