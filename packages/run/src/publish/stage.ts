/** A stage's public files, once its rounds are over. */
import { stringifyJson } from '#base';
import { stagesOf } from '#schema';
import type { Closer, RunContext } from '../context/context.ts';
import { stageFolder } from '../job/paths.ts';
import { BUILDER_CONFIG, DATA_SET, METADATA } from '../records/layout.ts';
import { type State, withStage } from '../records/state.ts';
import type { StageView } from '../rounds/kind.ts';
import { type Output, outputOf, publishedTables, tablesOf } from '../rounds/output.ts';
import { publishFile, publishTable } from './files.ts';
import { builderConfig, metadataOf, type Published } from './metadata.ts';

type StagePublisher = Closer & Pick<RunContext, 'invocation'>;

export async function publishStage(context: StagePublisher, view: StageView): Promise<State> {
  const { job, state, index, stored } = view;
  const folder = stageFolder(job, index);
  const files = new Map<string, string[]>();
  for (const table of publishedTables(view)) {
    files.set(table.folder, await publishTable(context, folder, table, stored.republish));
  }
  await describe(context, folder, { state, index, dataSet: tablesOf(stored)[0] as Output, files });
  if (folder !== '' && index === stagesOf(job).length - 1) await publishAsRun(context, state, outputOf(view));
  return withStage(state, index, { published_by: context.generation, republish: undefined });
}

/** The last stage's output is the workflow's data set. It is empty, with its schema, until that stage has begun. */
export async function publishAsRun(context: StagePublisher, state: State, output?: Output): Promise<void> {
  const index = stagesOf(context.invocation.job).length - 1;
  const fields = state.outline[index]?.fields ?? [];
  const dataSet = output ?? { round: undefined, table: 0, folder: DATA_SET, fields };
  const names = await publishTable(context, '', { ...dataSet, folder: DATA_SET }, true);
  await describe(context, '', { state, index, dataSet, files: new Map([[DATA_SET, names]]) });
}

async function describe(context: StagePublisher, folder: string, published: Published): Promise<void> {
  const { store, invocation } = context;
  const metadata = await metadataOf(store, invocation, published);
  const text = (document: unknown): string => `${stringifyJson(document, { indent: 2, strict: true })}\n`;
  await Promise.all([
    publishFile(context, folder + BUILDER_CONFIG, text(builderConfig(invocation.job, published))),
    publishFile(context, folder + METADATA, text(metadata)),
  ]);
}
