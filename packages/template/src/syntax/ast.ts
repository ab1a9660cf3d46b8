import type { WholeFloat } from '#base';
import type { Arithmetic } from '../runtime/arithmetic.ts';
import type { Comparison } from '../runtime/compare.ts';

export type { Arithmetic, Comparison };

export type Literal = null | boolean | string | number | bigint | WholeFloat;

export interface Arguments {
  positional: Expression[];
  keywords: [name: string, value: Expression][];
  /** `*list` and `**map`. */
  morePositional?: Expression;
  moreKeywords?: Expression;
}

/** A filter or a test, without the value that it is applied to. */
export interface Application {
  name: string;
  args: Arguments;
  line: number;
}

export type Expression =
  | { kind: 'literal'; value: Literal }
  | { kind: 'name'; name: string }
  | { kind: 'list' | 'tuple' | 'concat'; items: Expression[] }
  | { kind: 'dict'; entries: [key: Expression, value: Expression][] }
  | { kind: 'attribute'; owner: Expression; name: string }
  | { kind: 'subscript'; owner: Expression; key: Expression }
  | { kind: 'slice'; owner: Expression; start: Expression; stop: Expression; step: Expression }
  | { kind: 'call'; callee: Expression; args: Arguments }
  | { kind: 'filter' | 'test'; operand: Expression; application: Application }
  | { kind: 'not' | 'negative' | 'positive'; operand: Expression }
  | { kind: 'and' | 'or'; left: Expression; right: Expression }
  | { kind: 'arithmetic'; operator: Arithmetic; left: Expression; right: Expression }
  | { kind: 'compare'; first: Expression; rest: [operator: Comparison, operand: Expression][] }
  | { kind: 'conditional'; test: Expression; consequent: Expression; alternate: Expression | undefined };

export type Target =
  | { kind: 'name'; name: string }
  | { kind: 'field'; namespace: string; name: string }
  | { kind: 'unpack'; targets: Target[] };

export interface Routine {
  parameters: { name: string; fallback: Expression | undefined }[];
  body: Statement[];
}

export type StatementShape =
  | { kind: 'text'; text: string }
  | { kind: 'print'; value: Expression }
  | { kind: 'if'; branches: { test: Expression; body: Statement[] }[]; otherwise: Statement[] }
  | {
      kind: 'for';
      target: Target;
      items: Expression;
      condition: Expression | undefined;
      recursive: boolean;
      body: Statement[];
      otherwise: Statement[];
    }
  | { kind: 'set'; target: Target; value: Expression }
  /** A block whose text is filtered, then assigned to the target or else printed. */
  | { kind: 'capture'; target: Target | undefined; filters: Application[]; body: Statement[] }
  | { kind: 'with'; bindings: [target: Target, value: Expression][]; body: Statement[] }
  | { kind: 'autoescape'; enabled: boolean; body: Statement[] }
  | { kind: 'macro'; name: string; routine: Routine }
  | { kind: 'call'; call: ExpressionOf<'call'>; routine: Routine };

export type Statement = StatementShape & { line: number };
export type ExpressionOf<K extends Expression['kind']> = Expression & { kind: K };
export type StatementOf<K extends Statement['kind']> = Statement & { kind: K };

/** One `.name`, `['name']` or `[0]`. */
export interface Step {
  key: string | number;
  dotted: boolean;
}

/** Splits `a.b['c'][0]` into its name and steps. Undefined for any other shape. */
export function staticPath(node: Expression): { root: string; steps: Step[] } | undefined {
  if (node.kind === 'name') return { root: node.name, steps: [] };
  if (node.kind !== 'attribute' && node.kind !== 'subscript') return undefined;
  const key = node.kind === 'attribute' ? node.name : literalKey(node.key);
  if (key === undefined) return undefined;
  const path = staticPath(node.owner);
  path?.steps.push({ key, dotted: node.kind === 'attribute' });
  return path;
}

function literalKey(node: Expression): string | number | undefined {
  if (node.kind !== 'literal') return undefined;
  return typeof node.value === 'string' || typeof node.value === 'number' ? node.value : undefined;
}

export function describeStep({ key, dotted }: Step): string {
  return dotted ? `.${key}` : `[${JSON.stringify(key)}]`;
}

/** Names an expression for an error, in the template's own words only. */
export function describe(node: Expression): string {
  switch (node.kind) {
    case 'name':
      return node.name;
    case 'attribute':
      return `${describe(node.owner)}.${node.name}`;
    case 'subscript': {
      const key = literalKey(node.key);
      return describe(node.owner) + (key === undefined ? '[…]' : describeStep({ key, dotted: false }));
    }
    case 'slice':
      return `${describe(node.owner)}[…]`;
    case 'call':
      return `${describe(node.callee)}(…)`;
    case 'filter':
      return `(${describe(node.operand)} | ${node.application.name})`;
    default:
      return '(…)';
  }
}
