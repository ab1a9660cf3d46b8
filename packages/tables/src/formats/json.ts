import { LIMITS } from '#schema';
import { badLine, type Format } from '../format.ts';
import { observeRow } from '../shape.ts';
import { detectText, noteGuessedEncoding, type TextLayout } from '../text/decode.ts';
import { type Framing, jsonRecords } from '../text/json-records.ts';
import { sample, scan } from '../text/scan.ts';
import { conformTo, settleValues, TOO_MANY_COLUMNS } from '../values.ts';

interface JsonLayout extends TextLayout {
  framing: Framing;
}

/** JSON and JSON Lines. The text tells which, since people give either ending to both. */
export const format: Format<JsonLayout> = {
  options: ['encoding', 'json_columns'],

  async detect(file, settings) {
    const layout = await detectText(file, settings);
    const { text } = await sample(file, layout);
    const framing = /^\s*\[/.test(text) ? 'array' : /^\s*\{(?:.*[,[{])?[ \t]*[\r\n]/.test(text) ? 'objects' : 'lines';
    return { ...layout, framing };
  },

  async *survey(file, layout, table, settings, from) {
    for await (const { records, end } of scan(file, layout, jsonRecords(layout.framing), from)) {
      for (const { line, value } of records) {
        observeRow(table, value);
        if (table.width > LIMITS.columns) throw badLine(file, line, TOO_MANY_COLUMNS);
      }
      yield { count: records.length, end };
    }
    noteGuessedEncoding(file, layout, settings);
  },

  settle: settleValues,

  async *read(file, layout, columns, from) {
    for await (const { records, start } of scan(file, layout, jsonRecords(layout.framing), from)) {
      yield { rows: records.map(({ value }) => conformTo(columns, value)), start };
    }
  },
};
