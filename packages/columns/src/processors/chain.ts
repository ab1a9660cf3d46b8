import { type Field, firstRepeat, namesOf, pickCells, type Row, setOwn } from '#base';
import type { ProcessorConfig } from '#schema';
import type { CompileContext, OutputRows, OutputTable } from '../column.ts';
import { dropStep, namesToDrop } from './drop-columns.ts';
import type { Findings } from './findings.ts';
import { pluginProcessor } from './plugin-processor.ts';
import { schemaTransform } from './schema-transform.ts';
import type { SideTable, Step } from './step.ts';

/** A list of processors over one table. */
export interface Chain {
  /** The first is the main table. */
  tables: [OutputTable, ...OutputTable[]];
  /** One entry per table, all with the same sources. */
  run(batch: OutputRows): Promise<[OutputRows, ...OutputRows[]]>;
}

export interface ChainSpec {
  processors: readonly ProcessorConfig[];
  /** Of the list. */
  path: string;
  input: Field[];
  /** The columns with `drop: true`, which go last. */
  flagged: readonly string[];
}

export const transformFolder = (name: string): string => `processors-files/${name}`;

function compileSteps(
  { processors, path, input, flagged }: ChainSpec,
  context: CompileContext,
  findings: Findings,
): Step[] {
  const preserve = context.runConfig.preserve_dropped_columns;
  const known = new Set<string>();
  let fields = input;
  const steps = processors.map((config, index) => {
    const at = `${path}[${index}]`;
    for (const { name } of fields) known.add(name);
    let step: Step;
    if (config.processor_type === 'custom') step = pluginProcessor(config, fields, context.plugins, at, findings);
    else if (config.processor_type === 'schema_transform') step = schemaTransform(config, fields, at, findings);
    else step = dropStep(namesToDrop(config.column_names, known, at, findings), fields, preserve);
    fields = step.fields;
    return step;
  });
  return flagged.length === 0 ? steps : [...steps, dropStep(flagged, fields, preserve)];
}

/** The parts of each table beside the main one, by folder. */
function sideTables(steps: readonly Step[]): Map<string, SideTable[]> {
  const tables = new Map<string, SideTable[]>();
  for (const { side } of steps) {
    if (!side) continue;
    const folder = side.name === null ? 'dropped-columns-parquet-files' : transformFolder(side.name);
    tables.set(folder, [...(tables.get(folder) ?? []), side]);
  }
  return tables;
}

/** The rows of an earlier state of the batch that are still there at the end. */
function survivors(earlier: OutputRows, final: OutputRows): Row[] {
  let next = 0;
  return earlier.rows.filter((_, index) => earlier.sources[index] === final.sources[next] && ++next > 0);
}

function sideRows(parts: readonly SideTable[], seen: Map<SideTable, OutputRows>, final: OutputRows): Row[] {
  const [first = [], ...others] = parts.map((part) =>
    survivors(seen.get(part) as OutputRows, final).map((row) => part.rowFrom(row)),
  );
  for (const rows of others) {
    rows.forEach((row, index) => {
      for (const [name, value] of Object.entries(row)) setOwn(first[index] as Row, name, value);
    });
  }
  return first;
}

export function compileChain(spec: ChainSpec, context: CompileContext, findings: Findings): Chain {
  const steps = compileSteps(spec, context, findings);
  const fields = steps.at(-1)?.fields ?? spec.input;
  const names = namesOf(fields);
  const sides = sideTables(steps);
  const dropped = steps.flatMap(({ side }) => (side?.name === null ? side.fields.map(({ name }) => name) : []));
  const twice = firstRepeat(dropped);
  if (twice !== undefined) {
    findings.problem(spec.path, `"${twice}" is dropped, added again and dropped again. Add it under another name.`);
  }
  const dropsColumns = steps.some(
    (step, index) => !step.change && step.fields.length < (steps[index - 1]?.fields ?? spec.input).length,
  );
  return {
    tables: [
      { folder: 'parquet-files', fields },
      ...[...sides].map(([folder, parts]) => ({ folder, fields: parts.flatMap((part) => part.fields) })),
    ],
    async run(input) {
      const seen = new Map<SideTable, OutputRows>();
      let batch = input;
      for (const step of steps) {
        if (step.side) seen.set(step.side, batch);
        if (step.change) batch = await step.change(batch);
      }
      const { rows, sources } = batch;
      const main = dropsColumns ? rows.map((row) => pickCells(row, names)) : rows;
      return [
        { rows: main, sources },
        ...[...sides.values()].map((parts) => ({ rows: sideRows(parts, seen, batch), sources })),
      ];
    },
  };
}
