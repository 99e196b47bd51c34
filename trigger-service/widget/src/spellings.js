// How a plan is spelled. A parser gives undefined for what the controls cannot show.

/**
 * @typedef {{every?: string, interval?: number, on?: string[], at?: string[]}} Plan
 * @typedef {{plan?: Plan, at?: string, cron?: string, dialect?: string, every?: string, after_finish?: string,
 *   timezone?: string, start?: string, end?: string, hours?: string, dst?: object}} Schedule
 * @typedef {[value: string, label: string]} Choice
 * @typedef {{position: string, noun: string, month?: string}} Day
 */

export const WEEKDAYS = ['Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday', 'Sunday'];
export const MONTHS = ['January', 'February', 'March', 'April', 'May', 'June', 'July', 'August', 'September', 'October', 'November', 'December'];

/** @type {Choice[]} */
export const PLANS = [
  ['minute', 'By the minute'], ['hour', 'Hourly'], ['day', 'Daily'], ['weekday', 'Monday to Friday'],
  ['business_day', 'On business days'], ['week', 'Weekly'], ['month', 'Monthly'], ['year', 'Yearly'],
];

/** @type {(name: string) => string} */
export const short = (name) => name.slice(0, 3).toLowerCase();

/** @type {(names: string[], word: string) => number} */
const indexIn = (names, word) => names.findIndex((name) => word.length >= 3 && name.toLowerCase().startsWith(word));

/** @type {(n: number | string) => string} */
export const twoDigits = (n) => String(n).padStart(2, '0');

/** @type {(n: number) => string} */
export const ordinal = (n) => n + ((n < 11 || n > 13) && ['', 'st', 'nd', 'rd'][n % 10] || 'th');

/** @type {(text: string) => string | undefined} */
export function parseTime(text) {
  const [, hour, minute = '00', half] = /^(\d\d?)(?::(\d\d))?(?::00)? ?([ap]m)?$/i.exec(text.trim()) ?? [];
  if (!hour || +hour > 24 || +minute > 59) return undefined;
  return `${twoDigits(half ? +hour % 12 + (/p/i.test(half) ? 12 : 0) : +hour % 24)}:${minute}`;
}

/** @type {(text: string) => string | undefined} */
const parseMinute = (text) => /^:?([0-5]?\d)$/.exec(text)?.[1];

/** Reads mon or mon-fri. @type {(text: string) => number[] | undefined} */
function parseWeekdays(text) {
  const [from, to = from] = text.split('-').map((word) => indexIn(WEEKDAYS, word.trim()));
  if (from < 0 || to < 0) return undefined;
  return Array.from({ length: (to - from + 7) % 7 + 1 }, (_, i) => (from + i) % 7);
}

/** Reads 15, last fri, mar 1 or fourth thu of nov. @type {(text: string) => Day | undefined} */
function parseDay(text) {
  const words = text.split(/[ _]+/).filter((word) => word !== 'the' && word !== 'of');
  const month = MONTHS.find((name) => words.some((word) => indexIn([name], word) === 0));
  const [first = '', ...rest] = words.filter((word) => indexIn(MONTHS, word) < 0);
  const n = parseInt(first) || ['first', 'second', 'third', 'fourth', 'fifth'].indexOf(first) + 1;
  const position = first === 'last' ? first : n >= 1 && n <= 31 && ordinal(n);
  const said = rest.join(' ') || 'day';
  const noun = ['day', 'business day'].includes(said) ? said : short(WEEKDAYS[indexIn(WEEKDAYS, said)] ?? '');
  return position && noun ? { position, noun, month: month && short(month) } : undefined;
}

/** @type {(day: Day) => string} */
export function spellDay({ position, noun, month }) {
  if (noun === 'day' && position !== 'last') return `${month ?? ''} ${parseInt(position)}`.trim();
  return `${position} ${noun}${month ? ` of ${month}` : ''}`;
}

/**
 * @template T
 * @param {string[] | undefined} items
 * @param {(text: string) => T | undefined} parse
 */
function parseAll(items = [], parse) {
  const parsed = [items].flat().map((item) => parse(String(item).toLowerCase()));
  return parsed.includes(undefined) ? undefined : /** @type {T[]} */ (parsed);
}

/** A plan as the controls hold it. @param {Plan} plan */
export function parsePlan({ every = '', interval, on, at }) {
  const weekdays = parseAll(every === 'week' ? on : [], parseWeekdays);
  const days = parseAll(every === 'week' ? [] : on, parseDay);
  const minutes = parseAll(every === 'hour' ? at : [], parseMinute);
  const times = parseAll(every === 'hour' ? [] : at, parseTime);
  if (!PLANS.some(([value]) => value === every) || !weekdays || !days || !minutes || !times) return undefined;
  return { every, interval: interval || 1, weekdays: weekdays.flat(), days, minutes, times };
}
