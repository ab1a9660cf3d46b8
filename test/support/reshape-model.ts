/** The rules of reshaping, over arrays in memory, written from the docs and sharing no code with the product. */
type Row = Record<string, unknown>;
// biome-ignore format: one line for each type
export type Step =
  | { type: 'explode'; column: string; as: string }
  | { type: 'chunk'; column: string; as: string; max_chars: number }
  | { type: 'filter'; when: string }
  | { type: 'dedup'; columns: string[] }
  | { type: 'group'; by: string[]; columns: string[]; as: string; max_rows?: number; on_incomplete: 'fail' | 'keep' };

export interface ModelStage {
  name: string;
  reshape: Step[];
  /** The model column that it adds, and the columns that its prompt prints. */
  column: string;
  printed: string[];
}

interface Item {
  row: Row;
  id: string | null;
  path?: number[];
  key?: Row;
}

/** Every word of a text has this many letters, so that the passages can be told without a chunker. */
export const WORD = 4;

export function promptOf({ name, printed }: ModelStage, print: (column: string) => string) {
  return `${name} #0 ${printed.map(print).join(' ')}`.trim();
}

/** The only filters are `{{ COLUMN != 'VALUE' }}`. */
const filterOf = (when: string) => /\{\{ (\w+) != '(\w+)' \}\}/.exec(when)?.slice(1) as [string, string];
const pick = (row: Row, names: string[]) => Object.fromEntries(names.map((name) => [name, row[name]]));
const identity = ({ id, path, key }: Item) => ({
  seed_record_id: id,
  ...(path && { path }),
  ...(key && { group_key: key }),
});

export function runModel(seed: Row[], stages: ModelStage[], fails: (prompt: string) => boolean) {
  let items: Item[] = seed.map((row) => ({ row, id: row.id as string }));
  /** Rows that were lost, with the cells that they had. */
  let ghosts: Item[] = [];
  /** For each index of a path, the columns that tell it. */
  let levels: string[][] = [];
  const failures: object[] = [];
  const filtered: object[] = [];
  const warnings = new Set<string>();
  const ledgers: object[] = [];

  for (const stage of stages) {
    const lost: object[] = [];
    const reshape: object[] = [];
    if (stage.reshape.length > 0) items = items.map((item) => ({ ...item, path: item.path ?? [] }));
    for (const step of stage.reshape) {
      const [rows_in, filteredBefore] = [items.length + lost.length, filtered.length];
      const remove = (item: Item, cause: string, more = {}) => {
        filtered.push({ stage: stage.name, ...identity(item), cause, ...more });
        return [];
      };
      if (step.type === 'dedup') {
        const seen = new Map<string, Item>();
        items = items.flatMap((item) => {
          const key = JSON.stringify(pick(item.row, step.columns));
          const first = seen.get(key);
          if (!first) seen.set(key, item);
          return first ? remove(item, 'duplicate', { duplicate_of: first.id, similarity: 1 }) : [item];
        });
      } else if (step.type === 'group') {
        const free = levels.findIndex((names) => !names.some((name) => step.by.includes(name)));
        const depth = free < 0 ? levels.length : free;
        const grouped = group(step, items, ghosts, depth, warnings);
        lost.push(...grouped.lost.map((item) => ({ ...identity(item), failure_kind: 'incomplete_group' })));
        [items, ghosts, levels] = [
          grouped.made,
          grouped.lost,
          [...levels.slice(0, depth), ...(step.max_rows ? [[]] : [])],
        ];
      } else {
        const read = step.type === 'filter' ? filterOf(step.when)[0] : step.column;
        items = items.flatMap((item) => {
          const made = apply(step, item);
          return made.length > 0 ? made : remove(item, step.type === 'filter' ? 'filter' : 'empty');
        });
        ghosts = ghosts.flatMap((ghost) => (read in ghost.row ? apply(step, ghost) : [ghost]));
        if (step.type !== 'filter') levels = [...levels, [`${step.as}_index`]];
      }
      const rows_out = items.length + lost.length;
      reshape.push({ type: step.type, rows_in, rows_out, filtered: filtered.length - filteredBefore });
    }

    const requested = items.length + lost.length;
    items = items.flatMap((item) => {
      const prompt = promptOf(stage, (column) => String(item.row[column]));
      if (!fails(prompt)) return [{ ...item, row: { ...item.row, [stage.column]: `<${prompt}>` } }];
      failures.push({ stage: stage.name, ...identity(item), failure_kind: 'provider_rejected' });
      ghosts.push(item);
      return [];
    });
    failures.push(...lost.map((failure) => ({ stage: stage.name, ...failure })));
    const counts = { requested, produced: items.length, failed: requested - items.length };
    ledgers.push({
      counts: { ...counts, rejected: 0, filtered: 0, cancelled: 0 },
      reshape: reshape.length > 0 ? reshape : undefined,
    });
    if (items.length === 0) break;
  }
  return { rows: items.map(({ row }) => row), failures, filtered, ledgers, warnings: [...warnings].sort() };
}

function apply(step: Exclude<Step, { type: 'dedup' | 'group' }>, item: Item): Item[] {
  if (step.type === 'filter') return item.row[filterOf(step.when)[0]] === filterOf(step.when)[1] ? [] : [item];
  const { [step.column]: source, ...others } = item.row;
  const child = (row: Row, index: number) => ({
    ...item,
    path: [...(item.path ?? []), index],
    row: { ...row, [`${step.as}_index`]: index },
  });
  if (step.type === 'explode') {
    return ((source ?? []) as unknown[]).map((value, index) => child({ ...item.row, [step.as]: value }, index));
  }
  const stride = Math.floor((step.max_chars + 1) / (WORD + 1)) * (WORD + 1);
  const text = (source ?? '') as string;
  return Array.from({ length: Math.ceil(text.length / stride) }, (_, index) => {
    const passage = text.slice(index * stride, (index + 1) * stride - 1);
    const place = { [`${step.as}_start`]: index * stride, [`${step.as}_end`]: index * stride + passage.length };
    return child({ ...others, [step.as]: passage, ...place }, index);
  });
}

function group(
  step: Extract<Step, { type: 'group' }>,
  items: Item[],
  ghosts: Item[],
  depth: number,
  warnings: Set<string>,
) {
  const keyOf = ({ row }: Item) => JSON.stringify(pick(row, step.by));
  const known = ghosts.filter(({ row }) => step.by.every((name) => name in row));
  if (known.length < ghosts.length) warnings.add('unknown_group');
  const [made, lost]: Item[][] = [[], []];
  for (const key of new Set([...items, ...known].map(keyOf))) {
    const members = items.filter((item) => keyOf(item) === key);
    const missing = known.filter((ghost) => keyOf(ghost) === key);
    const cells = JSON.parse(key);
    const of = (rows: Item[], part: number[]): Omit<Item, 'row'> => {
      const [{ id, path = [] }] = rows;
      const isOneRecord = id !== null && rows.every((row) => row.id === id);
      if (isOneRecord) return { id, path: [...path.slice(0, depth), ...part] };
      const isOneGroup = new Set(rows.map((row) => JSON.stringify(identity(row)))).size === 1;
      return { id: null, path: [...(isOneGroup ? path.slice(0, depth) : []), ...part], key: cells };
    };
    if (members.length === 0 || (missing.length > 0 && step.on_incomplete === 'fail')) {
      lost.push({ row: cells, ...of([...missing, ...members], []) });
      continue;
    }
    if (missing.length > 0) warnings.add('incomplete_group');
    const size = step.max_rows ?? members.length;
    for (let part = 0; part * size < members.length; part++) {
      const some = members.slice(part * size, (part + 1) * size);
      const row = { ...cells, [step.as]: some.map((member) => pick(member.row, step.columns)) };
      made.push({ row, ...of([...(part === 0 ? missing : []), ...some], step.max_rows ? [part] : []) });
    }
  }
  return { made, lost };
}
