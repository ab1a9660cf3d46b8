import { type Field, pickCells, type Row, suggest } from '#base';
import type { CellFiller, GroupFiller, InstantFiller } from '#scheduler';
import { CellError, type Config, type ModelConfig, type Problem, type Warning } from '#schema';
import {
  type CompileOptions,
  compileTemplate,
  RenderError,
  type RenderOptions,
  type Template,
  TemplateSyntaxError,
} from '#template';
import type { Cell, Column, CompileContext } from '../column.ts';
import { outputsOf, RETRY } from '../outputs.ts';
import type { Toolbox } from '../tools/toolbox.ts';

type GenerationType = ModelConfig['inference_parameters']['generation_type'];

/** What a column type makes of its config. The rest of a `Column` is gathered by its scope. */
export type Draft = { fields: Field[]; journalled?: boolean; imageInputs?: string[] } & Pick<Column, 'promptBytes'> &
  (
    | Pick<InstantFiller<Cell>, 'mode' | 'compute'>
    | Pick<CellFiller<Cell>, 'mode' | 'generate'>
    | Pick<GroupFiller<Cell>, 'mode' | 'size' | 'generate'>
  );

export type RenderCell = Pick<Cell, 'random' | 'warn'>;
export type Render = (row: Row, cell: RenderCell) => string;

/** One field of a column that names other columns. */
export interface Reference {
  field: string;
  names: readonly string[];
  /** The attribute paths of a template; null for a plain name. */
  paths: readonly (readonly string[])[] | null;
}

/** Gathers what is found while one config is compiled, so that every problem is reported at once. */
export class ConfigScope {
  readonly config: Config;
  readonly context: CompileContext;
  readonly problems: Problem[] = [];
  readonly warnings: Warning[] = [];
  readonly modelsInUse = new Set<ModelConfig>();
  /** The names that a row holds from the start. */
  readonly given: string[];
  /** For each column in the config, the names that it fills. */
  readonly outputs: string[][];
  /** Made when the first column asks for tools. */
  toolbox: Toolbox | null = null;
  readonly #models: Map<string, ModelConfig>;

  constructor(config: Config, context: CompileContext) {
    this.config = config;
    this.context = context;
    this.given = [...(context.seedFields ?? []).map(({ name }) => name), ...(context.retrying ? [RETRY] : [])];
    this.outputs = config.columns.map((column) => outputsOf(column, context.plugins));
    const models = config.model_configs.length > 0 ? config.model_configs : context.operator.model_configs;
    this.#models = new Map(models.map((model) => [model.alias, model]));
  }

  problem(path: string, message: string): void {
    this.problems.push({ path: `${this.context.path}.${path}`, message });
  }

  warn(code: string, column: string | null, message: string): void {
    this.warnings.push({ code, column, message, count: 1 });
  }

  modelOf(alias: string): ModelConfig | undefined {
    return this.#models.get(alias);
  }

  /** Marks a model as in use, or says why it can't serve. Null takes a model of any type. */
  useModel(alias: string, needed: GenerationType | null, refuse: (message: string) => void): void {
    const model = this.#models.get(alias);
    const offered = model?.inference_parameters.generation_type;
    if (!model) {
      const advice = suggest(alias, this.#models.keys()) || ' Add it to model_configs.';
      refuse(`there is no model with the alias "${alias}".${advice}`);
    } else if (needed !== null && offered !== needed) {
      refuse(
        `the model "${alias}" has the generation_type ${offered}, and ${needed} is needed. ` +
          'Name another model, or set its inference_parameters.generation_type.',
      );
    } else {
      this.modelsInUse.add(model);
    }
  }
}

/** One column's view of the compile: what it compiles through here is recorded as its dependencies. */
export class ColumnScope {
  readonly parent: ConfigScope;
  readonly context: CompileContext;
  readonly name: string;
  readonly references: Reference[] = [];
  readonly modelAliases = new Set<string>();
  /** Columns that it waits for without naming them. */
  readonly alsoWaitsFor = new Set<string>();
  /** Once the graph is known, every column upstream of this one joins `alsoWaitsFor`. */
  seesUpstream = false;
  readonly #index: number;

  constructor(parent: ConfigScope, name: string, index: number) {
    this.parent = parent;
    this.context = parent.context;
    this.name = name;
    this.#index = index;
  }

  problem(field: string, message: string): void {
    this.parent.problem(`columns[${this.#index}]${field && '.'}${field}`, `column "${this.name}": ${message}`);
  }

  warn(code: string, message: string): void {
    this.parent.warn(code, this.name, message);
  }

  reads(field: string, name: string): void {
    this.references.push({ field, names: [name], paths: null });
  }

  useModel(field: string, alias: string, needed: GenerationType | null): void {
    this.modelAliases.add(alias);
    this.parent.useModel(alias, needed, (message) => this.problem(field, message));
  }

  /** Null after a syntax error, which has been reported. */
  template(field: string, source: string, options: CompileOptions = {}): Template | null {
    const { given, outputs } = this.parent;
    try {
      const template = compileTemplate(
        source,
        this.context.seedUnknown ? options : { ...options, columns: given.concat(...outputs) },
      );
      this.references.push({ field, names: template.names, paths: template.paths });
      return template.readsWholeRow ? this.#overEarlierColumns(template) : template;
    } catch (error) {
      if (!(error instanceof TemplateSyntaxError)) throw error;
      this.problem(field, error.message);
      return null;
    }
  }

  /** `row[key]` could read any column. It gets those listed earlier, so that what it finds never depends on timing. */
  #overEarlierColumns(template: Template): Template {
    const earlier = this.parent.outputs.slice(0, this.#index).flat();
    for (const name of earlier) this.alsoWaitsFor.add(name);
    const visible = [...this.parent.given, ...earlier, ...template.names];
    return {
      ...template,
      render: (row, options) => template.render(pickCells(row, visible), options),
      isTrue: (row, options) => template.isTrue(pickCells(row, visible), options),
    };
  }
}

export function renderOptions(field: string, cell: RenderCell): RenderOptions {
  return {
    random: () => cell.random(),
    onMissing: (path) => cell.warn('missing_field', `${field} reads ${path}, which the row does not have`),
    onDoubt: (doubt, path) =>
      doubt === 'blank'
        ? cell.warn('blank_cell', `${field} prints "None" where ${path} is blank; {{ ${path} or '' }} prints nothing`)
        : cell.warn(
            'text_as_number',
            `${field} uses ${path} as a number where it is text; remove its units and separators first`,
          ),
  };
}

/** Renders for one cell. A fault of the template loses the row. */
export function renderer(field: string, template: Template): Render {
  return (row, cell) => {
    try {
      return template.render(row, renderOptions(field, cell));
    } catch (error) {
      if (!(error instanceof RenderError)) throw error;
      throw new CellError('template_error', `${field} could not be rendered: ${error.message}`);
    }
  };
}
