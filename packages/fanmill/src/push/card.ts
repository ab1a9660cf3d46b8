/** The data set card: YAML that tells the Hub where the rows are, and Markdown that tells people how they were made. */
import { stringify } from 'yaml';
import { counted, type Field } from '#base';
import type { StageOutline } from '#run';
import { countsSchema, type Result } from '#schema';
import { arrowTypeName } from '#tables';
import { grouped, oneLine, safe } from '../text.ts';
import type { Metadata } from '../metadata.ts';
import { FAILURES } from './files.ts';
import type { Settings } from './settings.ts';

export interface CardFacts {
  result: Result;
  metadata: Metadata;
  outline: StageOutline[];
  fields: Field[];
}

/** The name that Data Designer gives the main table on the Hub. */
const MAIN_CONFIG = 'data';
const SIZE_BOUNDS = ['1K', '10K', '100K', '1M', '10M', '100M', '1B', '10B', '100B', '1T'];

export function cardOf(facts: CardFacts, settings: Settings): string {
  const { repo, description, include_failures } = settings;
  const { result, metadata } = facts;
  const models = Object.keys(result.usage).map(text);
  const by = models.length > 0 && !result.simulated ? `, using ${models.join(', ')}` : '';
  const blocks = [
    `---\n${frontMatter(facts, settings)}---`,
    `# ${text(repo)}`,
    ...description.split(/\n\s*\n/).map((paragraph) => text(paragraph.trim().replace(/\s*\n\s*/g, ' '))),
    `This data set has **${counted(metadata.actual_num_records, 'row')}**. It was made with Fanmill${by}.`,
    ...cautions(result).map((caution) => `> ${caution}`),
    ['```python', 'from datasets import load_dataset', '', `rows = load_dataset("${repo}", split="train")`, '```'].join(
      '\n',
    ),
    '## Columns',
    columnTable(facts),
    '## Ledger',
    'Every requested row ended in exactly one state.',
    ...ledger(result),
    include_failures ? `\`${FAILURES}\` has a record of each failed row.` : '',
    '## Source',
    `\`builder_config.json\` is the config${result.stages.length > 0 ? ' of the last stage' : ''}, and \`metadata.json\` has the statistics of each column.`,
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}

function frontMatter({ result, metadata }: CardFacts, { license, tags }: Settings): string {
  const config = (config_name: string, folder: string): object => ({
    config_name,
    data_files: [{ split: 'train', path: `${folder.replaceAll('[', '[[]')}/batch_*.parquet` }],
  });
  const processors = Object.keys(metadata.file_paths['processor-files']);
  const taken = new Set([MAIN_CONFIG, 'default', ...processors]);
  const freeName = (name: string): string => (taken.has(name) ? freeName(`${name}_processor`) : name);
  const header = {
    license,
    tags: [...new Set(['synthetic', 'fanmill', ...(result.simulated ? ['simulated'] : []), ...tags])],
    size_categories: [sizeCategory(metadata.actual_num_records)],
    configs: [
      { ...config(MAIN_CONFIG, 'parquet-files'), default: true },
      ...processors.map((name) =>
        config(name === MAIN_CONFIG || name === 'default' ? freeName(name) : name, `processors-files/${name}`),
      ),
    ],
  };
  // Quoted on one line, a string means the same in every version of YAML.
  const style = { defaultStringType: 'QUOTE_DOUBLE', defaultKeyType: 'PLAIN', doubleQuotedAsJSON: true } as const;
  return safe(stringify(header, style));
}

function sizeCategory(rows: number): string {
  const above = SIZE_BOUNDS.findIndex((_, index) => rows < 10 ** (index + 3));
  return above === 0 ? 'n<1K' : `${SIZE_BOUNDS[above - 1]}<n<${SIZE_BOUNDS[above]}`;
}

function cautions({ simulated, status, warnings }: Result): string[] {
  const biases = warnings.filter(({ code }) => code === 'biased_result');
  return [
    ...(simulated ? ['**Simulated.** No model was called: every reply and score here is made up.'] : []),
    ...(status === 'partial' ? ['**Partial.** Some requested rows are missing. The ledger says why.'] : []),
    ...biases.map(
      ({ stage, message }) => `**Biased${stage === undefined ? '' : ` in stage ${text(stage)}`}.** ${text(message)}`,
    ),
  ];
}

function columnTable({ fields, outline }: CardFacts): string {
  const origins = new Map([
    ...(outline[0]?.seed_columns ?? []).map((name) => [name, 'seed'] as const),
    ...outline
      .flatMap(({ columns }) => columns)
      .filter(({ column_type }) => column_type !== 'seed-dataset')
      .flatMap(({ outputs, column_type }) => outputs.map((name) => [name, column_type] as const)),
  ]);
  const rows = fields.map(({ name, type }) => [
    name,
    oneLine(arrowTypeName(type), 200),
    origins.get(name) ?? 'processor',
  ]);
  return table(['column', 'type', 'made by'], rows);
}

function ledger({ stages, counts, losses }: Result): string[] {
  const states = countsSchema.keyof().options;
  const staged = <T>(stage: T | undefined): T[] => (stages.length > 0 && stage !== undefined ? [stage] : []);
  const ledgers = stages.length > 0 ? stages : [{ name: undefined, counts }];
  const totals = ledgers.map((stage) => [...staged(stage.name), ...states.map((state) => stage.counts[state])]);
  const causes = losses.map((loss) => [
    ...staged(loss.stage),
    loss.column ?? 'whole batch',
    loss.failure_kind,
    loss.count,
  ]);
  return [
    table([...staged('stage'), ...states], totals),
    causes.length > 0 ? table([...staged('stage'), 'failed at', 'kind', 'rows'], causes) : '',
  ];
}

function table(heads: string[], rows: (string | number)[][]): string {
  const rule = heads.map((_, index) => (typeof rows[0]?.[index] === 'number' ? '---:' : '---'));
  const body = rows.map((row) => row.map((cell) => (typeof cell === 'number' ? grouped(cell) : text(cell))));
  return [heads, rule, ...body].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

/** One line in which Markdown finds no tag, link, emphasis, formula, list or cell border. */
function text(raw: string): string {
  return oneLine(raw).replace(
    /[\\`*[\]<>|&~#$@]|:(?=\S)|(?<![a-z\d])_|_(?![a-z\d])|(?<=www)\.|^[-+=]|(?<=^\d+)[.)](?= |$)/gi,
    '\\$&',
  );
}
