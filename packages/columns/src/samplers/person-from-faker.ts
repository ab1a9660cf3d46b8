import type { Faker } from '@faker-js/faker';
import { INT, type Random, type Row, STRING, structOf } from '#base';
import type { SamplerParams } from '#schema';
import { ADULT_AGE, birthDate } from './people/birth-date.ts';
import { loadLocale } from './people/faker-locales.ts';
import { type Builder, between, pick } from './common/sampler.ts';
import { uuidDigits } from './uuid.ts';

const MARITAL_STATUSES = ['married_present', 'divorced', 'never_married', 'separated', 'widowed'];
const GRADUATE_LEVELS = ['bachelors', 'graduate', 'doctorate'];
const EDUCATION_LEVELS = ['secondary_education', 'some_college', 'associates', ...GRADUATE_LEVELS];
const BACHELORS_FIELDS = ['stem', 'business', 'education', 'arts_humanities', 'stem_related'];

const PERSON = structOf({
  uuid: STRING,
  locale: STRING,
  first_name: STRING,
  last_name: STRING,
  middle_name: STRING,
  sex: STRING,
  street_number: STRING,
  street_name: STRING,
  city: STRING,
  state: STRING,
  postcode: STRING,
  age: INT,
  birth_date: STRING,
  country: STRING,
  marital_status: STRING,
  education_level: STRING,
  unit: STRING,
  occupation: STRING,
  phone_number: STRING,
  bachelors_field: STRING,
});

/** Faker throws for what a locale does not have, such as states in Slovakia. */
function ifAny(make: () => string): string | null {
  try {
    return make();
  } catch {
    return null;
  }
}

function personOf(faker: Faker, random: Random, params: SamplerParams<'person_from_faker'>, today: string): Row {
  const { person, location, phone } = faker;
  const sex = params.sex ?? pick(random, ['Male', 'Female']);
  const fakerSex = sex === 'Male' ? 'male' : 'female';
  const age = between(random, params.age_range[0], params.age_range[1] + 1);
  const education = pick(random, EDUCATION_LEVELS);
  return {
    uuid: uuidDigits(random).replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'),
    locale: params.locale,
    first_name: person.firstName(fakerSex),
    last_name: person.lastName(fakerSex),
    middle_name: null,
    sex,
    street_number: ifAny(() => location.buildingNumber()),
    street_name: ifAny(() => location.street()),
    city: params.city === null ? ifAny(() => location.city()) : pick(random, [params.city].flat()),
    state: ifAny(() => location.state()),
    postcode: ifAny(() => location.zipCode()),
    age,
    birth_date: birthDate(random, age, today),
    country: ifAny(() => location.country()),
    marital_status: pick(random, MARITAL_STATUSES),
    education_level: education,
    unit: '',
    occupation: ifAny(() => person.jobTitle()),
    phone_number: age < ADULT_AGE ? null : ifAny(() => phone.number()),
    bachelors_field: GRADUATE_LEVELS.includes(education) ? pick(random, BACHELORS_FIELDS) : 'no_degree',
  };
}

export const personFromFaker: Builder<'person_from_faker'> = async (params, { path, context }) => {
  const shared = await loadLocale(params.locale, `${path}.locale`);
  let source: Random;
  // The package's root exports the class too, but importing it loads every locale.
  const faker = new (shared.constructor as typeof Faker)({
    locale: shared.rawDefinitions,
    randomizer: { next: () => source(), seed() {} },
  });
  return {
    type: PERSON,
    draw(random) {
      source = random;
      return personOf(faker, random, params, context.today);
    },
  };
};
