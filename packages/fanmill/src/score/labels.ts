import { asText, getOwn, type Row, suggest, systemClock, type Value } from '#base';
import { foldedLabel } from '#run';
import { InvalidJobError, parseWith, readOptionsSchema, type ScoreRequest, type SeedSource } from '#schema';
import { openStore } from '#store';
import { openSeed, placeOfRow, type TableProfile } from '#tables';
import { locate } from '../load/file.ts';
import type { ScoreOptions } from './options.ts';

/** Reads the labels as a seed is read. An id may come twice only with the same labels. */
export async function readLabels(options: ScoreOptions, idColumn: string): Promise<ScoreRequest> {
  const against = typeof options.against === 'string' ? options.against : 'the labels';
  const truths = Object.values(options.columns);
  const wanted = [...new Set([idColumn, ...truths])];
  const settings = { path: 'against', idColumn, wanted, env: process.env, clock: systemClock, openStore };
  const table = await openSeed(sourceOf(options), settings);
  const { profile } = (await table.inspect()) as { profile: TableProfile };
  if (profile.rowCount === 0) throw new InvalidJobError({ path: against, message: 'has no rows' });
  checkColumns(against, profile, wanted);

  const labelsById = new Map<string, (string | null)[]>();
  let index = 0;
  const refusal = (message: string): InvalidJobError => {
    const { file_row: row = index + 1, file = against } =
      (profile.rowNumbers && placeOfRow(profile.rowNumbers, index)) ?? {};
    return new InvalidJobError({ path: `${file}, row ${row}`, message });
  };
  const add = (row: Row): void => {
    const id = textOf(getOwn(row, idColumn));
    const labels = truths.map((truth) => textOf(getOwn(row, truth)));
    if (id === null) {
      if (labels.some(Boolean))
        throw refusal(`it has a label and no "${idColumn}". Give it its id, or remove the row.`);
      return;
    }
    const earlier = labelsById.get(id) ?? [];
    if (labels.some((label, at) => label && earlier[at] && foldedLabel(label) !== foldedLabel(earlier[at]))) {
      throw refusal(`"${id}" has another label further up. Keep one of them.`);
    }
    labelsById.set(
      id,
      labels.map((label, at) => earlier[at] ?? label),
    );
  };
  for await (const { rows } of table.read(profile)) {
    for (const row of rows) {
      add(row);
      index++;
    }
  }
  const columns = Object.entries(options.columns).map(([predicted, truth], at) => ({
    predicted,
    truth,
    labels: Array.from(labelsById.values(), (labels) => labels[at] ?? null),
  }));
  return { against: against.replace(/.*[/\\]/, ''), stage: options.stage, ids: [...labelsById.keys()], columns };
}

function sourceOf({ against, read_options }: ScoreOptions): SeedSource {
  if (typeof against !== 'string') return { seed_type: 'df', df: against };
  const path = locate(against, []);
  return {
    seed_type: 'local',
    path,
    read_options: parseWith(readOptionsSchema.optional(), read_options, 'read_options'),
  };
}

function checkColumns(against: string, { fields }: TableProfile, wanted: string[]): void {
  const names = fields.map(({ name }) => name);
  const problems = wanted.flatMap((name, at) => {
    const kind = fields.find((field) => field.name === name)?.type.kind;
    if (kind === 'list' || kind === 'struct')
      return { path: against, message: `"${name}" holds a ${kind}, where one value is needed` };
    const advice = at === 0 ? ' If its ids are under another name, give that as --id-column.' : '';
    return kind ? [] : { path: against, message: `has no column "${name}".${suggest(name, names)}${advice}` };
  });
  if (problems.length > 0) throw new InvalidJobError(problems);
}

function textOf(value: Value | undefined): string | null {
  return value == null || Number.isNaN(value) ? null : asText(value).trim() || null;
}
