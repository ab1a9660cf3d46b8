import { crc32, deflateRawSync } from 'node:zlib';

/** A string is a text cell; anything else gives a cell's attributes and stored value. Styles 1 to 4 are a date, a duration, a time and `00000`. */
export type Cell = string | null | { attributes?: string; value: string | number; formula?: string };

function zip(files: Record<string, string>): Buffer {
  const [entries, directory]: [Buffer[], Buffer[]] = [[], []];
  let offset = 0;
  for (const [name, text] of Object.entries(files)) {
    const packed = deflateRawSync(text);
    const shared = Buffer.alloc(26);
    shared.writeUInt16LE(20, 0);
    shared.writeUInt16LE(8, 4);
    shared.writeUInt32LE(crc32(text), 10);
    shared.writeUInt32LE(packed.length, 14);
    shared.writeUInt32LE(Buffer.byteLength(text), 18);
    shared.writeUInt16LE(name.length, 22);
    const place = Buffer.alloc(14);
    place.writeUInt32LE(offset, 10);
    entries.push(Buffer.from('PK\x03\x04'), shared, Buffer.from(name), packed);
    directory.push(Buffer.from('PK\x01\x02\x14\0'), shared, place, Buffer.from(name));
    offset += 30 + name.length + packed.length;
  }
  const end = Buffer.from('PK\x05\x06'.padEnd(22, '\0'));
  for (const at of [8, 10]) end.writeUInt16LE(Object.keys(files).length, at);
  end.writeUInt32LE(Buffer.concat(directory).length, 12);
  end.writeUInt32LE(offset, 16);
  return Buffer.concat([...entries, ...directory, end]);
}

function cellXml(cell: Cell, place: string): string {
  if (cell === null) return '';
  if (typeof cell === 'string') return `<c r="${place}" t="inlineStr"><is><t>${cell}</t></is></c>`;
  return `<c r="${place}" ${cell.attributes ?? ''}>${cell.formula ? `<f>${cell.formula}</f>` : ''}<v>${cell.value}</v></c>`;
}

function rowsXml(rows: Cell[][]): string {
  const cellsOf = (cells: Cell[], row: number) => cells.map((cell, at) => cellXml(cell, `${'ABCDEFGH'[at]}${row}`));
  return rows.map((cells, at) => `<row r="${at + 1}">${cellsOf(cells, at + 1).join('')}</row>`).join('');
}

/** A sheet is its rows, or their XML. */
export function workbook(sheets: Record<string, Cell[][] | string>, merges: string[] = []): Buffer {
  const kinds = 'http://schemas.openxmlformats.org/officeDocument/2006/relationships';
  const names = Object.keys(sheets);
  const listed = names.map((name, at) => `<sheet name="${name}" sheetId="${at + 1}" r:id="s${at}"/>`);
  const links = names.map(
    (_, at) => `<Relationship Id="s${at}" Type="${kinds}/worksheet" Target="worksheets/${at}.xml"/>`,
  );
  links.push(`<Relationship Id="styles" Type="${kinds}/styles" Target="styles.xml"/>`);
  const contents = Object.values(sheets).map((rows, at) => [
    `xl/worksheets/${at}.xml`,
    `<worksheet><sheetData>${typeof rows === 'string' ? rows : rowsXml(rows)}</sheetData>${merges.map((range) => `<mergeCell ref="${range}"/>`).join('')}</worksheet>`,
  ]);
  return zip({
    'xl/workbook.xml': `<workbook xmlns:r="${kinds}"><sheets>${listed.join('')}</sheets></workbook>`,
    'xl/_rels/workbook.xml.rels': `<Relationships>${links.join('')}</Relationships>`,
    'xl/styles.xml':
      '<styleSheet><numFmts><numFmt numFmtId="164" formatCode="00000"/></numFmts><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="46"/><xf numFmtId="20"/><xf numFmtId="164"/></cellXfs></styleSheet>',
    ...Object.fromEntries(contents),
  });
}
