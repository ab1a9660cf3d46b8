import { conformRow, type Field, messageOf, namesOf, type Row, STRING, suggest, type Value } from '#base';
import { type SamplerParams, StoreError } from '#schema';
import { openParquet } from '#tables';
import { pythonText } from '#template';
import { numberIn } from './common/choices.ts';
import { DERIVED_FIELDS, derivedFields } from './people/contact.ts';
import { Deck } from './people/deck.ts';
import { PERSONA_FIELDS, PERSONAL_FIELDS } from './people/fields.ts';
import { type Filter, type ParquetFile, PersonaFile } from './people/persona-file.ts';
import { type Builder, refuse, type Site } from './common/sampler.ts';

type Params = SamplerParams<'person'>;

const REQUIRED_COLUMNS = ['first_name', 'last_name', 'age'];
const ALTERNATIVE = 'Or use person_from_faker, which needs no file.';
/** People held ahead of need: some tens of megabytes either way. */
const MOST_AHEAD = { plain: 30_000, withPersonas: 5_000 };

function unreadable(error: unknown, locale: string, path: string): never {
  if (error instanceof StoreError) throw error;
  return refuse(
    `${path}.locale`,
    `${locale}.parquet can't be read as Parquet (${messageOf(error)}). It may be damaged or cut short.`,
  );
}

async function openFile(locale: string, { context, path }: Site): Promise<ParquetFile> {
  const at = `${path}.locale`;
  const { personas } = context.operator;
  if (!/^\w+$/.test(locale)) refuse(at, 'A locale is letters, digits and underscores, such as en_US.');
  const key = `${locale}.parquet`;
  if (personas === null) {
    refuse(
      at,
      `The person sampler reads ${key}. Set "personas" in the providers file to the folder or s3:// prefix that holds it. ${ALTERNATIVE}`,
    );
  }
  const file = await openParquet(context.openStore(personas), key).catch((error: unknown) =>
    unreadable(error, locale, path),
  );
  if (!file) refuse(at, `There is no ${key} in ${personas}. Put the locale's persona file there. ${ALTERNATIVE}`);
  const missing = REQUIRED_COLUMNS.filter((required) => !file.columns.some(({ name }) => name === required));
  if (missing.length > 0)
    refuse(at, `${key} needs the columns ${REQUIRED_COLUMNS.join(', ')}. It lacks ${missing.join(', ')}.`);
  return file;
}

/** The German file names the sexes in German, and a config names them in English. */
function inEnglish(sex: Value): Value {
  return sex === 'Weiblich' ? 'Female' : sex === 'Männlich' ? 'Male' : sex;
}

function filtersOf(
  { sex, city, age_range: [youngest, oldest], select_field_values }: Params,
  columns: string[],
  path: string,
): Filter[] {
  const among = (field: string, values: string[], at: string): Filter => {
    const column = field === 'state' && !columns.includes(field) ? 'region' : field;
    if (!columns.includes(column))
      refuse(`${path}.${at}`, `The persona file has no column "${field}".${suggest(field, columns)}`);
    const allowed = new Set(values);
    const textOf = (value: Value): string => pythonText(column === 'sex' ? inEnglish(value) : value);
    return { column, accepts: (value) => value !== null && allowed.has(textOf(value)) };
  };
  return [
    ...(city === null ? [] : [among('city', [city].flat(), 'city')]),
    ...Object.entries(select_field_values ?? {}).map(([field, values]) =>
      among(field, values, `select_field_values.${field}`),
    ),
    ...(sex === null ? [] : [among('sex', [sex], 'sex')]),
    { column: 'age', accepts: (value) => numberIn(value) >= youngest && numberIn(value) <= oldest },
  ];
}

/** In Data Designer's order. An American region is called a state. */
function fieldsOf(stored: Field[], locale: string): Field[] {
  const personal = stored.filter(({ name }) => PERSONAL_FIELDS.has(name));
  const has = (wanted: string): boolean => personal.some(({ name }) => name === wanted);
  const region = locale === 'en_US' && !has('state') ? personal.find(({ name }) => name === 'region') : undefined;
  return [
    ...personal
      .filter((field) => field !== region)
      .map((field) => (field.name === 'locale' ? { ...field, type: STRING } : field)),
    ...[...(has('locale') ? [] : ['locale']), ...DERIVED_FIELDS].map((name) => ({ name, type: STRING })),
    ...(region ? [{ name: 'state', type: region.type }] : []),
    ...stored.filter(({ name }) => PERSONA_FIELDS.has(name)),
  ];
}

export const person: Builder<'person'> = async (params, site) => {
  const { locale, with_synthetic_personas: withPersonas } = params;
  const file = await openFile(locale, site);
  const stored = file.columns
    .filter(
      ({ name, untyped }) => !untyped && (PERSONAL_FIELDS.has(name) || (withPersonas && PERSONA_FIELDS.has(name))),
    )
    .map(({ name, type }) => ({ name, type }));
  if (withPersonas && !stored.some(({ name }) => PERSONA_FIELDS.has(name))) {
    refuse(
      `${site.path}.with_synthetic_personas`,
      `${locale}.parquet has no persona column. Turn this off, or use a file that has.`,
    );
  }
  const filters = filtersOf(params, namesOf(file.columns), site.path);
  const people = new PersonaFile(file, filters, namesOf(stored));
  const found = await people.count(1).catch((error: unknown) => unreadable(error, locale, site.path));
  if (found === 0) {
    refuse(site.path, `Nobody in ${locale}.parquet matches. Widen sex, city, age_range or select_field_values.`);
  }
  const deck = new Deck(people, withPersonas ? MOST_AHEAD.withPersonas : MOST_AHEAD.plain);
  const fields = fieldsOf(stored, locale);
  return {
    type: { kind: 'struct', fields },
    async fetch(cells) {
      const dealt = await deck.deal(cells);
      return cells.map((cell, index) => {
        const found = dealt[index] as Row;
        const derived = derivedFields(cell.random(), found, locale, site.context.today);
        return conformRow(
          { state: found.region ?? null, ...found, sex: inEnglish(found.sex ?? null), locale, ...derived },
          fields,
        );
      });
    },
  };
};
