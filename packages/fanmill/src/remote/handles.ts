import { Readable } from 'node:stream';
import { collect, type Field, mapOrdered, type Row, suggest, toPlain, type Value } from '#base';
import { showsRow } from '#run';
import {
  type AccountEntry,
  explanationSchema,
  InvalidJobError,
  type Result,
  resultSchema,
  scoreSchema,
  type TerminalFailure,
} from '#schema';
import {
  accountPageSchema,
  cancelledSchema,
  datasetSchema,
  failuresPageSchema,
  filesPageSchema,
  filteredPageSchema,
  type Preview,
  type RunState,
  runStateSchema,
  savedScoreSchema,
  unresolvedPageSchema,
} from '#service';
import { parquetPages } from '#tables';
import type { RunHandle } from '../backend.ts';
import type { Api } from './api.ts';
import { download } from './transfer.ts';

const PARTS_AHEAD = 4;

/** Replies keep `2.0` apart from `2`, which only rows need. */
function plain<T>(value: T): T {
  return toPlain(value as Value) as T;
}

/** A run on a deployment. Rows come straight from its Parquet files, not through the API. */
export class RemoteRun implements RunHandle {
  readonly location: string;
  readonly path: string;
  readonly #api: Api;

  constructor(api: Api, runId: string) {
    this.#api = api;
    this.path = `/runs/${encodeURIComponent(runId)}`;
    this.location = api.base + this.path;
  }

  state(signal?: AbortSignal): Promise<RunState> {
    return this.#api.get(this.path, runStateSchema, {}, signal);
  }

  async result(): Promise<Result> {
    return this.resultOf(await this.state());
  }

  async resultOf(state: RunState): Promise<Result> {
    const terminal_failures = state.capture_terminal_failures ? await collect(this.failures('invocation')) : null;
    return { ...resultSchema.parse(state), terminal_failures };
  }

  outline: RunHandle['outline'] = async () => (await this.#dataset()).outline;
  fields: RunHandle['fields'] = async (stage, processor) => (await this.#dataset(stage, processor)).fields;
  metadata: RunHandle['metadata'] = async (stage) => plain((await this.#dataset(stage)).metadata);
  explain: RunHandle['explain'] = async (query) =>
    plain(await this.#api.get(`${this.path}/explanation`, explanationSchema, query));
  score: RunHandle['score'] = (body) => this.#api.post(`${this.path}/score`, scoreSchema, { body, repeatable: true });
  savedScore: RunHandle['savedScore'] = async () => (await this.#api.get(`${this.path}/score`, savedScoreSchema)).score;
  idColumn: RunHandle['idColumn'] = async () => (await this.#dataset()).seed_id_column;
  cancel: RunHandle['cancel'] = async () => (await this.#api.post(`${this.path}/cancel`, cancelledSchema)).cancelled;

  /** Stops the run, and leaves its batch jobs running. */
  async interrupt(): Promise<void> {
    await this.#api.post(`${this.path}/cancel`, cancelledSchema, { query: { leave_jobs: true } });
  }

  readonly details = this;
  seedFields = async (): Promise<Field[]> =>
    (await this.#api.get(`${this.path}/account`, accountPageSchema, { limit: 1 })).seed_fields;

  async *account(stage?: string): AsyncGenerator<AccountEntry> {
    for await (const page of this.#api.pages(`${this.path}/account`, accountPageSchema, { stage, limit: 10_000 }))
      yield* page.entries;
  }

  async *rows(stage?: string, processor?: string): AsyncGenerator<Row[]> {
    const fields = await this.fields(stage, processor);
    for await (const { files } of this.#api.pages(`${this.path}/parts`, filesPageSchema, { stage, processor })) {
      for await (const bytes of mapOrdered(files, PARTS_AHEAD, (file) => download(file, (body) => body.bytes()))) {
        yield* parquetPages(bytes, fields);
      }
    }
  }

  async *failures(scope?: 'run' | 'invocation'): AsyncGenerator<TerminalFailure> {
    for await (const page of this.#api.pages(`${this.path}/failures`, failuresPageSchema, { scope, limit: 10_000 })) {
      yield* plain(page.failures);
    }
  }

  async *unresolved(): ReturnType<RunHandle['unresolved']> {
    for await (const page of this.#api.pages(`${this.path}/unresolved`, unresolvedPageSchema, { limit: 10_000 })) {
      yield* plain(page.unresolved);
    }
  }

  async *filtered(): ReturnType<RunHandle['filtered']> {
    for await (const page of this.#api.pages(`${this.path}/filtered`, filteredPageSchema, { limit: 10_000 })) {
      yield* plain(page.filtered);
    }
  }

  async *files(): ReturnType<RunHandle['files']> {
    for await (const { files } of this.#api.pages(`${this.path}/files`, filesPageSchema)) {
      for (const file of files) {
        yield { path: file.path, size: file.size, read: () => download(file, (body) => body.bytes()) };
      }
    }
  }

  #dataset(stage?: string, processor?: string): Promise<ReturnType<typeof datasetSchema.parse>> {
    return this.#api.get(`${this.path}/dataset`, datasetSchema, { stage, processor });
  }
}

/** A preview is all in its reply. */
export function previewHandle(preview: Preview): RunHandle {
  const outputOf = (stage: string | undefined): Pick<Preview, 'records' | 'fields' | 'metadata'> => {
    const names = preview.outline.map(({ name }) => name);
    if (stage === undefined || stage === names.at(-1)) return preview;
    const output = preview.outputs.find((candidate) => candidate.stage === stage);
    if (output) return output;
    throw new InvalidJobError({ path: 'stage', message: `"${stage}" is not a stage.${suggest(stage, names)}` });
  };
  return {
    location: null,
    result: async () => plain(resultSchema.parse(preview)),
    outline: async () => preview.outline,
    fields: async (stage) => outputOf(stage).fields,
    metadata: async (stage) => plain(outputOf(stage).metadata),
    rows: (stage) => Readable.from([outputOf(stage).records]),
    failures: () => Readable.from(plain(preview.failures)),
    unresolved: () => Readable.from(plain(preview.unresolved)),
    filtered: () => Readable.from(plain(preview.filtered)),
    async explain(query) {
      const found = preview.explanations.find((one) =>
        'id' in query ? String(one.seed_record_id as string) === query.id : showsRow(one, query.row, query.stage),
      );
      if (found) return plain(found);
      throw new InvalidJobError({ path: 'explain', message: 'a remote preview explains only its first failed rows' });
    },
    score: notKept,
    idColumn: notKept,
    savedScore: async () => null,
    files: () => Readable.from([]),
    cancel: async () => false,
  };
}

async function notKept(): Promise<never> {
  throw new InvalidJobError({ path: 'score', message: 'a remote preview is not kept; create a run of a few rows' });
}
