import { counted } from '#base';
import type { Warning } from '#schema';

/** What an export can do to a cell, and how that is told. */
const CHANGES = {
  guarded: (cells: string) =>
    `${cells} that a spreadsheet would run as a formula got a ' in front. --raw leaves it out, and xlsx needs none`,
  cut: (cells: string) =>
    `${cells} over Excel's limit of 32,767 characters had to be cut, and now end in "[cut]". CSV, JSON Lines and Parquet keep them whole`,
  kept_as_text: (cells: string) =>
    `${cells} had to be written as text, since Excel holds only 15 digits of a number, and no date before March 1900`,
  rounded: (cells: string) => `${cells} lost the digits after the millisecond, which Excel can't hold`,
};

/** Counts the cells that an export could not write as they are, by column. */
export class Changes {
  readonly #counts = new Map<string, { code: keyof typeof CHANGES; column: string; count: number; firstRow: number }>();
  readonly #others: Warning[] = [];

  /** `row` counts from the header, which is 1. */
  add(code: keyof typeof CHANGES, column: string, row: number): void {
    const known = this.#counts.get(`${code} ${column}`);
    if (known) known.count++;
    else this.#counts.set(`${code} ${column}`, { code, column, count: 1, firstRow: row });
  }

  tell(code: string, column: string | null, message: string, count = 1): void {
    this.#others.push({ code, column, message, count });
  }

  get warnings(): Warning[] {
    const counts = [...this.#counts.values()].map(({ code, column, count, firstRow }) => {
      const message = `In "${column}", from row ${firstRow} on, ${CHANGES[code](counted(count, 'cell'))}.`;
      return { code, column, message, count };
    });
    return [...this.#others, ...counts];
  }
}
