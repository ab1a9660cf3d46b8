import { type Field, suggest } from '#base';
import { InvalidJobError, type Problem, type Stage } from '#schema';
import type { CompileContext, OutputTable, Pipeline } from '../column.ts';
import { type ChainSpec, compileChain, transformFolder } from './chain.ts';
import { Findings } from './findings.ts';
import { stagePath } from './stage-path.ts';

const OUTPUT_FOLDER = 'output-processors/';

/** Names become folders, and some disks ignore case. */
function repeatedNames(specs: readonly ChainSpec[]): Problem[] {
  const taken = new Set<string>();
  return specs.flatMap(({ processors, path }) =>
    processors.flatMap(({ name }, index) => {
      const isRepeat = taken.has(name.toLowerCase());
      taken.add(name.toLowerCase());
      const message = `Another processor of this stage is named "${name}". Rename one.`;
      return isRepeat ? { path: `${path}[${index}].name`, message } : [];
    }),
  );
}

function selectedTable(output: string, tables: readonly OutputTable[], path: string, problems: Problem[]): number {
  const name = output.replace(/^processor:/, '');
  const folder = output === 'final' ? 'parquet-files' : transformFolder(name);
  const folders = tables.map((table) =>
    table.folder.startsWith(OUTPUT_FOLDER) ? table.folder.slice(OUTPUT_FOLDER.length) : table.folder,
  );
  const index = folders.lastIndexOf(folder);
  if (index < 0) {
    const transforms = folders.flatMap((other) => other.split('/').slice(1));
    problems.push({
      path,
      message: `"${name}" is not a schema_transform of this stage; no other processor writes a table of its own.${suggest(name, transforms)}`,
    });
  }
  return index;
}

/** Throws an `InvalidJobError` with every problem. */
export function compilePipeline(
  { config, output_processors, output }: Pick<Stage, 'config' | 'output_processors' | 'output'>,
  compiled: { fields: Field[] },
  context: CompileContext,
): Pipeline {
  const findings = new Findings(context);
  const flagged = config.columns.filter(({ drop }) => drop).map(({ name }) => name);
  const ownSpec = {
    processors: config.processors,
    path: `${context.path}.processors`,
    input: compiled.fields,
    flagged,
  };
  const own = compileChain(ownSpec, context, findings);
  const laterSpec = {
    processors: output_processors,
    path: stagePath(context, 'output_processors'),
    input: own.tables[0].fields,
    flagged: [],
  };
  const later = output_processors.length > 0 ? compileChain(laterSpec, context, findings) : null;
  const tables = [
    ...own.tables,
    ...(later?.tables ?? []).map(({ folder, fields }) => ({ folder: OUTPUT_FOLDER + folder, fields })),
  ];

  const { problems, warnings } = findings;
  problems.push(...repeatedNames([ownSpec, laterSpec]));
  const emptied = [own, later].findIndex((chain) => chain?.tables[0].fields.length === 0);
  if (emptied >= 0) {
    findings.lackingColumn(
      emptied === 0 ? `${context.path}.columns` : laterSpec.path,
      'Every column is dropped. Keep at least one.',
    );
  }
  const selected = selectedTable(output, tables, stagePath(context, 'output'), problems);
  if (problems.length > 0) throw new InvalidJobError(problems);

  return {
    tables,
    selected,
    warnings,
    filters: config.processors.some(({ processor_type }) => processor_type === 'custom'),
    async run(rows) {
      const written = await own.run({ rows, sources: rows.map((_, index) => index) });
      return later ? [...written, ...(await later.run(written[0]))] : written;
    },
  };
}
