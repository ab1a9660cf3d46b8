import { STYLES } from './sheet-cells.ts';

export const XML = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n';
const SCHEMAS = 'http://schemas.openxmlformats.org';
export const MAIN = `xmlns="${SCHEMAS}/spreadsheetml/2006/main"`;
const LINKS = `${SCHEMAS}/officeDocument/2006/relationships`;
const FIRST_OWN_FORMAT = 164;

/** Every part but the sheets, by its path. */
export function frameOf(sheets: number): Record<string, string> {
  const eachSheet = (xml: (number: number) => string): string =>
    Array.from({ length: sheets }, (_, at) => xml(at + 1)).join('');
  const typed = (path: string, type: string): string =>
    `<Override PartName="/xl/${path}.xml" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.${type}+xml"/>`;
  const link = (id: string, type: string, path: string): string =>
    `<Relationship Id="${id}" Type="${LINKS}/${type}" Target="${path}.xml"/>`;
  const links = (xml: string): string =>
    `<Relationships xmlns="${SCHEMAS}/package/2006/relationships">${xml}</Relationships>`;
  return {
    '[Content_Types].xml':
      `<Types xmlns="${SCHEMAS}/package/2006/content-types">` +
      '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>' +
      '<Default Extension="xml" ContentType="application/xml"/>' +
      `${typed('workbook', 'sheet.main')}${typed('styles', 'styles')}${eachSheet((n) => typed(`worksheets/sheet${n}`, 'worksheet'))}</Types>`,
    '_rels/.rels': links(link('rId1', 'officeDocument', 'xl/workbook')),
    'xl/_rels/workbook.xml.rels': links(
      link('rId0', 'styles', 'styles') + eachSheet((n) => link(`rId${n}`, 'worksheet', `worksheets/sheet${n}`)),
    ),
    'xl/workbook.xml':
      `<workbook ${MAIN} xmlns:r="${LINKS}"><bookViews><workbookView/></bookViews><sheets>` +
      `${eachSheet((n) => `<sheet name="data${n > 1 ? ` ${n}` : ''}" sheetId="${n}" r:id="rId${n}"/>`)}</sheets></workbook>`,
    'xl/styles.xml': stylesXml(),
  };
}

function stylesXml(): string {
  const builtIn: Record<string, number> = { General: 0, '0': 1, '@': 49 };
  const styles = Object.entries(STYLES).map(([name, code], at) => ({
    name,
    code,
    id: builtIn[code] ?? FIRST_OWN_FORMAT + at,
  }));
  const list = (tag: string, items: string[]): string => `<${tag} count="${items.length}">${items.join('')}</${tag}>`;
  const font = (weight: string): string => `<font>${weight}<sz val="11"/><name val="Calibri"/></font>`;
  return [
    `<styleSheet ${MAIN}>`,
    list(
      'numFmts',
      styles
        .filter(({ id }) => id >= FIRST_OWN_FORMAT)
        .map(({ id, code }) => `<numFmt numFmtId="${id}" formatCode="${code}"/>`),
    ),
    list('fonts', [font(''), font('<b/>')]),
    list(
      'fills',
      ['none', 'gray125'].map((pattern) => `<fill><patternFill patternType="${pattern}"/></fill>`),
    ),
    list('borders', ['<border><left/><right/><top/><bottom/><diagonal/></border>']),
    list('cellStyleXfs', ['<xf numFmtId="0" fontId="0" fillId="0" borderId="0"/>']),
    list(
      'cellXfs',
      styles.map(
        ({ name, id }) =>
          `<xf numFmtId="${id}" fontId="${Number(name === 'header')}" fillId="0" borderId="0" xfId="0" applyNumberFormat="1" applyFont="1"/>`,
      ),
    ),
    list('cellStyles', ['<cellStyle name="Normal" xfId="0" builtinId="0"/>']),
    '</styleSheet>',
  ].join('');
}
