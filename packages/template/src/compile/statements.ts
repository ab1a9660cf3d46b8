import { LIMITS } from '#schema';
import { atLine, fail } from '../errors.ts';
import { Namespace, unpack } from '../library/globals.ts';
import { checkLength, spend, spendOnText } from '../runtime/budget.ts';
import { toValue } from '../runtime/cells.ts';
import { Dict, Instance, type Item, isTruthy, iterate, Markup, tuple, Undefined } from '../runtime/items.ts';
import { toMarkup, toText } from '../runtime/print.ts';
import type { Expression, Routine, Statement, StatementOf, Target } from '../syntax/ast.ts';
import { compileApplication, compileCall } from './calls.ts';
import { compileExpression, compileText } from './expressions.ts';
import { Loop } from './loop.ts';
import type { Context, Evaluate, Render, Run, Scope } from './scope.ts';

type Assign = (item: Item, scope: Scope) => void;

/** What making a scope costs, in steps. */
const SCOPE_STEPS = 2;

export function compileBody(body: Statement[], context: Context): Render {
  const parts = body.map((node) => (node.kind === 'text' ? node.text : compileStatement(node, context)));
  const lines = body.map(({ line }) => line);
  context.nodes += body.length;
  return (scope) => {
    let text = '';
    let index = 0;
    try {
      for (; index < parts.length; index++) {
        const part = parts[index] as string | Render;
        text += typeof part === 'string' ? part : part(scope);
        checkLength(text.length);
      }
    } catch (error) {
      throw atLine(error, lines[index] as number);
    }
    return text;
  };
}

function compileStatement(node: Exclude<Statement, { kind: 'text' }>, context: Context): Render {
  switch (node.kind) {
    case 'print':
      return compilePrint(compileText(node.value, context), context);
    case 'if':
      return compileIf(node, context);
    case 'for':
      return compileFor(node, context);
    case 'set':
      return assignment(compileTarget(node.target, context), compileExpression(node.value, context));
    case 'capture':
      return compileCapture(node, context);
    case 'with':
      return compileWith(node, context);
    case 'autoescape':
      return compileAutoescape(node, context);
    case 'macro':
      return assignment(
        (macro, scope) => scope.set(node.name, macro),
        compileRoutine(node.name, node.routine, context),
      );
    case 'call': {
      const caller = compileRoutine('caller', node.routine, context);
      const call = compileCall(node.call, (inner) => compileExpression(inner, context), caller);
      return (scope) => toText(call(scope));
    }
  }
}

function compilePrint(value: Evaluate, { finalize, autoescape }: Context): Render {
  if (autoescape) return (scope) => toMarkup(value(scope)).text;
  if (!finalize) return (scope) => toText(value(scope));
  return (scope) => {
    const item = value(scope);
    return item instanceof Undefined ? toText(item) : finalize(toValue(item));
  };
}

function compileIf(node: StatementOf<'if'>, context: Context): Render {
  const branches = node.branches.map(({ test, body }) => ({
    test: compileExpression(test, context),
    body: compileBody(body, context),
  }));
  const otherwise = compileBody(node.otherwise, context);
  return (scope) => {
    for (const { test, body } of branches) if (isTruthy(test(scope))) return body(scope);
    return otherwise(scope);
  };
}

function compileFor(node: StatementOf<'for'>, context: Context): Render {
  const source = compileExpression(node.items, context);
  const before = context.nodes;
  const assign = compileTarget(node.target, context);
  const condition = node.condition && compileExpression(node.condition, context);
  const body = compileBody(node.body, context);
  const otherwise = compileBody(node.otherwise, context);
  const cost = context.nodes - before + SCOPE_STEPS;
  const scopeFor = (item: Item, outer: Scope): Scope => {
    spend(cost);
    const scope = outer.inner();
    assign(item, scope);
    return scope;
  };
  const renderOver = (iterable: Item, outer: Scope, depth: number): string => {
    const items = condition
      ? iterate(iterable).filter((item) => isTruthy(condition(scopeFor(item, outer))))
      : iterate(iterable);
    if (items.length === 0) return otherwise(outer.inner());
    const recurse = (nested: Item): string => deeper(outer.run, cost, () => renderOver(nested, outer, depth + 1));
    const loop = new Loop(items, depth, node.recursive ? recurse : undefined);
    let text = '';
    for (let index = 0; index < items.length; index++) {
      loop.index = index;
      const scope = scopeFor(items[index] as Item, outer);
      scope.set('loop', loop);
      text += body(scope);
      checkLength(text.length);
    }
    return text;
  };
  return (scope) => renderOver(source(scope), scope, 0);
}

function deeper(run: Run, cost: number, render: () => string): string {
  spend(cost);
  if (++run.calls > LIMITS.nesting) fail(`calls are nested more than ${LIMITS.nesting} deep`, 'limit');
  const text = render();
  run.calls--;
  spendOnText(text.length);
  return text;
}

function compileTarget(target: Target, context: Context): Assign {
  context.nodes++;
  if (target.kind === 'name') return (item, scope) => scope.set(target.name, item);
  if (target.kind === 'unpack') {
    const assigns = target.targets.map((inner) => compileTarget(inner, context));
    return (item, scope) => unpack(item, assigns.length).forEach((part, index) => assigns[index]?.(part, scope));
  }
  return (item, scope) => {
    const namespace = scope.get(target.namespace);
    if (!(namespace instanceof Namespace)) fail(`${target.namespace} is not a namespace, so its fields can't be set`);
    namespace.fields.set(target.name, item);
  };
}

function assignment(assign: Assign, value: Evaluate): Render {
  return (scope) => {
    assign(value(scope), scope);
    return '';
  };
}

/** A block's text as a value. What was escaped as it was printed is not escaped again. */
function capturer({ autoescape }: Context): (text: string) => Item {
  return (text) => {
    spendOnText(text.length);
    return autoescape ? new Markup(text) : text;
  };
}

function compileCapture(node: StatementOf<'capture'>, context: Context): Render {
  const body = compileBody(node.body, context);
  const capture = capturer(context);
  const compile = (inner: Expression): Evaluate => compileExpression(inner, context);
  const filters = node.filters.map((filter) => compileApplication('filter', filter, compile));
  const value: Evaluate = (scope) =>
    filters.reduce((item, filter) => filter(item, scope), capture(body(scope.inner())));
  return node.target ? assignment(compileTarget(node.target, context), value) : (scope) => toText(value(scope));
}

function compileWith(node: StatementOf<'with'>, context: Context): Render {
  const bindings = node.bindings.map(
    ([target, value]) => [compileTarget(target, context), compileExpression(value, context)] as const,
  );
  const body = compileBody(node.body, context);
  return (outer) => {
    const scope = outer.inner();
    for (const [assign, value] of bindings) assign(value(outer), scope);
    return body(scope);
  };
}

function compileAutoescape(node: StatementOf<'autoescape'>, context: Context): Render {
  const outer = context.autoescape;
  context.autoescape = node.enabled;
  const body = compileBody(node.body, context);
  context.autoescape = outer;
  return (scope) => body(scope.inner());
}

/** A macro, or the body of a `{% call %}`. It takes extra arguments only if it reads `varargs` or `kwargs`. */
function compileRoutine(name: string, routine: Routine, context: Context): Evaluate {
  const [nodesBefore, readBefore] = [context.nodes, context.localsRead.length];
  const parameters = routine.parameters.map(({ name, fallback }) => ({
    name,
    fallback: fallback && compileExpression(fallback, context),
  }));
  const body = compileBody(routine.body, context);
  const cost = context.nodes - nodesBefore + parameters.length + 4 * SCOPE_STEPS;
  const reads = new Set(context.localsRead.slice(readBefore));
  const capture = capturer(context);
  const bind = (scope: Scope, args: Item[], extra: Map<string, Item>): void => {
    parameters.forEach(({ name, fallback }, index) => {
      const given = index < args.length ? args[index] : extra.get(name);
      if (index >= args.length) extra.delete(name);
      scope.set(name, given !== undefined ? given : fallback ? fallback(scope) : scope.run.missingName(name));
    });
    const caller = extra.get('caller');
    if (reads.has('caller') && !parameters.some(({ name }) => name === 'caller')) {
      scope.set('caller', caller ?? scope.run.missingName('caller'));
      extra.delete('caller');
    }
    if (reads.has('varargs')) scope.set('varargs', tuple(args.slice(parameters.length)));
    else if (args.length > parameters.length) fail(`${name} was given too many arguments`);
    if (reads.has('kwargs')) scope.set('kwargs', new Dict(extra));
    else if (extra.size > 0) fail(`${name} was given an argument that it doesn't take`);
  };
  return (outer) =>
    new Instance('macro', (args, keywords) =>
      capture(
        deeper(outer.run, cost, () => {
          const scope = outer.inner();
          bind(scope, args, new Map(keywords));
          return body(scope);
        }),
      ),
    );
}
