import { conform, FLOAT, getOwn, INT, listOf, type Row, structOf, type Value } from '#base';
import { CellError, type ColumnConfigOf } from '#schema';
import { pythonText } from '#template';
import type { Cell } from '../column.ts';
import type { ColumnScope, Draft } from '../scope/scope.ts';

const EMBEDDING = structOf({ embeddings: listOf(listOf(FLOAT)), num_embeddings: INT, dimension: INT });
const QUOTED = /"[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'/gs;
const ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t', '"': '"', "'": "'", '\\': '\\', '/': '/' };

export function draftEmbedding(config: ColumnConfigOf<'embedding'>, scope: ColumnScope): Draft {
  const { name, target_column, model_alias } = config;
  scope.reads('target_column', target_column);
  scope.useModel('model_alias', model_alias, 'embedding');
  const generate = async (row: Row, cell: Cell): Promise<Row> => {
    const input = inputsOf(getOwn(row, target_column) ?? null);
    if (input.length === 0 || input.includes('')) {
      throw new CellError('template_error', `"${target_column}" holds no text to embed`);
    }
    const { embeddings } = await cell.callModel(model_alias, { kind: 'embedding', input });
    const dimension = embeddings[0]?.length ?? 0;
    if (
      embeddings.length !== input.length ||
      dimension === 0 ||
      embeddings.some(({ length }) => length !== dimension)
    ) {
      throw new CellError('invalid_output', 'the reply did not hold one vector, all of one length, for each input');
    }
    return { [name]: conform({ embeddings, num_embeddings: embeddings.length, dimension }, EMBEDDING) };
  };
  return { mode: 'cell', fields: [{ name, type: EMBEDDING }], generate };
}

/** A list, real or written out as JSON or Python would, is several inputs. */
function inputsOf(value: Value): string[] {
  if (Array.isArray(value)) return value.map(textOf);
  const text = textOf(value);
  if (!text.startsWith('[') || !/^\[\s*(?:"\s*,\s*)*(?:"\s*)?\]$/.test(text.replace(QUOTED, '"'))) return [text];
  return Array.from(text.matchAll(QUOTED), ([quoted]) => unquote(quoted).trim());
}

function textOf(value: Value): string {
  return value === null ? '' : pythonText(value).trim();
}

function unquote(quoted: string): string {
  return quoted
    .slice(1, -1)
    .replace(/\\(?:u([\da-f]{4})|(.))/gis, (escaped, code: string | undefined, char: string) =>
      code ? String.fromCharCode(Number.parseInt(code, 16)) : (getOwn(ESCAPES, char) ?? escaped),
    );
}
