import type { Random, Row, Value } from '#base';
import { fail } from '../errors.ts';
import type { Host } from '../library/builtin.ts';
import { mayBeJson, toItem } from '../runtime/cells.ts';
import { type Item, Undefined } from '../runtime/items.ts';

export type Doubt = 'blank' | 'text_as_number';

export interface RenderOptions {
  /** The stream for the `random` filter. It is asked for once, and only if that filter runs. */
  random?: () => Random;
  /** A missing nested field was printed or tested. The path holds only names written in the template. */
  onMissing?(path: string): void;
  /** A null seed cell was printed, or text was used as a number. Called once for each path in a render. */
  onDoubt?(doubt: Doubt, path: string): void;
}

/** What the compiler knows about the template as it goes. */
export interface Context {
  readonly decode: boolean;
  readonly keysFirst: boolean;
  readonly blankBelowNull: boolean;
  readonly finalize: ((value: Value) => string) | undefined;
  /** Every name that the template binds anywhere. Any other name is a column, with no scope to search. */
  readonly locals: ReadonlySet<string>;
  readonly seedColumns: ReadonlySet<string>;
  autoescape: boolean;
  /** Nodes compiled so far. The growth over a body is what one pass through it costs in steps. */
  nodes: number;
  /** The local names read so far, in order. */
  readonly localsRead: string[];
}

export type Evaluate = (scope: Scope) => Item;
export type Render = (scope: Scope) => string;

const SHORT_TEXT = 40;

/** The state of one render. */
export class Run implements Host {
  readonly row: Row;
  readonly strict: boolean;
  /** Macro and recursive loop calls under way. */
  calls = 0;
  readonly #options: RenderOptions | undefined;
  #random: Random | undefined;
  #loaded: Map<Value, Item> | undefined;
  #doubted: Set<string> | undefined;

  constructor(row: Row, strict: boolean, options: RenderOptions | undefined) {
    this.row = row;
    this.strict = strict;
    this.#options = options;
  }

  random(): Random {
    this.#random ??= this.#options?.random?.() ?? fail("the random filter can't be used here");
    return this.#random;
  }

  /** A cell as an item. Whatever is costly to convert is converted once in a render. */
  load(value: Value, decode: boolean): Item {
    if (typeof value === 'string') {
      if (!decode || !mayBeJson(value)) return value;
      if (value.length < SHORT_TEXT && !/^\s*["[{]/.test(value)) return toItem(value, decode);
    } else if (typeof value !== 'object' || value === null) return value;
    this.#loaded ??= new Map();
    if (!this.#loaded.has(value)) this.#loaded.set(value, toItem(value, decode));
    return this.#loaded.get(value) as Item;
  }

  doubt(doubt: Doubt, path: string): void {
    if (this.#doubted?.has(doubt + path)) return;
    (this.#doubted ??= new Set()).add(doubt + path);
    this.#options?.onDoubt?.(doubt, path);
  }

  /** A missing name. Using it is an error only in a strict render. */
  missingName(name: string): Undefined {
    const problem = `${name} is missing`;
    return new Undefined(problem, this.strict ? () => fail(problem) : undefined);
  }

  /** A missing field. Its use is reported, and printing it may be an error in any render. */
  missingField(path: string, problem: string, printable: boolean): Undefined {
    return new Undefined(problem, (printed) => {
      if (this.strict || (printed && !printable)) fail(problem);
      this.#options?.onMissing?.(path);
    });
  }
}

/** The variables of one block. */
export class Scope {
  readonly run: Run;
  readonly #outer: Scope | undefined;
  #variables: Map<string, Item> | undefined;

  constructor(run: Run, outer?: Scope) {
    this.run = run;
    this.#outer = outer;
  }

  inner(): Scope {
    return new Scope(this.run, this);
  }

  get(name: string): Item | undefined {
    const item = this.#variables?.get(name);
    return item === undefined ? this.#outer?.get(name) : item;
  }

  set(name: string, item: Item): void {
    this.#variables ??= new Map();
    this.#variables.set(name, item);
  }
}
