import { getOwn } from '#base';
import { CellRule, type PastRow } from '#reuse';
import type { CompiledStage } from '../job/compile.ts';
import { type EarlierStage, type Manifest, readManifest } from '../records/reuse.ts';
import type { StageState } from '../records/state.ts';
import type { SourceRun } from './earlier.ts';
import { drawAt, type PastRows, pastRowsIn } from './past-stage.ts';
import { definitionsAsBegun } from './recipes.ts';

/** What a stage can take from the earlier run: a rule for each column, and a past row for each position. */
export class StageReuse {
  readonly manifest: Manifest | undefined;
  readonly earlier: EarlierStage | undefined;
  /** By column. */
  readonly rules: Map<string, CellRule>;
  readonly pastRows: PastRows;
  readonly #stored: StageState | undefined;

  private constructor(
    run: SourceRun,
    { index, stage, config, outline }: CompiledStage,
    manifest: Manifest | undefined,
  ) {
    const { store, state } = run;
    this.manifest = manifest;
    this.earlier = getOwn(manifest?.stages ?? {}, stage.name);
    this.#stored = state.stages[index];
    this.pastRows = pastRowsIn(store, this.#stored);
    const rules = definitionsAsBegun(run, index).map(
      (now, at) =>
        new CellRule({
          before: this.earlier?.definitions.find(({ name }) => name === now.name),
          now,
          fields: config.columns[at]?.fields ?? [],
          seedColumns: outline.seed_columns,
          refreshed: state.reuse?.refresh.includes(now.name) ?? false,
        }),
    );
    this.rules = new Map(rules.map((rule) => [rule.now.name, rule]));
  }

  /** `run` is the one that reuses. */
  static async open(run: SourceRun, compiled: CompiledStage): Promise<StageReuse> {
    return new StageReuse(run, compiled, run.state.reuse && (await readManifest(run.store, run.state.reuse)));
  }

  drawAt(position: number, past: PastRow | null): number {
    return drawAt(this.#stored ?? {}, this.earlier, position, past);
  }
}
