/** A stage's public files, once its rounds are over. */
import { type PlainRow, stringifyJson } from '#base';
import { stagesOf } from '#schema';
import type { RunContext } from '../context/context.ts';
import { stageFolder } from '../job/paths.ts';
import { BUILDER_CONFIG, DATA_SET, METADATA } from '../records/layout.ts';
import { type State, withStage } from '../records/state.ts';
import type { StageView } from '../rounds/kind.ts';
import { callbackRound, type Output, outputOf, tablesOf } from '../rounds/output.ts';
import { publishFile, publishTable } from './files.ts';
import { builderConfig, metadataOf } from './metadata.ts';

export async function publishStage(context: RunContext, state: State, view: StageView): Promise<State> {
  const { job, generation } = context;
  const { index, stored } = view;
  const folder = stageFolder(job, index);
  const files = new Map<string, string[]>();
  for (const table of [...tablesOf(stored), ...(callbackRound(stored) ? [outputOf(state, view)] : [])]) {
    files.set(table.folder, await publishTable(context, folder, table, stored.republish));
  }
  await publishDescription(
    context,
    folder,
    state,
    index,
    await metadataOf(context, state, index, tablesOf(stored)[0] as Output, files),
  );
  if (folder !== '' && index === stagesOf(job).length - 1) await publishAsRun(context, state, outputOf(state, view));
  return withStage(state, index, { published_by: generation, republish: undefined });
}

/** The last stage's output is the workflow's data set. It is empty, with its schema, until that stage has begun. */
export async function publishAsRun(context: RunContext, state: State, output?: Output): Promise<void> {
  const index = stagesOf(context.job).length - 1;
  const dataSet = output ?? {
    round: undefined,
    table: 0,
    folder: DATA_SET,
    fields: state.outline[index]?.fields ?? [],
  };
  const names = await publishTable(context, '', { ...dataSet, folder: DATA_SET }, true);
  await publishDescription(
    context,
    '',
    state,
    index,
    await metadataOf(context, state, index, dataSet, new Map([[DATA_SET, names]])),
  );
}

async function publishDescription(
  context: RunContext,
  folder: string,
  state: State,
  index: number,
  metadata: PlainRow,
): Promise<void> {
  const text = (document: unknown): string => `${stringifyJson(document, { indent: 2, strict: true })}\n`;
  await Promise.all([
    publishFile(context, folder + BUILDER_CONFIG, text(builderConfig(context.job, state, index))),
    publishFile(context, folder + METADATA, text(metadata)),
  ]);
}
