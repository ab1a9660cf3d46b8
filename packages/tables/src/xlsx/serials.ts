/** A workbook holds a date, a time or a duration as a number of days. We hold them as text. */
export type Moment = 'date' | 'timestamp' | 'time' | 'duration';

const DAY_MS = 86_400_000;
const DAY_ZERO = Date.UTC(1899, 11, 30);
const DAYS_TO_1904 = 1462;
/** Excel counts a 29 February 1900, so that before this day programs disagree by one. */
const MARCH_1900 = 61;
const YEAR_10000 = 2_958_466;
const CLOCK = /^(-?)(\d{2,6}):([0-5]\d):([0-5]\d(?:\.\d{1,3}0*)?)$/;
const CALENDAR = /^\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(?:\.\d{1,3}0*)?)?$/;

/** Undefined for a number that no date has. */
export function momentOf(
  days: number,
  shown: 'date' | 'time' | 'duration',
  from1904: boolean,
): { kind: Moment; text: string } | undefined {
  const ms = Math.round(days * DAY_MS);
  if (!(Math.abs(days) < YEAR_10000 - (from1904 ? DAYS_TO_1904 : 0))) return undefined;
  if (shown !== 'duration' && ms >= 0 && ms < DAY_MS) return { kind: 'time', text: clockText(ms) };
  // A sum of times goes past a day without becoming a date of 1900.
  if (shown === 'duration' || (shown === 'time' && days < 366)) return { kind: 'duration', text: clockText(ms) };
  const shift = from1904 ? DAYS_TO_1904 : Number(days > 0 && days < MARCH_1900 - 1);
  const moment = new Date(DAY_ZERO + shift * DAY_MS + ms);
  if (moment.getUTCFullYear() < 1) return undefined;
  const text = moment.toISOString().replace(/T00:00:00\.000Z$|(?:\.000)?Z$/, '');
  return { kind: text.includes('T') ? 'timestamp' : 'date', text };
}

function clockText(ms: number): string {
  const hours = String(Math.floor(Math.abs(ms) / 3_600_000)).padStart(2, '0');
  const rest = new Date(Math.abs(ms)).toISOString().slice(13, 23);
  return `${ms < 0 ? '-' : ''}${hours}${rest.replace('.000', '')}`;
}

/** The inverse of `momentOf`. Undefined for text that is no moment, or one that a workbook can't hold exactly. */
export function serialOf(text: string): { kind: Exclude<Moment, 'time'>; days: number } | undefined {
  const [, sign, hours, minutes, seconds] = CLOCK.exec(text) ?? [];
  if (hours !== undefined) {
    const days = (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds)) / 86_400;
    return { kind: 'duration', days: sign ? -days : days };
  }
  const [whole, time] = CALENDAR.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const days = (Date.parse(time ? `${text}Z` : text) - DAY_ZERO) / DAY_MS;
  return days >= MARCH_1900 ? { kind: time ? 'timestamp' : 'date', days } : undefined;
}
