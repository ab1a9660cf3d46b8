import { listOf, type Row, STRING } from '#base';
import { CellError, type ColumnConfigOf } from '#schema';
import type { Cell } from '../column.ts';
import { compileMedia, sniffImage } from '../scope/media.ts';
import { compilePrompt } from '../scope/prompt.ts';
import type { ColumnScope, Draft } from '../scope/scope.ts';

export function draftImage(config: ColumnConfigOf<'image'>, scope: ColumnScope): Draft | null {
  const { partsOf, imageInputs } = compileMedia(config.multi_modal_context, scope);
  const render = compilePrompt(scope, 'prompt', config.prompt, { shouldVary: !partsOf });
  scope.useModel('model_alias', config.model_alias, 'image');
  if (!render) return null;
  const draw = async (prompt: string, row: Row, cell: Cell): Promise<string[]> => {
    const context = partsOf ? await partsOf(row, cell) : [];
    const { images } = await cell.callModel(config.model_alias, { kind: 'image', prompt, context });
    if (images.length === 0) throw new CellError('invalid_output', 'the reply held no image');
    const paths: string[] = [];
    for (const { bytes, format } of images.map(decode)) paths.push(await cell.saveImage(bytes, format));
    return paths;
  };
  const generate = async (row: Row, cell: Cell): Promise<Row> => {
    const prompt = render(row, cell);
    if (prompt.trim() === '') throw new CellError('template_error', 'prompt rendered as blank text');
    try {
      return { [config.name]: await draw(prompt, row, cell) };
    } catch (error) {
      throw error instanceof CellError ? error.addDetail({ prompt }) : error;
    }
  };
  return { mode: 'cell', fields: [{ name: config.name, type: listOf(STRING) }], imageInputs, generate };
}

function decode(base64: string): { bytes: Uint8Array; format: string } {
  const bytes = Buffer.from(base64, 'base64');
  const format = sniffImage(bytes);
  if (!format) throw new CellError('invalid_output', 'the reply held data that is not a PNG, JPEG, GIF or WebP image');
  return { bytes, format };
}
