import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { conform } from '#base';
import { operatorSchema } from '#schema';
import { compile, fill, problemsOf, sample, sampler } from '../../../../test/support/samplers.ts';
import { FAKER_LOCALES } from './people/faker-locales.ts';

/** On the day that the tests call today, a leap day. */
const ageFrom = (born) => 2024 - Number(born.slice(0, 4)) - (born.slice(5) > '02-29' ? 1 : 0);

describe('person_from_faker', () => {
  it('honours its parameters, and keeps its fields consistent', async () => {
    const params = { locale: 'de_DE', sex: 'Female', city: ['Bonn', 'Ulm'], age_range: [16, 19] };
    const people = (await sample([sampler('x', 'person_from_faker', params)], 1500)).map(({ x }) => x);
    expect(new Set(people.map(({ sex, city, locale }) => `${sex} ${city} ${locale}`))).toEqual(
      new Set(['Female Bonn de_DE', 'Female Ulm de_DE']),
    );
    expect(people.map(({ birth_date }) => ageFrom(birth_date))).toEqual(people.map(({ age }) => age));
    expect(people.every(({ age, phone_number }) => age < 18 === (phone_number === null))).toBe(true);
    const hasDegree = ({ education_level }) => ['bachelors', 'graduate', 'doctorate'].includes(education_level);
    expect(people.every((person) => hasDegree(person) === (person.bachelors_field !== 'no_degree'))).toBe(true);
    expect(people[0].uuid).toMatch(/^\w{8}(-\w{4}){3}-\w{12}$/);
  });

  it('makes whole people in every locale that the manual lists', async () => {
    const manual = readFileSync(new URL('../../../../docs/samplers.md', import.meta.url), 'utf8');
    const columns = await compile(FAKER_LOCALES.map((locale) => sampler(locale, 'person_from_faker', { locale })));
    const rows = await fill(columns, 5);
    for (const { name, fields } of columns) {
      expect(manual).toContain(`\`${name}\``);
      for (const row of rows) {
        expect(conform(row[name], fields[0].type)).toEqual(row[name]);
        expect(row[name].first_name && row[name].last_name && row[name].city).toBeTruthy();
      }
    }
  });
});

describe('person', () => {
  const folder = mkdtempSync(join(tmpdir(), 'personas-'));
  const options = { context: { operator: operatorSchema.parse({ personas: folder }) } };
  const people = async (params, count) =>
    (await sample([sampler('x', 'person', params)], count, options)).map(({ x }) => x);

  beforeAll(async () => {
    const connection = await (await DuckDBInstance.create()).connect();
    const select = `select 'id' || i as uuid, 'Zoë' as first_name, 'Doe' as last_name, ['Male', 'Female'][i % 2 + 1] as sex,
      i % 99 as age, 'City ' || i % 5 as city, ['CA', 'NY', 'TX'][i // 2000 + 1] as region, 'x' as internal,
      'Persona ' || i as persona, ['chess'] as hobbies_and_interests_list from range(6000) t(i)`;
    await connection.run(`copy (${select}) to '${folder}/en_US.parquet' (row_group_size 2048, compression zstd)`);
    await connection.run(`copy (${select}) to '${folder}/ja_JP.parquet'`);
    const german = select.replace("'Male', 'Female'", "'Männlich', 'Weiblich'");
    await connection.run(`copy (${german}) to '${folder}/de_DE.parquet'`);
    await connection.run(`copy (select 1 as age) to '${folder}/fr_FR.parquet'`);
    writeFileSync(join(folder, 'ko_KR.parquet'), 'not Parquet');
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  it('gives the allowed fields of one row of the file, and derives the rest', async () => {
    const [person] = await people({ with_synthetic_personas: true }, 1);
    const index = Number(person.uuid.slice(2));
    expect(Object.entries(person)).toEqual(
      Object.entries({
        uuid: `id${index}`,
        first_name: 'Zoë',
        last_name: 'Doe',
        sex: ['Male', 'Female'][index % 2],
        age: index % 99,
        city: `City ${index % 5}`,
        locale: 'en_US',
        birth_date: expect.toSatisfy((born) => ageFrom(born) === index % 99),
        phone_number: expect.stringMatching(/^\d{3}-\d{3}-\d{4}$/),
        email_address: expect.stringMatching(/^[a-z._]*doe[a-z.\d]*@\w+\.com$/),
        national_id: expect.stringMatching(/^\d{3}-\d\d-\d{4}$/),
        state: ['CA', 'NY', 'TX'][Math.floor(index / 2000)],
        persona: `Persona ${index}`,
        hobbies_and_interests_list: ['chess'],
      }),
    );
  });

  it("takes and gives the German file's sexes in English", async () => {
    const women = await people({ locale: 'de_DE', sex: 'Female' }, 5);
    expect(women.map(({ sex, uuid }) => [sex, uuid.slice(2) % 2])).toEqual(Array(5).fill(['Female', 1]));
  });

  it('has no American fields elsewhere, no e-mail for a child, and no personas unless asked', async () => {
    const [child] = await people({ locale: 'ja_JP', age_range: [0, 17] }, 1);
    expect(child).toMatchObject({
      region: expect.any(String),
      phone_number: null,
      national_id: null,
      email_address: null,
    });
    expect(Object.keys(child)).not.toContain('persona');
  });

  it('uses everyone who passes the filters before anyone twice', async () => {
    const params = { sex: 'Female', city: 'City 1', age_range: [25, 60], select_field_values: { state: ['CA', 'TX'] } };
    const passes = (i) => i % 10 === 1 && i % 99 >= 25 && i % 99 <= 60 && (i < 2000 || i >= 4000);
    const passing = Array.from({ length: 6000 }, (_, i) => i)
      .filter(passes)
      .map((i) => `id${i}`);
    const ids = (await people(params, 2 * passing.length)).map(({ uuid }) => uuid);
    const [first, second] = [ids.slice(0, passing.length), ids.slice(passing.length)];
    expect([new Set(first), new Set(second)]).toEqual([new Set(passing), new Set(passing)]);
    expect(first).not.toEqual(second);
  });

  it('draws evenly from a sorted file, and the same at batch sizes 7 and 1,000', async () => {
    const filled = async (size) =>
      fill(await compile([sampler('x', 'person', { age_range: [0, 114] })], options), 1000, size);
    const rows = await filled(1000);
    expect(await filled(7)).toEqual(rows);
    const counts = ['CA', 'NY', 'TX'].map((state) => rows.filter(({ x }) => x.state === state).length);
    expect(counts.reduce((sum, count) => sum + (count - 1000 / 3) ** 2 / (1000 / 3), 0)).toBeLessThan(13.8);
  });

  it('follows conditions into other locales', async () => {
    const conditional_params = { 'abroad == 1': { locale: 'ja_JP' } };
    const rows = await sample(
      [sampler('abroad', 'bernoulli', { p: 0.5 }), sampler('x', 'person', {}, { conditional_params })],
      20,
      options,
    );
    for (const { abroad, x } of rows)
      expect(x).toMatchObject(abroad ? { locale: 'ja_JP', state: null } : { locale: 'en_US', region: null });
  });

  it.each([
    [{ locale: 'pt_BR' }, 'locale: There is no pt_BR.parquet'],
    [{ locale: '../en_US' }, 'locale: A locale is letters'],
    [{ locale: 'fr_FR' }, 'It lacks first_name, last_name'],
    [{ locale: 'ko_KR' }, "can't be read as Parquet"],
    [{ city: 'Atlantis' }, 'params: Nobody in en_US.parquet matches'],
    [
      { select_field_values: { cty: ['a'] } },
      'select_field_values.cty: The persona file has no column "cty". Did you mean "city"?',
    ],
  ])('refuses %j beforehand', async (params, problem) => {
    expect(await problemsOf(() => people(params, 1))).toEqual([expect.stringContaining(problem)]);
  });

  it('says how to supply the files', async () => {
    expect(await problemsOf(() => compile([sampler('x', 'person', {})]))).toEqual([
      expect.stringContaining('Set "personas"'),
    ]);
  });
});
