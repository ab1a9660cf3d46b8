import type { Random, Row, Value } from '#base';
import { numberIn } from '../common/choices.ts';
import { between, pick } from '../common/sampler.ts';
import { ADULT_AGE, birthDate } from './birth-date.ts';

const MAIL_DOMAINS = ['gmail.com', 'yahoo.com', 'outlook.com', 'hotmail.com', 'icloud.com', 'protonmail.com'];

export const DERIVED_FIELDS = ['birth_date', 'phone_number', 'email_address', 'national_id'];

function digits(random: Random, low: number, high: number): string {
  return String(between(random, low, high + 1)).padStart(String(high).length, '0');
}

function latinLetters(name: Value | undefined): string {
  return typeof name === 'string'
    ? name
        .normalize('NFKD')
        .toLowerCase()
        .replace(/[^a-z]/g, '')
    : '';
}

function emailAddress(random: Random, person: Row, born: string): string {
  const first = latinLetters(person.first_name) || 'user';
  const last = latinLetters(person.last_name) || digits(random, 0, 999_999);
  const name = pick(random, [
    `${first}.${last}`,
    `${first}${last}`,
    `${first}_${last}`,
    `${first[0]}${last}`,
    `${last}.${first}`,
  ]);
  const suffix = pick(random, ['', born.slice(0, 4), born.slice(2, 4), digits(random, 1, 999)]);
  return `${name}${suffix}@${pick(random, MAIL_DOMAINS)}`;
}

function socialSecurityNumber(random: Random): string {
  const area = digits(random, 1, 898);
  return `${area === '666' ? '899' : area}-${digits(random, 1, 99)}-${digits(random, 1, 9999)}`;
}

/** What a persona file leaves out. */
export function derivedFields(random: Random, person: Row, locale: string, today: string): Row {
  const age = Math.floor(numberIn(person.age));
  const born = birthDate(random, age, today);
  const isAmerican = locale === 'en_US';
  const isAdult = age >= ADULT_AGE;
  return {
    birth_date: born,
    phone_number:
      isAmerican && isAdult
        ? `${digits(random, 201, 989)}-${digits(random, 200, 999)}-${digits(random, 0, 9999)}`
        : null,
    email_address: isAdult ? emailAddress(random, person, born) : null,
    national_id: isAmerican ? socialSecurityNumber(random) : null,
  };
}
