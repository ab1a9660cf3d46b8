import type { Faker } from '@faker-js/faker';
import { getOwn, suggest } from '#base';
import { refuse } from '../common/sampler.ts';

/** By Data Designer's name. Each import is spelt out so that the bundler gives it a chunk of its own. */
const LOADERS: Readonly<Record<string, () => Promise<{ faker: Faker }>>> = {
  ar_AA: () => import('@faker-js/faker/locale/ar'),
  az_AZ: () => import('@faker-js/faker/locale/az'),
  bn_BD: () => import('@faker-js/faker/locale/bn_BD'),
  cs_CZ: () => import('@faker-js/faker/locale/cs_CZ'),
  da_DK: () => import('@faker-js/faker/locale/da'),
  de_DE: () => import('@faker-js/faker/locale/de'),
  de_AT: () => import('@faker-js/faker/locale/de_AT'),
  de_CH: () => import('@faker-js/faker/locale/de_CH'),
  el_GR: () => import('@faker-js/faker/locale/el'),
  en: () => import('@faker-js/faker/locale/en'),
  en_AU: () => import('@faker-js/faker/locale/en_AU'),
  en_CA: () => import('@faker-js/faker/locale/en_CA'),
  en_GB: () => import('@faker-js/faker/locale/en_GB'),
  en_IE: () => import('@faker-js/faker/locale/en_IE'),
  en_IN: () => import('@faker-js/faker/locale/en_IN'),
  en_US: () => import('@faker-js/faker/locale/en_US'),
  es_ES: () => import('@faker-js/faker/locale/es'),
  es_MX: () => import('@faker-js/faker/locale/es_MX'),
  fa_IR: () => import('@faker-js/faker/locale/fa'),
  fi_FI: () => import('@faker-js/faker/locale/fi'),
  fr_BE: () => import('@faker-js/faker/locale/fr_BE'),
  fr_CA: () => import('@faker-js/faker/locale/fr_CA'),
  fr_CH: () => import('@faker-js/faker/locale/fr_CH'),
  fr_FR: () => import('@faker-js/faker/locale/fr'),
  he_IL: () => import('@faker-js/faker/locale/he'),
  hr_HR: () => import('@faker-js/faker/locale/hr'),
  hu_HU: () => import('@faker-js/faker/locale/hu'),
  hy_AM: () => import('@faker-js/faker/locale/hy'),
  id_ID: () => import('@faker-js/faker/locale/id_ID'),
  it_IT: () => import('@faker-js/faker/locale/it'),
  ja_JP: () => import('@faker-js/faker/locale/ja'),
  ka_GE: () => import('@faker-js/faker/locale/ka_GE'),
  ko_KR: () => import('@faker-js/faker/locale/ko'),
  lv_LV: () => import('@faker-js/faker/locale/lv'),
  ne_NP: () => import('@faker-js/faker/locale/ne'),
  nl_BE: () => import('@faker-js/faker/locale/nl_BE'),
  nl_NL: () => import('@faker-js/faker/locale/nl'),
  no_NO: () => import('@faker-js/faker/locale/nb_NO'),
  pl_PL: () => import('@faker-js/faker/locale/pl'),
  pt_BR: () => import('@faker-js/faker/locale/pt_BR'),
  pt_PT: () => import('@faker-js/faker/locale/pt_PT'),
  ro_RO: () => import('@faker-js/faker/locale/ro'),
  ru_RU: () => import('@faker-js/faker/locale/ru'),
  sk_SK: () => import('@faker-js/faker/locale/sk'),
  sl_SI: () => import('@faker-js/faker/locale/sl_SI'),
  sv_SE: () => import('@faker-js/faker/locale/sv'),
  ta_IN: () => import('@faker-js/faker/locale/ta_IN'),
  th_TH: () => import('@faker-js/faker/locale/th'),
  tr_TR: () => import('@faker-js/faker/locale/tr'),
  uk_UA: () => import('@faker-js/faker/locale/uk'),
  vi_VN: () => import('@faker-js/faker/locale/vi'),
  zh_CN: () => import('@faker-js/faker/locale/zh_CN'),
  zh_TW: () => import('@faker-js/faker/locale/zh_TW'),
  zu_ZA: () => import('@faker-js/faker/locale/zu_ZA'),
};

/** Locales that use the data of another with the same language. */
const STAND_INS: Readonly<Record<string, string>> = {
  ar_AE: 'ar_AA',
  ar_BH: 'ar_AA',
  ar_EG: 'ar_AA',
  ar_JO: 'ar_AA',
  ar_PS: 'ar_AA',
  ar_SA: 'ar_AA',
  dk_DK: 'da_DK',
  de: 'de_DE',
  el_CY: 'el_GR',
  en_BD: 'en',
  en_NZ: 'en',
  en_PH: 'en',
  en_TH: 'en',
  es: 'es_ES',
  es_AR: 'es_ES',
  es_CA: 'es_ES',
  es_CL: 'es_ES',
  es_CO: 'es_ES',
  it_CH: 'it_IT',
  th: 'th_TH',
};

export const FAKER_LOCALES = [...Object.keys(LOADERS), ...Object.keys(STAND_INS)].sort();

export async function loadLocale(locale: string, path: string): Promise<Faker> {
  const load =
    getOwn(LOADERS, getOwn(STAND_INS, locale) ?? locale) ??
    refuse(
      path,
      `There are no Faker people for the locale "${locale}".${suggest(locale, FAKER_LOCALES)} docs/samplers.md lists the locales.`,
    );
  return (await load()).faker;
}
