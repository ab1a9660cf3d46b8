import type { CallbackPlugin, Plugins } from '#columns';
import type { Validation } from '#run';
import { allStagesOf, parseJob, REVIEW_FIELDS, type Stage } from '#schema';
import type { ConfigSource, JobDefinition, ReshapingStage, StageDefinition } from '../define.ts';
import type { CreateOptions, JobOptions, JobSource } from '../options.ts';
import type { Preview, Run } from './run.ts';
import { checkLastStage } from './stage-check.ts';

/** The fields of a job that hold for all of its stages. */
export type WorkflowSettings = Omit<Extract<JobDefinition, { stages: unknown }>, 'stages'>;

export interface StageOptions extends Omit<StageDefinition, 'name' | 'config' | 'on_success'> {
  /** Picks the rows that the stage passes on: a registered callback's name or, locally, the callback itself. */
  on_success?: string | CallbackPlugin | CallbackPlugin['select'] | null;
}

export interface WorkflowStage extends StageOptions {
  name: string;
  config: ConfigSource;
}

interface Runner {
  create(job: JobSource, options?: CreateOptions): Promise<Run>;
  preview(job: JobSource, options?: JobOptions): Promise<Preview>;
  validate(job: JobSource, options?: JobOptions): Promise<Validation>;
}

/** Builds a job of stages, each seeded by the output of the one before. */
export class Workflow {
  readonly #settings: WorkflowSettings;
  readonly #runnerWith: (plugins: Plugins) => Runner;
  readonly #stages: (Omit<Stage, 'config'> & { config: Stage['config'] | string })[] = [];
  #plugins: Plugins = {};
  #runner: Runner;

  constructor(settings: WorkflowSettings, runnerWith: (plugins: Plugins) => Runner) {
    this.#settings = settings;
    this.#runnerWith = runnerWith;
    this.#runner = runnerWith({});
  }

  /** Checks the stage and copies it. A bad one throws an `InvalidJobError`, and leaves the workflow as it was. */
  addStage(stage: WorkflowStage | (StageOptions & Omit<ReshapingStage, 'on_success'>)): this;
  addStage(name: string, config: ConfigSource, options?: StageOptions): this;
  addStage(
    first: (StageOptions & Pick<ReshapingStage, 'name' | 'config'>) | string,
    config?: ConfigSource,
    options?: StageOptions,
  ): this {
    const given = typeof first === 'string' ? { ...options, name: first, config } : first;
    const { on_success, plugins } = this.#register(given);
    const stages = [...this.#stages, { ...given, on_success }];
    // A config that is given by its path is read, and checked, when the workflow runs.
    const unread = { columns: [] };
    const job = parseJob({
      ...this.#settings,
      // They may name stages that are still to be added.
      ...Object.fromEntries(REVIEW_FIELDS.map((field) => [field, null])),
      stages: stages.map((stage) => (typeof stage.config === 'string' ? { ...stage, config: unread } : stage)),
    });
    checkLastStage(job, typeof given.config !== 'string');
    this.#runner = this.#runnerWith(plugins);
    const checked = allStagesOf(job).at(-1) as Stage;
    this.#stages.push(typeof given.config === 'string' ? { ...checked, config: given.config } : checked);
    this.#plugins = plugins;
    return this;
  }

  create(options?: CreateOptions): Promise<Run> {
    return this.#runner.create(this.toJob(), options);
  }

  /** `create`, by the name that Data Designer gives it. */
  run(options?: CreateOptions): Promise<Run> {
    return this.create(options);
  }

  preview(options?: JobOptions): Promise<Preview> {
    return this.#runner.preview(this.toJob(), options);
  }

  validate(options?: JobOptions): Promise<Validation> {
    return this.#runner.validate(this.toJob(), options);
  }

  /** The workflow as a job. A callback that was given as code is named `<stage>.on_success`. */
  toJob(): JobDefinition {
    return { ...this.#settings, stages: [...this.#stages] } as JobDefinition;
  }

  #register({ name, on_success }: StageOptions & { name: string }): { on_success?: string | null; plugins: Plugins } {
    if (on_success == null || typeof on_success === 'string') return { on_success, plugins: this.#plugins };
    const callback = typeof on_success === 'function' ? { select: on_success } : on_success;
    const key = `${name}.on_success`;
    return { on_success: key, plugins: { callbacks: { ...this.#plugins.callbacks, [key]: callback } } };
  }
}
