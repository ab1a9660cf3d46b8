import type { Row } from '#base';
import type { StageOutline } from '#run';
import { DamagedRunError, type Loss, type Result, type StageResult, StoreError } from '#schema';
import type { RunHandle } from '../backend.ts';
import { type Metadata, readMetadata } from '../metadata.ts';

const SAMPLE_ROWS = 10;

/** What the report tells of one stage. A plain job is a single stage with no name. */
export interface StageFacts extends Omit<StageResult, 'name'> {
  name: string | undefined;
  /** Absent until the plan has checked the job. */
  outline: StageOutline | undefined;
  metadata: Metadata | null;
  losses: Loss[];
  /** The first rows, or why they can't be read. */
  samples: Row[] | Error;
}

export async function stageFacts(handle: RunHandle, result: Result): Promise<StageFacts[]> {
  const outlines = await handle.outline();
  const { status, counts, usage, retry } = result;
  const stages = result.stages.length > 0 ? result.stages : [{ name: undefined, status, counts, usage, retry }];
  return Promise.all(
    stages.map(async (stage, index) => ({
      ...stage,
      outline: outlines[index],
      // While a resume runs, the stored statistics are those of the invocation before it.
      metadata: outlines[index] && stage.status !== 'running' ? await readMetadata(handle, stage.name) : null,
      losses: result.losses.filter((loss) => loss.stage === stage.name),
      samples: stage.counts.produced > 0 ? await firstRows(handle, stage.name) : [],
    })),
  );
}

async function firstRows(handle: RunHandle, stage: string | undefined): Promise<Row[] | Error> {
  const rows: Row[] = [];
  try {
    for await (const page of handle.rows(stage)) {
      if (rows.push(...page.slice(0, SAMPLE_ROWS - rows.length)) === SAMPLE_ROWS) break;
    }
  } catch (error) {
    // The report of a run is most wanted when something is wrong with it.
    if (error instanceof DamagedRunError || error instanceof StoreError) return error;
    throw error;
  }
  return rows;
}
