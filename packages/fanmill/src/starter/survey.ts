import { asText, type Field, getOwn, suggest } from '#base';
import { InvalidJobError } from '#schema';
import { openStore } from '#store';
import { openSeed, type Table, type TableProfile } from '#tables';

export interface Survey {
  fields: Field[];
  idColumn: string | null;
  notes: string[];
}

/** Past this size, keeping every value to find an id costs more memory than a guess is worth. */
const ROWS_FOR_A_GUESS = 500_000;
const CANDIDATES = 4;
const LONGEST_ID = 100;

/** Reads a seed for its columns and, unless one is given, for a column that can name its rows. */
export async function surveySeed(path: string, idColumn: string | null): Promise<Survey> {
  const table = await openSeed({ seed_type: 'local', path }, { path: 'seed', idColumn, env: process.env, openStore });
  const inspection = await table.inspect();
  if (!inspection.done) throw new Error('An inspection paused without being asked to.');
  const { profile } = inspection;
  const { fields, notes } = profile;
  const names = fields.map(({ name }) => name);
  if (idColumn !== null && !names.includes(idColumn)) {
    throw new InvalidJobError({
      path: '--id-column',
      message: `The seed has no column "${idColumn}".${suggest(idColumn, names)}`,
    });
  }
  return { fields, notes, idColumn: idColumn ?? (await guessId(table, profile)) };
}

/** A column whose values are all short, present and different: one that is named like an id, or else the first. */
async function guessId(table: Table, profile: TableProfile): Promise<string | null> {
  if (profile.rowCount > ROWS_FOR_A_GUESS) return null;
  const usable = profile.fields
    .filter(({ type }) => ['string', 'int', 'uint'].includes(type.kind))
    .map(({ name }) => name);
  const namedLikeIds = usable.filter(
    (name) => /(?:^|[\W_])(?:id|uuid|key|code|sku)$/i.test(name) || /[a-z]I[dD]$/.test(name),
  );
  const candidates = [...new Set([...namedLikeIds, ...usable])].slice(0, CANDIDATES);
  const seen = new Map(candidates.map((name) => [name, new Set<string>()]));
  for await (const { rows } of table.read(profile)) {
    for (const [name, values] of seen) {
      const isId = rows.every((row) => {
        const text = asText(getOwn(row, name) ?? '').trim();
        return text !== '' && text.length <= LONGEST_ID && !values.has(text) && values.add(text);
      });
      if (!isId) seen.delete(name);
    }
    if (seen.size === 0) break;
  }
  return [...seen.keys()][0] ?? null;
}
