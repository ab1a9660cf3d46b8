import { type Field, type FieldType, nearest, suggest } from '#base';
import type { ColumnConfig, ColumnConfigOf } from '#schema';
import type { CompileContext } from '../column.ts';
import { outputsOf, RETRY } from '../outputs.ts';
import type { ColumnScope, Reference } from '../scope/scope.ts';

const RETRY_FIELDS = ['attempt', 'previous'];
const MAP_METHODS = new Set(['items', 'keys', 'values', 'get', 'copy']);
const IDENTIFIER = /^[\p{ID_Start}_]\p{ID_Continue}*$/u;

/** Every name that a row will hold, and the checks of what columns refer to. */
export class ColumnNames {
  /** False once two columns claim one name. */
  distinct = true;
  readonly #context: CompileContext;
  readonly #seed: Set<string>;
  /** What holds each name, in words. */
  readonly #owners = new Map<string, string>();

  constructor(context: CompileContext) {
    this.#context = context;
    this.#seed = new Set(context.seedFields?.map(({ name }) => name));
    for (const name of this.#seed) this.#owners.set(name, 'a column of the seed');
  }

  define(config: ColumnConfig, scope: ColumnScope): void {
    if (config.column_type === 'seed-dataset') return this.#checkSeedEntry(config, scope);
    outputsOf(config, this.#context.plugins).forEach((name, index) => {
      const owner = this.#owners.get(name);
      const subject = index === 0 ? 'its name' : `the name of its side effect, "${name}",`;
      if (owner) {
        this.distinct = false;
        scope.problem('name', `${subject} is already that of ${owner}. Rename one of them.`);
      } else {
        this.#owners.set(name, index === 0 ? 'an earlier column' : `a side effect of "${config.name}"`);
      }
    });
  }

  /** Reports the references that lead nowhere, and returns the columns that the rest depend on. */
  resolve(scope: ColumnScope, references: readonly Reference[], own: readonly string[]): string[] {
    const found = new Set<string>();
    for (const reference of references) {
      for (const name of reference.names) {
        if (this.#isRetry(name)) this.#checkRetry(scope, reference);
        else if (own.includes(name)) scope.problem(reference.field, `it reads "${name}", which it makes itself.`);
        else if (this.#exists(name)) found.add(name);
        else scope.problem(reference.field, `there is no column "${name}".${this.#advice(name, reference)}`);
      }
    }
    return [...found];
  }

  /** Warns of each nested field that a template reads although its column's type has no such field. */
  warnOfMissingFields(entries: readonly { scope: ColumnScope }[], fields: Field[]): void {
    const row: FieldType = { kind: 'struct', fields };
    for (const { scope } of entries) {
      for (const { field, paths } of scope.references) {
        const misses = (paths ?? []).flatMap((path) => {
          const isPrevious = this.#isRetry(path[0] ?? '') && path[1] === 'previous';
          return describeMiss(row, isPrevious ? path.slice(2) : path) ?? [];
        });
        for (const miss of new Set(misses)) scope.warn('unknown_field', `${field} reads ${miss}`);
      }
    }
  }

  #exists(name: string): boolean {
    return this.#owners.has(name) || this.#context.seedUnknown === true;
  }

  /** A column of that name comes first. */
  #isRetry(name: string): boolean {
    return name === RETRY && this.#context.retrying && !this.#owners.has(RETRY);
  }

  #checkRetry(scope: ColumnScope, { field, paths }: Reference): void {
    for (const [root, part, column] of paths ?? []) {
      if (root !== RETRY || part === undefined || MAP_METHODS.has(part)) continue;
      if (!RETRY_FIELDS.includes(part)) {
        scope.problem(field, `retry has no field "${part}".${suggest(part, RETRY_FIELDS)}`);
      } else if (part === 'previous' && column !== undefined && !MAP_METHODS.has(column) && !this.#exists(column)) {
        scope.problem(field, `retry.previous has no column "${column}".${suggest(column, this.#owners.keys())}`);
      }
    }
  }

  #advice(name: string, { paths }: Reference): string {
    if (name === RETRY) return ' Templates can read `retry` only under retry_until.';
    const known = [...this.#owners.keys()];
    const awkward = paths ? known.filter((column) => !IDENTIFIER.test(column)) : [];
    const meant = nearest(name, known) ?? awkward.find((column) => column.split(/\P{ID_Continue}+/u).includes(name));
    if (meant === undefined || !awkward.includes(meant)) return suggest(name, known);
    return ` Did you mean "${meant}"? Write it as row[${JSON.stringify(meant)}].`;
  }

  #checkSeedEntry(config: ColumnConfigOf<'seed-dataset'>, scope: ColumnScope): void {
    if (!this.#seed.has(config.name) && !this.#context.seedUnknown) {
      const advice = suggest(config.name, this.#seed) || ' Give the job a seed, or remove the entry.';
      scope.problem('name', `a seed-dataset entry must name a column of the seed.${advice}`);
    }
    if (config.skip) scope.problem('skip', "a seed column can't be skipped. Remove `skip`.");
    if (config.drop) scope.problem('drop', 'a seed column is dropped by a drop_columns processor, not by `drop`.');
  }
}

function describeMiss(row: FieldType, path: readonly string[]): string | undefined {
  let type = row;
  for (const [depth, step] of path.entries()) {
    if (type.kind !== 'struct') return undefined;
    const next = type.fields.find(({ name }) => name === step);
    if (!next) {
      if (depth === 0 || MAP_METHODS.has(step)) return undefined;
      const parent = path.slice(0, depth).join('.');
      const known = type.fields.map(({ name }) => name);
      return `${parent}.${step}, but ${parent} has no such field.${suggest(step, known)}`;
    }
    type = next.type;
  }
  return undefined;
}
