// The form for one schedule.

import { WEEKDAYS, PLANS, short, twoDigits, parseTime, spellDay, parsePlan } from './spellings.js';
import { h, input, select, moment, Field, list, dayList, tomorrow, zones } from './fields.js';
/** @import {Choice, Schedule} from './spellings.js' */

/** What allow-cron adds. @type {Choice[]} */
const RAW = [['cron', 'Cron expression'], ['every', 'Fixed interval'], ['after_finish', 'After each run ends']];
export const RECURRENCES = /** @type {const} */ (['plan', 'at', 'cron', 'every', 'after_finish']);

/** The fields that each kind shows, besides kind, timezone and the window. @type {Record<string, string[]>} */
const FIELDS_OF = {
  at: ['at'],
  minute: ['interval'],
  hour: ['interval', 'minutes'],
  day: ['interval', 'times'],
  weekday: ['times'],
  business_day: ['times'],
  week: ['interval', 'weekdays', 'times'],
  month: ['interval', 'month-days', 'times'],
  year: ['interval', 'year-days', 'times'],
  cron: ['cron', 'dialect'],
  every: ['every'],
  after_finish: ['after_finish'],
  kept: [],
};

/**
 * Builds the controls for a schedule. One that they cannot show is of the kind "kept".
 * @param {Schedule} given
 * @param {boolean} allowCron
 */
export function editor(given, allowCron) {
  const plan = given.plan && parsePlan(given.plan);
  /** @type {Choice[]} */
  const kinds = [['at', 'Once only'], ...PLANS, ...allowCron ? RAW : []];
  const first = kinds.find(([value]) => value === (plan?.every ?? RECURRENCES.find((key) => given[key])))?.[0] ?? 'kept';
  const kind = select(first === 'kept' ? [['kept', 'Keep as it is'], ...kinds] : kinds, first);

  const required = { required: '' };
  const code = { ...required, class: 'control code', spellcheck: 'false', autocomplete: 'off', autocapitalize: 'off' };
  const interval = input('number', String(plan?.interval ?? 1), { ...required, min: '1', max: '1000' });
  const unit = h('span', { id: 'unit' });
  const at = moment('datetime-local', given.at ?? `${tomorrow()}T09:00`, required);
  const cron = input('text', given.cron, { ...code, placeholder: '0 9 * * mon' });
  const dialect = select([['', 'Automatic'], ['unix', 'Unix'], ['seconds', 'Seconds first'], ['quartz', 'Quartz']], given.dialect);
  const every = input('text', given.every, { ...code, placeholder: '90s' });
  const delay = input('text', given.after_finish, { ...code, placeholder: '5m' });
  const zone = select(zones(String(given.timezone)), given.timezone);
  const start = moment('date', given.start);
  const end = moment('date', given.end);
  const ticked = plan?.every === 'week' ? plan.weekdays : [0];
  const weekdays = WEEKDAYS.map((name, i) => h('input', { type: 'checkbox', value: short(name), 'aria-label': name, ...ticked.includes(i) && { checked: '' } }));
  const chips = h('div', { class: 'days' }, ...weekdays.map((box, i) => h('label', { class: 'day' }, box, WEEKDAYS[i].slice(0, 3))));
  const monthDays = dayList(plan?.every === 'month' ? plan.days : [], false);
  const yearDays = dayList(plan?.every === 'year' ? plan.days : [], true);
  const times = list('time', plan?.times ?? [], { fresh: '09:00', least: 1, add: 'Add a time' },
    (time) => [input('time', time, { ...required, 'data-name': '' })]);
  const minutes = list('minute', plan?.minutes ?? [], { fresh: '0', least: 1, add: 'Add a minute' },
    (minute) => [input('number', minute, { ...required, min: '0', max: '59', 'data-name': '' })]);
  const ranges = given.hours ? String(given.hours).split(',').map((range) => range.split(/[-–]/).map(parseTime)) : [];
  const hours = list('range', ranges, { fresh: ['09:00', '17:00'], least: 0, add: 'Add hours' },
    ([from, to]) => [input('time', from, { ...required, 'data-name': 'Start of' }), 'to', input('time', to, { ...required, 'data-name': 'End of' })]);

  const noSuchDay = { path: 'plan.on', refused: 'There is no such day. Choose another.' };
  const wholeDate = 'Enter a whole date, or leave it empty.';
  const fields = {
    kind: new Field('kind', 'Repeat', kind),
    interval: new Field('interval', 'Every', interval, { path: 'plan.interval', after: unit, missing: 'Enter a whole number from 1 to 1,000.' }),
    at: new Field('at', 'On', at, { missing: 'Enter a date and a time.', refused: 'Choose a time in the future.' }),
    dialect: new Field('dialect', 'Dialect', dialect),
    cron: new Field('cron', 'Expression', cron, { missing: 'Enter a cron expression.' }),
    every: new Field('every', 'Interval', every, { missing: 'Enter a duration, such as 90s.' }),
    after_finish: new Field('after_finish', 'Delay', delay, { missing: 'Enter a duration, such as 5m.' }),
    weekdays: new Field('weekdays', 'On', chips, { path: 'plan.on', missing: 'Choose at least one day.', complete: () => weekdays.some((box) => box.checked) }),
    'month-days': new Field('month-days', 'On the', monthDays.box, noSuchDay),
    'year-days': new Field('year-days', 'On the', yearDays.box, noSuchDay),
    times: new Field('times', 'At', times.box, { path: 'plan.at', missing: 'Enter a time of day.' }),
    minutes: new Field('minutes', 'Minutes past the hour', minutes.box, { path: 'plan.at', missing: 'Enter a whole number from 0 to 59.' }),
    timezone: new Field('timezone', 'Time zone', zone, { refused: 'This time zone is not available. Choose a city near it.' }),
    start: new Field('start', 'Starts on', start, { hint: 'Leave empty to start now.', missing: wholeDate, refused: 'Nothing would run after the start date. Choose another.' }),
    end: new Field('end', 'Ends before', end, { hint: 'Leave empty to keep going.', missing: wholeDate, refused: 'Nothing would run before the end date. Choose a later one.' }),
    hours: new Field('hours', 'Only between', hours.box, {
      missing: 'Enter two different times.', refused: 'Nothing would run in these hours. Widen or remove them.',
      complete: () => hours.values().every(([from, to]) => from !== to),
    }),
  };
  fields.interval.describedBy += ' unit';
  const windowFields = [fields.start, fields.end, fields.hours];
  const limits = h('details', { class: 'window' },
    h('summary', { class: 'window-title' }, 'Start, end and hours'), h('div', { class: 'fields' }, ...windowFields.map((f) => f.root)));
  limits.open = Boolean(given.start || given.end || given.hours);
  const root = h('div', { class: 'fields' }, ...Object.values(fields).filter((f) => !windowFields.includes(f)).map((f) => f.root), limits);

  /** Shows the fields of the chosen kind, and returns them. */
  function arrange() {
    const names = ['kind', ...FIELDS_OF[kind.value], 'timezone', ...kind.value === 'at' ? [] : ['start', 'end', 'hours']];
    for (const [name, field] of Object.entries(fields)) field.root.hidden = !names.includes(name);
    // Hours that do not divide the day count from the start, not by the clock.
    fields.minutes.root.hidden ||= 24 % interval.valueAsNumber > 0;
    limits.hidden = kind.value === 'at';
    unit.textContent = kind.value + (interval.value === '1' ? '' : 's');
    return Object.values(fields).filter((field) => !field.root.hidden);
  }

  /** @returns {Schedule} */
  function read() {
    const shown = arrange();
    /** @type {<T>(field: Field, value: T) => T | undefined} */
    const from = (field, value) => shown.includes(field) && value || undefined;
    /** @type {(days: ReturnType<typeof list>) => string[]} */
    const spelled = (days) => days.values().map(([position, noun, month]) => spellDay({ position, noun, month }));
    const kept = kind.value === 'kept' ? given : {};
    return {
      plan: PLANS.some(([value]) => value === kind.value) ? {
        every: kind.value,
        interval: from(fields.interval, interval.valueAsNumber === 1 ? undefined : interval.valueAsNumber),
        on: from(fields.weekdays, weekdays.filter((box) => box.checked).map((box) => box.value)) ??
          from(fields['month-days'], spelled(monthDays)) ?? from(fields['year-days'], spelled(yearDays)),
        at: from(fields.times, times.values().flat()) ?? from(fields.minutes, minutes.values().map(([minute]) => `:${twoDigits(+minute)}`)),
      } : kept.plan,
      at: from(fields.at, at.value),
      cron: from(fields.cron, cron.value) ?? kept.cron,
      dialect: from(fields.dialect, dialect.value) ?? kept.dialect,
      every: from(fields.every, every.value) ?? kept.every,
      after_finish: from(fields.after_finish, delay.value) ?? kept.after_finish,
      timezone: zone.value,
      start: from(fields.start, start.value),
      end: from(fields.end, end.value),
      hours: from(fields.hours, hours.values().map((range) => range.join('-')).join(', ')),
      dst: followsClock() ? given.dst : undefined,
    };
  }

  /** The server refuses dst on a schedule that runs in real time. */
  function followsClock() {
    const cycle = { minute: 60, hour: 24 }[kind.value];
    return cycle ? cycle % interval.valueAsNumber === 0 : !['at', 'every', 'after_finish'].includes(kind.value);
  }

  const untouched = Object.values(read()).map((value) => JSON.stringify(value));
  /** The given schedule, with only the fields that were edited replaced. */
  const value = () => JSON.stringify({
    ...given, ...Object.fromEntries(Object.entries(read()).filter(([, now], i) => JSON.stringify(now) !== untouched[i])),
  });
  return { root, arrange, value };
}
