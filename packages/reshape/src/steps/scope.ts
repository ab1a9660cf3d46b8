import { type Field, type FieldType, JSON_TEXT, namesOf, type Row, suggest, type Value, valueAt } from '#base';
import type { Problem } from '#schema';

/** A column, or a path into one. */
export interface Cell {
  column: string;
  type: FieldType;
  read(row: Row): Value;
}

const TYPE_NAMES: Partial<Record<FieldType['kind'], string>> = {
  string: 'text',
  int: 'whole numbers',
  uint: 'whole numbers',
  float: 'numbers',
  bool: 'true or false',
  binary: 'bytes',
};

/** The columns that one step is given, and where its problems go. */
export class StepScope {
  readonly fields: readonly Field[];
  /** The seed has not been read, so there may be any other columns. */
  readonly isOpen: boolean;
  readonly problem: (field: string, message: string) => void;

  constructor(input: { fields: readonly Field[]; isOpen: boolean }, path: string, problems: Problem[]) {
    this.fields = input.fields;
    this.isOpen = input.isOpen;
    this.problem = (field, message) => problems.push({ path: `${path}.${field}`, message });
  }

  /** A whole column. One that is missing is reported, and taken to hold anything. */
  column(field: string, name: string): Field {
    const found = this.fields.find((candidate) => candidate.name === name);
    if (!found && !this.isOpen)
      this.problem(field, `there is no column "${name}".${suggest(name, namesOf(this.fields))}`);
    return found ?? { name, type: JSON_TEXT };
  }

  /** A column, or a path such as `questions.items`. */
  cell(field: string, path: string): Cell {
    const isRoot = ({ name }: Field): boolean => path === name || path.startsWith(`${name}.`);
    const longest = this.fields.filter(isRoot).sort((a, b) => b.name.length - a.name.length)[0];
    const root = longest ?? this.column(field, path.split('.')[0] as string);
    const keys = path.slice(root.name.length).split('.').slice(1);
    let { type } = root;
    for (const [depth, key] of keys.entries()) {
      if (type.kind === 'json') break;
      const inner = type.kind === 'struct' ? type.fields : [];
      const found = inner.find(({ name }) => name === key);
      const holder = [root.name, ...keys.slice(0, depth)].join('.');
      if (!found) {
        const advice = suggest(key, namesOf(inner)) || ` It holds ${describe(type)}.`;
        this.problem(field, `"${holder}" has no field "${key}".${advice}`);
      }
      type = found?.type ?? JSON_TEXT;
    }
    const steps = [root.name, ...keys];
    return { column: root.name, type, read: (row) => valueAt(row, steps) };
  }

  /** Reports a cell of the wrong type, and names a field of it that would do. */
  wrongType(field: string, path: string, type: FieldType, needed: FieldType['kind'], advice = ''): void {
    const fitting = type.kind === 'struct' ? type.fields.find((inner) => inner.type.kind === needed) : undefined;
    const mend = fitting ? ` Did you mean "${path}.${fitting.name}"?` : advice && ` ${advice}`;
    const wanted = TYPE_NAMES[needed] ?? `a ${needed}`;
    this.problem(field, `"${path}" holds ${describe(type)}, and ${wanted} is needed.${mend}`);
  }

  /** `kept` with the step's own columns after them. */
  adding(kept: readonly Field[], added: Field[]): Field[] {
    for (const { name } of added.filter((field) => namesOf(kept).includes(field.name))) {
      this.problem('as', `there is a column "${name}" already. Choose another name.`);
    }
    return [...kept, ...added];
  }
}

export function describe({ kind }: FieldType): string {
  return TYPE_NAMES[kind] ?? `a ${kind}`;
}
