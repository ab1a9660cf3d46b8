import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { isRow, toPlain } from '#base';
import {
  configSchema,
  diffSchema,
  estimateSchema,
  explanationSchema,
  InvalidJobError,
  plainJobSchema,
  scoreRequestSchema,
  scoreSchema,
  workflowJobSchema,
} from '#schema';
import { accountPage } from './account-page.ts';
import { parseRequest } from './errors.ts';
import {
  failuresPage,
  filesPage,
  filteredPage,
  LINK_SECONDS,
  partsPage,
  runsPage,
  unresolvedPage,
} from './listings.ts';
import * as messages from './messages.ts';
import { openApi } from './openapi.ts';
import type { Route } from './router.ts';
import { diff, estimate, preview, validate } from './trials.ts';
import { parseRequestedJob } from './trust.ts';

const flag = (fallback: boolean, meaning: string) => z.stringbool().default(fallback).describe(meaning);
const upTo = (most: number) => z.coerce.number().int().min(1).max(most);
const paged = (most: number, fallback: number) =>
  z.strictObject({ limit: upTo(most).default(fallback), cursor: z.string().optional() });

const none = z.strictObject({});
const simulate = flag(false, 'Answer model calls from the built-in provider.');
const processor = z
  .string()
  .optional()
  .describe("A schema_transform, whose table is given in place of the stage's output.");
const stage = z.string().optional().describe("A workflow's stage. By default, the last.");
const job = { name: 'Job', schema: z.union([plainJobSchema, workflowJobSchema, configSchema]), required: true };

/** Ties a handler's types to its route's schemas. */
function route<Query, Reply>(definition: Route<Query, Reply>): Route {
  return definition;
}

export const ROUTES: readonly Route[] = [
  route({
    method: 'POST',
    path: '/runs',
    operation: 'createRun',
    summary: 'Start a run',
    usesPlugins: true,
    query: z.strictObject({ simulate }),
    body: job,
    idempotent: true,
    status: 202,
    reply: messages.acceptedSchema,
    handle: ({ runs, body, query, idempotencyKey }) =>
      runs.create(parseRequestedJob(body), query.simulate, idempotencyKey),
  }),
  route({
    method: 'GET',
    path: '/runs',
    operation: 'listRuns',
    summary: 'List runs, newest first',
    query: paged(100, 20),
    reply: messages.runsPageSchema,
    handle: ({ runs, query }) => runsPage(runs, query),
  }),
  route({
    method: 'GET',
    path: '/runs/{id}',
    operation: 'getRun',
    summary: "Get a run's result, or its counts so far",
    query: none,
    reply: messages.runStateSchema,
    handle: ({ runs, id }) => runs.state(id),
  }),
  route({
    method: 'GET',
    path: '/runs/{id}/failures',
    operation: 'listFailures',
    summary: 'List the failed rows',
    query: paged(10_000, 1_000).extend({ scope: z.enum(['run', 'invocation']).default('run') }),
    reply: messages.failuresPageSchema,
    handle: async ({ runs, id, query }) => failuresPage(await runs.open(id), query),
  }),
  route({
    method: 'GET',
    path: '/runs/{id}/unresolved',
    operation: 'listUnresolved',
    summary: 'List the rows that no attempt got accepted, each with its last attempt',
    query: paged(10_000, 1_000),
    reply: messages.unresolvedPageSchema,
    handle: async ({ runs, id, query }) => unresolvedPage(await runs.open(id), query),
  }),
  route({
    method: 'GET',
    path: '/runs/{id}/filtered',
    operation: 'listFiltered',
    summary: 'List the rows that were removed on purpose, each with its cause',
    query: paged(10_000, 1_000),
    reply: messages.filteredPageSchema,
    handle: async ({ runs, id, query }) => filteredPage(await runs.open(id), query),
  }),
  route({
    method: 'GET',
    path: '/runs/{id}/explanation',
    operation: 'explainRecord',
    summary: "Say what became of one record, with a lost row's prompt, replies and errors",
    query: z.strictObject({
      id: z.string().optional().describe("The record's value of seed_id_column."),
      row: z
        .string()
        .regex(/^\d{1,15}$/, 'must be a whole number')
        .optional()
        .describe("In place of an id, a row's seed_row_index."),
      stage: z.string().optional().describe('The stage in which the row is counted. By default, the first.'),
    }),
    reply: explanationSchema,
    async handle({ runs, id, query: { id: record, row, stage } }) {
      const folder = await runs.open(id);
      if (record !== undefined && (row ?? stage) === undefined) return folder.explain({ id: record });
      if (record === undefined && row !== undefined) return folder.explain({ row: Number(row), stage });
      throw new InvalidJobError({ path: 'id', message: 'give it, or else row with its stage' });
    },
  }),
  route({
    method: 'GET',
    path: '/runs/{id}/account',
    operation: 'listAccount',
    summary: "List the seed's records, and then what became of each row of each stage",
    query: paged(10_000, 1_000).extend({ stage }),
    reply: messages.accountPageSchema,
    handle: async ({ runs, id, query }) => accountPage(await runs.open(id), query),
  }),
  route({
    method: 'GET',
    path: '/runs/{id}/files',
    operation: 'listFiles',
    summary: "List the run's files, with download links",
    query: paged(1_000, 200).extend({ work: flag(false, 'List the files under _work/ in place of the public ones.') }),
    reply: messages.filesPageSchema,
    handle: ({ runs, id, query }) => filesPage(runs, id, query),
  }),
  route({
    method: 'GET',
    path: '/runs/{id}/parts',
    operation: 'listParts',
    summary: 'List the Parquet files of the data set in row order, with download links',
    query: paged(1_000, 200).extend({ stage, processor }),
    reply: messages.filesPageSchema,
    handle: ({ runs, id, query }) => partsPage(runs, id, query),
  }),
  route({
    method: 'GET',
    path: '/runs/{id}/dataset',
    operation: 'describeDataset',
    summary: "Get the data set's schema, its profile and the graph of its columns",
    query: z.strictObject({ stage, processor }),
    reply: messages.datasetSchema,
    async handle({ runs, id, query }) {
      const folder = await runs.open(id);
      const [outline, fields] = [await folder.outline(), await folder.fields(query.stage, query.processor)];
      const { seed_id_column } = (await folder.invocation()).job;
      return { outline, fields, metadata: await folder.metadata(query.stage), seed_id_column };
    },
  }),
  route({
    method: 'GET',
    path: '/runs/{id}/diff',
    operation: 'diffRuns',
    summary: 'Get what changed from an earlier run to this one, and why',
    query: z.strictObject({ from: z.string().describe("The earlier run's id.") }),
    reply: diffSchema,
    handle: async ({ runs, id, query }) => diff(runs.host, await runs.open(query.from), await runs.open(id)),
  }),
  route({
    method: 'POST',
    path: '/runs/{id}/score',
    operation: 'scoreRun',
    summary: 'Measure the rows against labels, and keep the score for the report',
    query: none,
    body: { name: 'Labels', schema: scoreRequestSchema, required: true },
    reply: scoreSchema,
    handle: async ({ runs, id, body }) => (await runs.open(id)).score(parseRequest(scoreRequestSchema, body)),
  }),
  route({
    method: 'GET',
    path: '/runs/{id}/score',
    operation: 'getScore',
    summary: 'Get the latest score, unless the run has been resumed since',
    query: none,
    reply: messages.savedScoreSchema,
    handle: async ({ runs, id }) => ({ score: await (await runs.open(id)).savedScore() }),
  }),
  route({
    method: 'POST',
    path: '/runs/{id}/cancel',
    operation: 'cancelRun',
    summary: 'Stop a run, keeping its finished rows',
    query: z.strictObject({ leave_jobs: flag(false, 'Leave its batch jobs running, for a resume to collect.') }),
    status: 202,
    reply: messages.cancelledSchema,
    handle: async ({ runs, id, query }) => ({ cancelled: await runs.cancel(id, query.leave_jobs) }),
  }),
  route({
    method: 'POST',
    path: '/runs/{id}/resume',
    operation: 'resumeRun',
    summary: 'Go on with a run that has ended',
    usesPlugins: true,
    query: none,
    body: { name: 'Resume', schema: messages.resumeBodySchema, required: false },
    idempotent: true,
    status: 202,
    reply: messages.acceptedSchema,
    handle({ runs, id, body = {}, idempotencyKey }) {
      // Only in the job does `2.0` differ from `2`.
      const given = isRow(body) ? { ...toPlain(body), job: body.job } : body;
      return runs.resume(id, parseRequest(messages.resumeBodySchema, given), idempotencyKey);
    },
  }),
  route({
    method: 'POST',
    path: '/validate',
    operation: 'validateJob',
    summary: 'Check a job without running it',
    usesPlugins: true,
    query: z.strictObject({
      simulate,
      read_seed: flag(true, "Read the seed, and check the job against the seed's columns."),
      check_models: flag(false, 'Send each model one small request.'),
    }),
    body: job,
    reply: messages.validationSchema,
    handle: ({ runs, body, query }) => validate(runs.host, parseRequestedJob(body), query),
  }),
  route({
    method: 'POST',
    path: '/estimate',
    operation: 'estimateJob',
    summary: 'Count and price the cells that a job would run, calling no model',
    usesPlugins: true,
    query: z.strictObject({ simulate }),
    body: job,
    reply: estimateSchema,
    handle: ({ runs, body, query }) => estimate(runs.host, parseRequestedJob(body), query),
  }),
  route({
    method: 'POST',
    path: '/preview',
    operation: 'previewJob',
    summary: 'Make a few rows and return them, storing nothing',
    usesPlugins: true,
    query: z.strictObject({
      simulate,
      rows: upTo(100).optional().describe('By default 10, or the whole run if that is smaller.'),
    }),
    body: job,
    reply: messages.previewSchema,
    handle: ({ runs, body, query }) => preview(runs.host, parseRequestedJob(body), query),
  }),
  route({
    method: 'POST',
    path: '/uploads',
    operation: 'createUpload',
    summary: 'Get a link to upload a seed file to',
    query: none,
    body: { name: 'Upload', schema: messages.uploadBodySchema, required: true },
    status: 201,
    reply: messages.uploadLinkSchema,
    async handle({ runs: { host }, body }) {
      const { filename, upload_id = randomUUID() } = parseRequest(messages.uploadBodySchema, body);
      const key = `uploads/${upload_id}/${filename}`;
      const expires_at = new Date(host.runtime.clock.now() + LINK_SECONDS * 1000).toISOString();
      const url = await host.links.upload(key, LINK_SECONDS);
      return { upload_id, url, seed_path: `${host.store.location}/${key}`, expires_at };
    },
  }),
  route({
    method: 'GET',
    path: '/openapi.json',
    operation: 'getOpenApi',
    summary: 'Get this document',
    query: none,
    reply: z.record(z.string(), z.unknown()),
    handle: async () => openApi(ROUTES),
  }),
];
