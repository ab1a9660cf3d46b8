import type { Row, Value } from '#base';
import { compileExpression } from './expressions.ts';
import { type Context, type Evaluate, type RenderOptions, Run, Scope } from './scope.ts';
import { compileBody } from './statements.ts';
import { GLOBALS } from '../library/globals.ts';
import { metered } from '../runtime/budget.ts';
import { isTruthy } from '../runtime/items.ts';
import type { Statement } from '../syntax/ast.ts';
import { parse } from '../syntax/parse.ts';
import { findReferences } from '../syntax/references.ts';

export interface CompileOptions {
  /** Printing, testing or looping over anything missing is an error. `isTrue` is always strict. */
  strict?: boolean;
  /** False leaves strings as they are: none is read as JSON or acts as a number. */
  decode?: boolean;
  /** Turns each printed value into text, in place of Python's `str()`. A missing value still prints nothing. */
  finalize?: (value: Value) => string;
  /** `x.items` reads the key `items` if the map has one. `x.items()` is the method either way. */
  keysFirst?: boolean;
  /** `a.b.c` prints nothing where `a.b` is null, as in Jinja2. Otherwise that is an error. */
  blankBelowNull?: boolean;
  /** Every column that a row may hold. It only sharpens `names`, `paths` and `readsWholeRow`: see `names`. */
  columns?: Iterable<string>;
  /** For a prompt: printed whole, the text of these columns is as written even if it holds JSON. */
  seedColumns?: Iterable<string>;
}

export interface Template {
  /**
   * The columns that the template reads, in order of appearance.
   * - `row["x"]` and `row.x` give `x`. If `columns` has one named `row`, they give `row` instead.
   * - A global that is called, as in `range(3)`, is the function. Used any other way it is a column, unless `columns`
   *   lacks it.
   * - A name that is `set` in only some branches is a column, unless `columns` lacks it.
   */
  readonly names: readonly string[];
  /** The static paths read, each from its column, such as `['review', 'clarity', 'score']`. An index is its digits. */
  readonly paths: readonly string[][];
  /** It uses `row` with a computed key or as a whole, so it may read columns that `names` doesn't list. */
  readonly readsWholeRow: boolean;
  /** Throws a RenderError. */
  render(row: Row, options?: RenderOptions): string;
  /** The truth of a `skip.when`: text is read as a Python literal if it is one. Throws a RenderError. */
  isTrue(row: Row, options?: RenderOptions): boolean;
}

const ZERO = '0[xob](?:_?0)+|(?:0(?:_?0)*(?:\\.(?:0(?:_?0)*)?)?|\\.0(?:_?0)*)(?:e[+-]?\\d+)?j?';
/** Blank lines may come before a literal, but space on its own line makes it plain text. */
const FALSY_LITERAL = new RegExp(
  `^(?:\\s*\\n)?(?:False|None|''|""|\\(\\s*\\)|\\[\\s*\\]|\\{\\s*\\}|[+-]?(?:${ZERO}))\\s*$`,
);

/** Compiles Jinja source, once for any number of rows. Throws a TemplateSyntaxError. */
export function compileTemplate(source: string, options: CompileOptions = {}): Template {
  const { strict = false, decode = true, keysFirst = false, blankBelowNull = false, finalize, columns } = options;
  const body = parse(source);
  const { paths, readsWholeRow, locals } = findReferences(body, {
    columns: columns && new Set(columns),
    isGlobal: (name) => Object.hasOwn(GLOBALS, name),
  });
  const context: Context = {
    decode,
    keysFirst,
    blankBelowNull,
    finalize,
    locals,
    seedColumns: new Set(options.seedColumns),
    autoescape: false,
    nodes: 0,
    localsRead: [],
  };
  const render = compileBody(body, context);
  const result = soleExpression(body, context) ?? render;
  const decide = (scope: Scope): boolean => {
    const item = result(scope);
    return typeof item === 'string' ? item !== '' && !FALSY_LITERAL.test(item) : isTruthy(item);
  };
  return {
    names: [...new Set(paths.map(([name]) => name as string))],
    paths,
    readsWholeRow,
    render: (row, renderOptions) => metered(render, new Scope(new Run(row, strict, renderOptions))),
    isTrue: (row, renderOptions) => metered(decide, new Scope(new Run(row, true, renderOptions))),
  };
}

function soleExpression([only, ...rest]: Statement[], context: Context): Evaluate | undefined {
  return only?.kind === 'print' && rest.length === 0 ? compileExpression(only.value, context) : undefined;
}
