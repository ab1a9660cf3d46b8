/** The stated limits on input. Each is set above what real jobs need, and has its own refusal. */
export const LIMITS = {
  /** A job, config or providers file. */
  jobBytes: 4 * 2 ** 20,
  /** Levels of nesting in a job, a cell or a reply. */
  nesting: 64,
  columns: 2_000,
  stages: 100,
  rows: 1_000_000_000,
  templateCharacters: 256_000,
  renderedCharacters: 8_000_000,
  /** Work in one render: a step is about one operation, one list item or 32 characters. */
  templateSteps: 5_000_000,
  /** One seed cell, such as a base64 image. */
  cellBytes: 32 * 2 ** 20,
  /** One response body from a model, tool or validator. */
  replyBytes: 64 * 2 ** 20,
  /** A seed that has to be unpacked in memory: a workbook, or one Parquet row group. */
  unpackedBytes: 2 ** 30,
  /** What `explode` or `chunk` may make of one row: its rows, and the copies of its cells in them. */
  fanOutRows: 100_000,
  fanOutBytes: 2 ** 30,
  /** The members of one row of a `group`. Together they are one cell. */
  groupRows: 100_000,
} as const;
