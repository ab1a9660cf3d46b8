/** Where each of a seed's rows stands in the user's spreadsheet. Plain JSON, and small however many rows there are. */
export interface RowNumbers {
  /** Their names, if there are several. */
  files: string[];
  /** From each index on, the rows of one file are evenly spaced. The row 0 means that they are no longer known. */
  stretches: [index: number, file: number, row: number, step: number][];
}

const MOST_STRETCHES = 5000;

/** Adds the numbers of the rows from an index on. */
export function addRowNumbers({ stretches }: RowNumbers, firstIndex: number, file: number, rows: number[]): void {
  for (let at = 0; at < rows.length && stretches.length <= MOST_STRETCHES; at++) {
    const [index, row, last] = [firstIndex + at, rows[at] as number, stretches.at(-1)];
    if (last?.[1] === file && index === last[0] + 1) last[3] = row - last[2];
    else if (last?.[1] !== file || row !== last[2] + (index - last[0]) * last[3]) {
      stretches.push([index, file, stretches.length < MOST_STRETCHES ? row : 0, 1]);
    }
  }
}

export function placeOfRow({ files, stretches }: RowNumbers, index: number): { file_row?: number; file?: string } {
  const [first = 0, at = 0, row = 0, step = 1] = stretches.findLast(([from]) => from <= index) ?? [];
  const file = files[at];
  return row === 0 ? {} : { file_row: row + (index - first) * step, ...(file !== undefined && { file }) };
}
