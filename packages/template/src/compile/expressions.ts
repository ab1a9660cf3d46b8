import { ARITHMETIC, negate } from '../runtime/arithmetic.ts';
import { checkLength, spendOnText } from '../runtime/budget.ts';
import { COMPARISONS } from '../runtime/compare.ts';
import { Dict, isTruthy, needNumber, tuple, Undefined } from '../runtime/items.ts';
import { toText } from '../runtime/print.ts';
import { slice } from '../runtime/subscript.ts';
import { describe, type Expression, type ExpressionOf, staticPath } from '../syntax/ast.ts';
import { compileAccess, compilePath } from './access.ts';
import { compileApplication, compileCall } from './calls.ts';
import { arithmeticDoubter, asWritten, asWrittenIfFilled, castDoubter, takesText } from './cell-text.ts';
import type { Context, Evaluate } from './scope.ts';

type Compile = (node: Expression) => Evaluate;

/** Even a strict render may print or test this. */
const NO_ELSE = new Undefined('an inline if has no else');

export function compileExpression(node: Expression, context: Context): Evaluate {
  const compile: Compile = (inner) => compileExpression(inner, context);
  context.nodes++;
  switch (node.kind) {
    case 'literal': {
      const { value } = node;
      return () => value;
    }
    case 'name':
      return compilePath(node.name, [], context);
    case 'attribute':
    case 'subscript':
      return compileField(node, context);
    case 'slice': {
      const [owner, start, stop, step] = [
        compile(node.owner),
        compile(node.start),
        compile(node.stop),
        compile(node.step),
      ];
      return (scope) => slice(owner(scope), start(scope), stop(scope), step(scope));
    }
    case 'list':
    case 'tuple': {
      const items = node.items.map(compile);
      if (node.kind === 'tuple') return (scope) => tuple(items.map((item) => item(scope)));
      return (scope) => items.map((item) => item(scope));
    }
    case 'dict': {
      const entries = node.entries.map(([key, value]) => [compile(key), compile(value)] as const);
      return (scope) => new Dict(entries.map(([key, value]) => [key(scope), value(scope)]));
    }
    case 'concat':
      return compileConcat(node.items.map((item) => compileText(item, context)));
    case 'call':
      return compileCall(node, compile);
    case 'filter':
    case 'test': {
      const operand = takesText(node) ? compileText(node.operand, context) : castDoubter(node, compile(node.operand));
      const apply = compileApplication(node.kind, node.application, compile);
      return (scope) => apply(operand(scope), scope);
    }
    case 'not':
    case 'negative':
    case 'positive':
      return compileUnary(node.kind, compile(node.operand));
    case 'and':
    case 'or':
      return compileLogical(node.kind === 'or', compile(node.left), compile(node.right));
    case 'arithmetic': {
      const [operate, left, right] = [ARITHMETIC[node.operator], compile(node.left), compile(node.right)];
      const doubt = arithmeticDoubter(node);
      return (scope) => {
        const [a, b] = [left(scope), right(scope)];
        const result = operate(a, b);
        doubt?.(a, b, scope);
        return result;
      };
    }
    case 'compare':
      return compileComparison(node, compile);
    case 'conditional':
      return compileConditional(node, compile(node.test), compile);
  }
}

/** An expression whose result is printed, or used as text. */
export function compileText(node: Expression, context: Context): Evaluate {
  if (node.kind === 'conditional') {
    context.nodes++;
    return compileConditional(node, compileExpression(node.test, context), (inner) => compileText(inner, context));
  }
  const evaluate = compileExpression(node, context);
  const isDefault = node.kind === 'filter' && ['default', 'd'].includes(node.application.name);
  const guarded = isDefault ? node.operand : node.kind === 'or' ? node.left : undefined;
  const written = guarded && asWrittenIfFilled(guarded, context);
  return written ? (scope) => written(scope) ?? evaluate(scope) : asWritten(node, evaluate, context);
}

function compileConditional(node: ExpressionOf<'conditional'>, test: Evaluate, compile: Compile): Evaluate {
  const consequent = compile(node.consequent);
  const alternate = node.alternate ? compile(node.alternate) : () => NO_ELSE;
  return (scope) => (isTruthy(test(scope)) ? consequent(scope) : alternate(scope));
}

function compileField(node: ExpressionOf<'attribute' | 'subscript'>, context: Context): Evaluate {
  const path = staticPath(node);
  if (path) return compilePath(path.root, path.steps, context);
  const nested = node.owner.kind === 'attribute' || node.owner.kind === 'subscript';
  const place = { owner: describe(node.owner), path: describe(node), nested };
  const owner = compileExpression(node.owner, context);
  const key = node.kind === 'attribute' ? () => node.name : compileExpression(node.key, context);
  const access = compileAccess(place, node.kind === 'attribute' ? node.name : undefined, context);
  return (scope) => access(owner(scope), key(scope), scope.run);
}

function compileConcat(parts: Evaluate[]): Evaluate {
  return (scope) => {
    let text = '';
    for (const part of parts) {
      text += toText(part(scope));
      checkLength(text.length);
    }
    spendOnText(text.length);
    return text;
  };
}

function compileUnary(kind: 'not' | 'negative' | 'positive', operand: Evaluate): Evaluate {
  if (kind === 'not') return (scope) => !isTruthy(operand(scope));
  if (kind === 'positive') return (scope) => needNumber(operand(scope));
  return (scope) => negate(needNumber(operand(scope)));
}

function compileLogical(stopsWhen: boolean, left: Evaluate, right: Evaluate): Evaluate {
  return (scope) => {
    const item = left(scope);
    return isTruthy(item) === stopsWhen ? item : right(scope);
  };
}

function compileComparison(node: ExpressionOf<'compare'>, compile: Compile): Evaluate {
  const first = compile(node.first);
  const rest = node.rest.map(([operator, operand]) => ({ holds: COMPARISONS[operator], operand: compile(operand) }));
  return (scope) => {
    let left = first(scope);
    for (const { holds, operand } of rest) {
      const right = operand(scope);
      if (!holds(left, right)) return false;
      left = right;
    }
    return true;
  };
}
