import { getOwn, isRow, type Row, type Value } from '#base';
import type { ContentPart } from '#models';
import { CellError, type MediaContext } from '#schema';
import type { Cell } from '../column.ts';
import type { ColumnScope } from './scope.ts';

const MODALITIES = ['image', 'audio', 'video'] as const;
const IMAGE_SUFFIX = /\.(?:png|jpe?g|gif|webp)$/i;
const WEB_URL = /^https?:\/\//i;
const DATA_URI = /^data:([a-z]+)\/([\w.+-]+)(?:;[\w=.-]+)*;base64,/i;
const NOT_BASE64 = /[^\w+/=\s-]/;
/** Formats whose usual media subtype is spelt differently. */
const FORMAT_OF_SUBTYPE: Record<string, string> = {
  jpeg: 'jpg',
  mpeg: 'mp3',
  'x-wav': 'wav',
  wave: 'wav',
  quicktime: 'mov',
};
const SUBTYPE_OF_FORMAT: Record<string, string> = { jpg: 'jpeg', mov: 'quicktime' };

interface Source {
  column: string;
  modality: (typeof MODALITIES)[number];
  dataType: MediaContext['data_type'];
  format: string | null;
}

export interface Media {
  /** The columns whose cells may be paths of images. */
  imageInputs: string[];
  /** The row's media, in the config's order. Null when the column has no context. */
  partsOf: ((row: Row, cell: Cell) => Promise<ContentPart[]>) | null;
}

/** Compiles a column's `multi_modal_context`. */
export function compileMedia(contexts: readonly MediaContext[] | null, scope: ColumnScope): Media {
  const sources = (contexts ?? []).map((context, index) => sourceOf(context, `multi_modal_context[${index}]`, scope));
  const partsOf = async (row: Row, cell: Cell): Promise<ContentPart[]> => {
    const parts: ContentPart[] = [];
    for (const source of sources) {
      for (const item of itemsOf(getOwn(row, source.column) ?? null)) parts.push(await partOf(item, source, cell));
    }
    return parts;
  };
  return {
    imageInputs: sources.filter(takesPaths).map(({ column }) => column),
    partsOf: sources.length > 0 ? partsOf : null,
  };
}

/** The local image paths that a cell names: as one value, a list, or a JSON list in a string. */
export function imagePaths(value: Value): string[] {
  return itemsOf(value)
    .map((item) => contentOf(item).text)
    .filter((item): item is string => typeof item === 'string' && isImagePath(item));
}

/** The format that an image's first bytes show. */
export function sniffImage(bytes: Uint8Array): 'png' | 'jpg' | 'gif' | 'webp' | null {
  const head = String.fromCharCode(...bytes.subarray(0, 12));
  if (head.startsWith('\x89PNG')) return 'png';
  if (head.startsWith('\xff\xd8\xff')) return 'jpg';
  if (head.startsWith('GIF8')) return 'gif';
  return head.startsWith('RIFF') && head.endsWith('WEBP') ? 'webp' : null;
}

function sourceOf(context: MediaContext, field: string, scope: ColumnScope): Source {
  const modality = context.modality ?? 'image';
  const format = context[`${modality}_format`] ?? null;
  const stray = MODALITIES.find((other) => other !== modality && context[`${other}_format`]);
  scope.reads(`${field}.column_name`, context.column_name);
  if (stray) {
    scope.problem(`${field}.${stray}_format`, `this applies only with "modality": "${stray}". Set that, or remove it.`);
  } else if (context.data_type === 'base64' && !format) {
    scope.problem(field, `base64 data needs ${modality}_format.`);
  }
  return { column: context.column_name, modality, dataType: context.data_type, format: format && canonical(format) };
}

function takesPaths({ modality, dataType }: Source): boolean {
  return modality === 'image' && dataType === null;
}

function isImagePath(text: string): boolean {
  return IMAGE_SUFFIX.test(text.slice(-5)) && !WEB_URL.test(text) && !text.startsWith('data:');
}

function canonical(format: string): string {
  return getOwn(FORMAT_OF_SUBTYPE, format.toLowerCase()) ?? format.toLowerCase();
}

function itemsOf(value: Value): Value[] {
  if (Array.isArray(value)) return value;
  if (typeof value !== 'string' || !/^\s*\[/.test(value)) return [value];
  try {
    return JSON.parse(value) as Value[];
  } catch {
    return [value];
  }
}

/** Hugging Face stores a file as a struct: its `bytes` and its name, or else only its `path`. */
function contentOf(item: Value): { text: Value; ending?: string | undefined } {
  if (!isRow(item)) return { text: item };
  const [bytes, path = null] = [getOwn(item, 'bytes'), getOwn(item, 'path')];
  if (!bytes) return { text: path };
  return { text: bytes, ending: typeof path === 'string' ? /\.(\w+)$/.exec(path)?.[1] : undefined };
}

async function partOf(given: Value, source: Source, cell: Cell): Promise<ContentPart> {
  const { text: item, ending } = contentOf(given);
  if (typeof item !== 'string' || item.trim() === '') throw unusable(source, 'is empty, or is not text');
  const { modality, dataType } = source;
  if (dataType === 'url' || (dataType === null && WEB_URL.test(item))) return linked(modality, item);
  const { data, format } =
    takesPaths(source) && isImagePath(item) ? await read(item, source, cell) : inline(item, source, ending);
  if (modality === 'audio') return { type: 'input_audio', input_audio: { data, format } };
  return linked(modality, `data:${modality}/${getOwn(SUBTYPE_OF_FORMAT, format) ?? format};base64,${data}`);
}

async function read(path: string, source: Source, cell: Cell): Promise<{ data: string; format: string }> {
  const bytes = await cell.readImage(path);
  if (!bytes) throw unusable(source, 'names a file that was not found');
  const format = sniffImage(bytes);
  if (!format) throw unusable(source, 'names a file that is not a PNG, JPEG, GIF or WebP image');
  return { data: Buffer.from(bytes).toString('base64'), format };
}

function inline(text: string, source: Source, ending?: string): { data: string; format: string } {
  const [prefix = '', type, subtype] = DATA_URI.exec(text) ?? [];
  const data = text.slice(prefix.length);
  if (NOT_BASE64.test(data)) throw unusable(source, 'is neither a web address nor base64 data');
  const stated = subtype === undefined ? source.format : canonical(subtype);
  if (type !== undefined && (type.toLowerCase() !== source.modality || stated !== (source.format ?? stated))) {
    throw unusable(source, 'is a data URI of another type than the config gives');
  }
  const format =
    stated ??
    (source.modality === 'image' ? sniffImage(Buffer.from(data.slice(0, 32), 'base64')) : ending && canonical(ending));
  if (!format) throw unusable(source, `has no known format; set ${source.modality}_format`);
  return { data, format };
}

function linked(modality: Source['modality'], url: string): ContentPart {
  if (modality === 'image') return { type: 'image_url', image_url: { url } };
  return modality === 'audio' ? { type: 'audio_url', audio_url: { url } } : { type: 'video_url', video_url: { url } };
}

function unusable({ modality, column }: Source, fault: string): CellError {
  return new CellError('template_error', `the ${modality} in "${column}" ${fault}`);
}
