/** Where a cell's text is wanted as it was written, and the doubtful uses of a cell that are reported. */
import { getOwn, type Value } from '#base';
import { type Item, numberIn, textIn } from '../runtime/items.ts';
import { parseFloatText } from '../runtime/numbers.ts';
import { describe, type Expression, type ExpressionOf, staticPath } from '../syntax/ast.ts';
import { ROW } from '../syntax/references.ts';
import type { Context, Evaluate, Scope } from './scope.ts';

// biome-ignore format: a list of names
const TEXT_FILTERS = new Set([
  'capitalize', 'center', 'e', 'escape', 'forceescape', 'indent', 'lower', 'replace', 'safe', 'string', 'striptags',
  'title', 'trim', 'truncate', 'upper', 'urlize', 'wordcount', 'wordwrap',
]);
/** Such as `$9.25`, `1,234.50` or `15 %`. */
const AMOUNT = /^\s*[-+(]?(?:\p{Sc}\s?-?\d[\d.,' ]*|\d[\d.,'\s]*[\p{Sc}%]|\d+(?:[.,']\d+)+)\)?\s*$/u;

/** The seed column that an expression reads by a fixed path, and whether it reads the whole cell. */
function seedCell(node: Expression, { seedColumns, locals }: Context): { name: string; whole: boolean } | undefined {
  const path = staticPath(node);
  if (!path || locals.has(path.root)) return undefined;
  const keys = [path.root, ...path.steps.map(({ key }) => key)];
  const [name, ...fields] = path.root === ROW && !seedColumns.has(ROW) ? keys.slice(1) : keys;
  return typeof name === 'string' && seedColumns.has(name) ? { name, whole: fields.length === 0 } : undefined;
}

export function takesText({ kind, application }: ExpressionOf<'filter' | 'test'>): boolean {
  return kind === 'filter' && TEXT_FILTERS.has(application.name);
}

/** For an expression whose result becomes text. A seed's text cell is not read as JSON there, and a null is reported. */
export function asWritten(node: Expression, evaluate: Evaluate, context: Context): Evaluate {
  const cell = seedCell(node, context);
  if (!cell) return evaluate;
  const path = describe(node);
  return (scope) => {
    const written: Value | undefined = cell.whole ? getOwn(scope.run.row, cell.name) : undefined;
    if (typeof written === 'string') return written;
    const item = evaluate(scope);
    if (item === null) scope.run.doubt('blank', path);
    return item;
  };
}

/** For a cell that `default` or `or` guards against being blank. */
export function asWrittenIfFilled(
  node: Expression,
  context: Context,
): ((scope: Scope) => string | undefined) | undefined {
  const cell = seedCell(node, context);
  if (!cell?.whole) return undefined;
  return ({ run }) => {
    const written = getOwn(run.row, cell.name);
    return typeof written === 'string' && written !== '' ? written : undefined;
  };
}

function isWording(item: Item): item is string {
  return typeof item === 'string' && numberIn(item) === undefined;
}

/** Python repeats text that is multiplied, and joins texts that are added. With amounts, neither is what was meant. */
export function arithmeticDoubter(
  node: ExpressionOf<'arithmetic'>,
): ((a: Item, b: Item, scope: Scope) => void) | undefined {
  const [left, right] = [node.left, node.right].map((operand) => staticPath(operand) && describe(operand));
  if ((node.operator !== '*' && node.operator !== '+') || !(left ?? right)) return undefined;
  const isAmount = (item: Item): boolean =>
    numberIn(item) !== undefined || AMOUNT.test(textIn(item)?.slice(0, 50) ?? '');
  return (a, b, { run }) => {
    if (!isWording(a) && !isWording(b)) return;
    if (node.operator === '+' && !(left && right && isAmount(a) && isAmount(b))) return;
    if (left && isWording(a)) run.doubt('text_as_number', left);
    if (right && isWording(b)) run.doubt('text_as_number', right);
  };
}

/** `int` and `float` make 0 of text that is no number, unless the template gives another default. */
export function castDoubter(node: ExpressionOf<'filter' | 'test'>, operand: Evaluate): Evaluate {
  const { name, args } = node.application;
  const isBare = args.positional.length + args.keywords.length === 0;
  if (node.kind !== 'filter' || (name !== 'int' && name !== 'float') || !isBare || !staticPath(node.operand)) {
    return operand;
  }
  const path = describe(node.operand);
  return (scope) => {
    const item = operand(scope);
    if (isWording(item) && parseFloatText(item) === undefined) scope.run.doubt('text_as_number', path);
    return item;
  };
}
