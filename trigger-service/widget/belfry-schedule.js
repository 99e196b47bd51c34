// <belfry-schedule>: a form field in which people pick a schedule without knowing cron.
// Its manual is docs/end-users.md. In order: spellings, fields, the editor, styles, the element.
(() => {
  'use strict';

  /**
   * @typedef {{every?: string, interval?: number, on?: string[], at?: string[]}} Plan
   * @typedef {{plan?: Plan, at?: string, cron?: string, dialect?: string, every?: string, after_finish?: string,
   *   timezone?: string, start?: string, end?: string, hours?: string, dst?: object}} Schedule
   * @typedef {{description: string, next: string[], timezone: string}} Preview
   * @typedef {{field?: string, message: string}} Problem
   * @typedef {string | (() => string | Promise<string>)} Token
   * @typedef {[value: string, label: string]} Choice
   * @typedef {{position: string, noun: string, month?: string}} Day
   */

  // Spellings. A parser gives undefined for what the controls cannot show.

  const WEEKDAYS = ['Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday', 'Sunday'];
  const MONTHS = ['January', 'February', 'March', 'April', 'May', 'June', 'July', 'August', 'September', 'October', 'November', 'December'];

  /** @type {(name: string) => string} */
  const short = (name) => name.slice(0, 3).toLowerCase();

  /** @type {(names: string[], word: string) => number} */
  const indexIn = (names, word) => names.findIndex((name) => word.length >= 3 && name.toLowerCase().startsWith(word));

  /** @type {(n: number | string) => string} */
  const twoDigits = (n) => String(n).padStart(2, '0');

  /** @type {(n: number) => string} */
  const ordinal = (n) => n + ((n < 11 || n > 13) && ['', 'st', 'nd', 'rd'][n % 10] || 'th');

  /** @type {(text: string) => string | undefined} */
  function parseTime(text) {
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
  function spellDay({ position, noun, month }) {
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
  function parsePlan({ every = '', interval, on, at }) {
    const weekdays = parseAll(every === 'week' ? on : [], parseWeekdays);
    const days = parseAll(every === 'week' ? [] : on, parseDay);
    const minutes = parseAll(every === 'hour' ? at : [], parseMinute);
    const times = parseAll(every === 'hour' ? [] : at, parseTime);
    if (!PLANS.some(([value]) => value === every) || !weekdays || !days || !minutes || !times) return undefined;
    return { every, interval: interval || 1, weekdays: weekdays.flat(), days, minutes, times };
  }

  // Fields.

  /**
   * Builds an element. Strings go in as text, and every class is also a ::part.
   * @template {keyof HTMLElementTagNameMap} K
   * @param {K} tag
   * @param {Record<string, string>} [attributes]
   * @param {(Node | string)[]} children
   */
  function h(tag, attributes = {}, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    if (attributes.class) element.setAttribute('part', attributes.class);
    element.append(...children);
    return element;
  }

  /** @type {(type: string, value: string | undefined, attributes?: Record<string, string>) => HTMLInputElement} */
  const input = (type, value, attributes) => h('input', { class: 'control', type, ...attributes, value: value ?? '' });

  /** @type {(choices: Choice[], chosen: string | undefined, attributes?: Record<string, string>) => HTMLSelectElement} */
  const select = (choices, chosen, attributes) =>
    h('select', { class: 'control', ...attributes }, ...choices.map(([value, label]) => new Option(label, value, false, value === chosen)));

  /**
   * A date or time, in the simplest control that holds all of its value.
   * @type {(type: string, value: string | undefined, attributes?: Record<string, string>) => HTMLInputElement}
   */
  function moment(type, value, attributes) {
    const fitting = [type, 'datetime-local'].find((candidate) => !value || input(candidate, value).value) ?? 'text';
    const max = fitting === 'date' ? '9999-12-31' : '9999-12-31T23:59';
    return input(fitting, value, { max, ...attributes });
  }

  /** A labelled part of the form, with room for its problem. */
  class Field {
    /**
     * @param {string} id
     * @param {string} label
     * @param {HTMLElement} body One control, or a box of several.
     * @param {{path?: string, missing?: string, refused?: string, hint?: string, after?: Node, complete?: () => boolean}} [about]
     *   The path is the server's name for it. Refused replaces the server's words, which are for developers.
     */
    constructor(id, label, body, about = {}) {
      const single = body.matches('input, select');
      body.id = id;
      this.about = { path: id, ...about };
      this.note = h('p', { class: 'problem', id: `${id}-problem` });
      this.root = h(single ? 'div' : 'fieldset', { class: 'field', 'data-field': id },
        single ? h('label', { class: 'label', for: id }, label) : h('legend', { class: 'label' }, label),
        about.after ? h('div', { class: 'row' }, body, about.after) : body,
        h('p', { class: 'hint', id: `${id}-hint` }, about.hint ?? ''),
        this.note);
      this.describedBy = `${id}-hint ${id}-problem`;
    }

    get controls() {
      return /** @type {HTMLInputElement[]} */ ([...this.root.querySelectorAll('input, select')]);
    }

    get complete() {
      return this.controls.every((control) => control.validity.valid) && (this.about.complete?.() ?? true);
    }

    /** @param {string} message Empty if all is well. */
    complain(message) {
      this.note.textContent = message;
      for (const control of this.controls) {
        control.setAttribute('aria-describedby', this.describedBy);
        control.setAttribute('aria-invalid', String(message !== ''));
      }
    }
  }

  /**
   * Rows that people add and remove.
   * @template T
   * @param {string} noun
   * @param {T[]} items
   * @param {{fresh: T, least: number, add: string}} rules
   * @param {(item: T) => (HTMLElement | string)[]} cells Each control's data-name ends up in its label.
   */
  function list(noun, items, { fresh, least, add }, cells) {
    const rows = h('div', { class: 'rows' });
    const more = h('button', { class: 'button add', type: 'button' }, add);
    const box = h('div', { class: 'list' }, rows, more);
    const renumber = () => [...rows.children].forEach((row, i) => {
      for (const control of row.querySelectorAll('[data-name]')) {
        control.ariaLabel = `${control.getAttribute('data-name')} ${noun} ${i + 1}`.trim();
      }
      row.lastElementChild?.toggleAttribute('hidden', rows.children.length <= least);
    });
    /** @param {Element | null} focus */
    const changed = (focus) => {
      renumber();
      /** @type {HTMLElement} */ (focus).focus();
      box.dispatchEvent(new Event('input', { bubbles: true }));
    };
    /** @param {T} item */
    const append = (item) => {
      const remove = h('button', { class: 'button remove', type: 'button', 'data-name': 'Remove' }, '×');
      const row = rows.appendChild(h('div', { class: 'row' }, ...cells(item), remove));
      remove.onclick = () => {
        row.remove();
        changed(more);
      };
      return row;
    };
    more.onclick = () => changed(append(fresh).firstElementChild);
    (items.length < least ? [fresh] : items).forEach(append);
    renumber();
    const values = () => [...rows.children].map((row) =>
      /** @type {HTMLInputElement[]} */ ([...row.querySelectorAll('input, select')]).map((control) => control.value));
    return { box, values };
  }

  /** @type {(names: string[]) => Choice[]} */
  const abbreviated = (names) => names.map((name) => [short(name), name]);

  /** @type {(days: Day[], inYear: boolean) => ReturnType<typeof list>} */
  function dayList(days, inYear) {
    /** @type {Choice[]} */
    const positions = Array.from({ length: 31 }, (_, i) => [ordinal(i + 1), ordinal(i + 1)]);
    return list('day', days, { fresh: { position: '1st', noun: 'day' }, least: 1, add: 'Add a day' }, (day) => [
      select([...positions, ['last', 'last']], day.position, { 'data-name': 'Position of' }),
      select([['day', 'day'], ['business day', 'business day'], ...abbreviated(WEEKDAYS)], day.noun, { 'data-name': 'Kind of' }),
      ...inYear ? [h('span', { class: 'row' }, 'of', select(abbreviated(MONTHS), day.month, { 'data-name': 'Month of' }))] : [],
    ]);
  }

  function tomorrow() {
    const day = new Date();
    day.setDate(day.getDate() + 1);
    return `${day.getFullYear()}-${twoDigits(day.getMonth() + 1)}-${twoDigits(day.getDate())}`;
  }

  const localZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

  /** The city comes first, so that typing its name finds it. @type {(zone: string) => string} */
  const zoneName = (zone) => zone.replaceAll('_', ' ').replace(/^([^/]+)\/(?:.*\/)?(.+)$/, '$2 ($1)');

  /** @type {(chosen: string) => Choice[]} */
  const zones = (chosen) => [...new Set([chosen, localZone(), 'UTC', ...Intl.supportedValuesOf('timeZone')])]
    .map((zone) => /** @type {Choice} */ ([zone, zoneName(zone)])).sort((a, b) => a[1].localeCompare(b[1]));

  // The editor.

  /** @type {Choice[]} */
  const PLANS = [
    ['minute', 'By the minute'], ['hour', 'Hourly'], ['day', 'Daily'], ['weekday', 'Monday to Friday'],
    ['business_day', 'On business days'], ['week', 'Weekly'], ['month', 'Monthly'], ['year', 'Yearly'],
  ];
  /** What allow-cron adds. @type {Choice[]} */
  const RAW = [['cron', 'Cron expression'], ['every', 'Fixed interval'], ['after_finish', 'After each run ends']];
  const RECURRENCES = /** @type {const} */ (['plan', 'at', 'cron', 'every', 'after_finish']);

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
  function editor(given, allowCron) {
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

  /** @param {Preview} preview */
  function comingRuns({ next, timezone }) {
    const seconds = next.some((slot) => new Date(slot).getUTCSeconds() > 0);
    /** @type {Intl.DateTimeFormatOptions} */
    const clock = { hour: 'numeric', minute: '2-digit', second: seconds ? '2-digit' : undefined };
    return next.map((slot) => {
      /** @type {(options: Intl.DateTimeFormatOptions) => string} */
      const format = (options) => new Date(slot).toLocaleString(undefined, { timeZone: timezone, ...options });
      const here = format({ weekday: 'short', ...clock, timeZone: localZone() });
      return h('li', { class: 'run' },
        h('time', { datetime: slot },
          h('span', {}, format({ weekday: 'short', day: 'numeric', month: 'short', year: 'numeric' })), ' ', h('b', {}, format(clock))),
        ...here === format({ weekday: 'short', ...clock }) ? [] : [h('small', {}, `${here} your time`)]);
    });
  }

  // Styles. light-dark() follows the page's color-scheme, so the picker is dark only on a dark page.

  const styles = new CSSStyleSheet();
  styles.replaceSync(`
    :host {
      --accent: var(--belfry-accent, light-dark(#3b50ce, #9dadff));
      --on-accent: var(--belfry-on-accent, light-dark(#fff, #11152b));
      --muted: var(--belfry-muted, light-dark(#5a6172, #a3aabb));
      --border: var(--belfry-border, light-dark(#c3c8d4, #4a5163));
      --field: var(--belfry-field, light-dark(#fff, #1b1f29));
      --panel: var(--belfry-panel, color-mix(in srgb, var(--accent) 8%, transparent));
      --danger: var(--belfry-danger, light-dark(#b42318, #ff9b91));
      --radius: var(--belfry-radius, 8px);
      display: block;
      container-type: inline-size;
      width: 100%;
      line-height: 1.4;
    }
    :host([hidden]), [hidden], p:empty { display: none !important; }
    * { box-sizing: border-box; }
    fieldset, legend, p, ol { margin: 0; padding: 0; border: 0; min-width: 0; }
    .picker { display: grid; gap: 1.25em 1.75em; align-items: start; }
    .picker:disabled { opacity: .6; }
    @container (min-width: 42em) { .picker { grid-template-columns: minmax(0, 4fr) minmax(0, 3fr); } }

    .fields { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); gap: 1em .75em; }
    .fields > * { grid-column: 1 / -1; }
    [data-field=kind], [data-field=interval], [data-field=dialect], [data-field=start], [data-field=end] { grid-column: auto; }
    @container (max-width: 24em) { [data-field=start], [data-field=end] { grid-column: 1 / -1; } }
    .label { display: block; margin-bottom: .4em; font-size: .875em; font-weight: 600; }
    .hint, .problem { margin-top: .4em; font-size: .8125em; color: var(--muted); }
    .problem { color: var(--danger); font-weight: 500; overflow-wrap: anywhere; }
    .hint:has(+ .problem:not(:empty)) { display: none; }

    .control {
      width: 100%; min-width: 0; height: 2.5em; padding: 0 .6em; font: inherit; color: inherit;
      background: var(--field); border: 1px solid var(--border); border-radius: var(--radius);
    }
    select.control {
      appearance: none; padding-right: 1.7em; text-overflow: ellipsis;
      background:
        linear-gradient(45deg, transparent 50%, var(--muted) 50%) right .95em center / .3em .3em no-repeat,
        linear-gradient(135deg, var(--muted) 50%, transparent 50%) right .65em center / .3em .3em no-repeat,
        var(--field);
    }
    option { background: var(--field); }
    .control[aria-invalid=true] { border-color: var(--danger); }
    .code { font-family: ui-monospace, monospace; }
    :focus-visible, .day:has(:focus-visible) { outline: 2px solid var(--accent); outline-offset: 2px; }
    .control:focus-within { outline: 2px solid var(--accent); outline-offset: -1px; }
    .list, .rows { display: flex; flex-wrap: wrap; align-items: center; gap: .5em; max-width: 100%; }
    .rows { display: contents; }
    .row { display: flex; align-items: center; gap: .4em; max-width: 100%; }
    .rows > .row { margin-right: .4em; }
    #year-days .row { flex-wrap: wrap; }
    .row > .control { width: auto; }
    .row > [type=number] { width: 5em; }
    .button {
      flex: none; height: 2.5em; padding: 0 .6em; font: inherit; color: var(--accent);
      background: none; border: 0; border-radius: var(--radius); cursor: pointer;
    }
    .button:hover { background: var(--panel); }
    .add, .retry { font-size: .875em; font-weight: 600; }
    .add { margin-left: -.6em; }
    .add::before { content: "+ " / ""; }
    .remove { width: 1.75em; padding: 0; color: var(--muted); }

    .days { display: grid; grid-template-columns: repeat(7, minmax(0, 1fr)); gap: .3em; }
    .day {
      position: relative; display: grid; place-items: center; height: 2.85em; font-size: .875em; font-weight: 500;
      background: var(--field); border: 1px solid var(--border); border-radius: var(--radius);
    }
    .day input { position: absolute; inset: 0; width: 100%; height: 100%; margin: 0; opacity: 0; cursor: pointer; }
    .day:has(:checked) { color: var(--on-accent); background: var(--accent); border-color: var(--accent); }
    @media (forced-colors: active) { .day:has(:checked) { border: 4px solid Highlight; } }

    .window-title { width: fit-content; font-size: .875em; font-weight: 600; color: var(--accent); cursor: pointer; border-radius: 2px; }
    .window > .fields { margin-top: 1em; }

    .preview { padding: 1em 1.15em; background: var(--panel); border-radius: calc(var(--radius) * 1.5); }
    .reading { font-weight: 600; overflow-wrap: anywhere; }
    .reading span { white-space: nowrap; }
    .preview:not([data-state=ready]) .reading { font-weight: 400; color: var(--muted); }
    .preview[data-state=invalid] .reading { color: var(--danger); }
    .runs-title { margin: 1em 0 .25em; font-size: .8125em; color: var(--muted); }
    .runs { list-style: none; font-size: .875em; font-variant-numeric: tabular-nums; }
    .run { padding: .45em 0; border-top: 1px solid color-mix(in srgb, var(--border) 50%, transparent); }
    .run:last-child { padding-bottom: 0; }
    .run time { display: flex; justify-content: space-between; gap: 1em; }
    .run b { font-weight: 600; }
    .run small { display: block; text-align: end; color: var(--muted); }
    .retry { margin: .25em 0 -.5em -.6em; }
    .preview[data-stale] > * { opacity: .55; transition: opacity .15s .4s; }
  `);

  // The element.

  /** How long typing must pause, and how long the server may take, in milliseconds. */
  const TYPING_PAUSE = 150, PATIENCE = 15_000;
  const WAITING = 'Loading the preview…';

  class BelfrySchedule extends HTMLElement {
    static formAssociated = true;
    static observedAttributes = ['value', 'allow-cron', 'server', 'token', 'preview-url'];

    #internals = this.attachInternals();
    #editor = editor(withDefaults({}), false);
    #reading = h('p', { class: 'reading' }, WAITING);
    #runs = h('ol', { class: 'runs', 'aria-labelledby': 'runs-title' });
    #coming = h('div', { hidden: '' }, h('p', { class: 'runs-title', id: 'runs-title' }, 'Next runs'), this.#runs);
    #retry = h('button', { class: 'button retry', type: 'button', hidden: '' }, 'Try again');
    #panel = h('div', { class: 'preview' }, h('div', { role: 'status' }, this.#reading), this.#coming, this.#retry);
    #picker = h('fieldset', { class: 'picker', role: 'none' }, this.#editor.root, this.#panel);
    #value = '';
    #complete = true;
    #request = new AbortController();
    /** @type {Token | undefined} */
    #token;
    /** What the token function last gave. */
    #secret = '';

    constructor() {
      super();
      const shadow = this.attachShadow({ mode: 'open', delegatesFocus: true });
      shadow.adoptedStyleSheets = [styles];
      shadow.append(this.#picker);
      this.#internals.role = 'group';
      // A date that is only partly typed fires no input event.
      for (const type of ['input', 'keyup']) shadow.addEventListener(type, () => this.#edited());
      this.#retry.onclick = () => this.#refresh();
      this.#refresh();
    }

    connectedCallback() {
      // Properties set before the element was defined hide its own.
      for (const name of ['server', 'token', 'value']) {
        const early = Object.getOwnPropertyDescriptor(this, name);
        if (early && Reflect.deleteProperty(this, name)) Reflect.set(this, name, early.value);
      }
      this.#refresh();
    }

    disconnectedCallback() { this.#request.abort(); }

    /** @type {(name: string, before: string | null, after: string | null) => void} */
    attributeChangedCallback(name, _, after) {
      if (name === 'value') this.value = after ?? '';
      else if (name === 'allow-cron') this.value = this.#value;
      else if (name === 'token') this.token = after ?? '';
      else this.#refresh();
    }

    formResetCallback() { this.value = this.getAttribute('value') ?? ''; }

    /** @param {string} state */
    formStateRestoreCallback(state) { this.value = state; }

    /** @param {boolean} disabled */
    formDisabledCallback(disabled) { this.#picker.disabled = disabled; }

    /** The JSON of the schedule. As on an input, the attribute is where it starts. */
    get value() { return this.#value; }
    set value(json) {
      const next = editor(withDefaults(parseSchedule(json)), this.hasAttribute('allow-cron'));
      this.#editor.root.replaceWith(next.root);
      this.#editor = next;
      this.#refresh();
    }

    /** A token, or a function that gives one. The function is called again when its token expires. */
    get token() { return this.#token; }
    set token(token) {
      this.#token = token;
      this.#secret = '';
      this.#refresh();
    }

    get server() { return this.getAttribute('server') ?? ''; }
    set server(url) { this.setAttribute('server', url); }

    get form() { return this.#internals.form; }
    get name() { return this.getAttribute('name') ?? ''; }
    get validity() { return this.#internals.validity; }
    get validationMessage() { return this.#internals.validationMessage; }
    get willValidate() { return this.#internals.willValidate; }
    checkValidity() { return this.#internals.checkValidity(); }
    reportValidity() { return this.#internals.reportValidity(); }

    #edited() {
      const changed = this.#editor.value() !== this.#value;
      if (changed || this.#complete !== this.#editor.arrange().every((field) => field.complete)) this.#refresh();
      if (changed) this.dispatchEvent(new Event('change', { bubbles: true }));
    }

    /** Takes the value from the controls, and asks the server about it. Any earlier question is dropped. */
    #refresh() {
      this.#request.abort();
      const { signal } = this.#request = new AbortController();
      this.#value = this.#editor.value();
      this.#internals.setFormValue(this.#value);
      const incomplete = this.#editor.arrange().filter((field) => !field.complete);
      this.#complete = incomplete.length === 0;
      this.#complain(incomplete.map((field) => ({ field, message: field.about.missing ?? '' })), { badInput: true });
      if (!this.#complete || !this.isConnected) return;
      this.#panel.toggleAttribute('data-stale', true);
      setTimeout(() => signal.aborted || this.#preview(signal), TYPING_PAUSE);
    }

    /** @param {AbortSignal} signal */
    async #preview(signal) {
      if (!this.getAttribute('preview-url') && !(this.server && this.#token)) {
        console.info('belfry-schedule is waiting for preview-url, or for server and token');
        return this.#show('waiting', WAITING);
      }
      try {
        const response = await this.#ask(AbortSignal.any([signal, AbortSignal.timeout(PATIENCE)]));
        const answer = await response.json();
        if (signal.aborted) return;
        if (response.ok) this.#show('ready', answer.description, comingRuns(answer));
        else if (answer.problems?.length) this.#refused(answer.problems);
        else throw new Error(answer.message);
      } catch (error) {
        if (signal.aborted) return;
        console.warn('belfry-schedule has no preview:', error);
        this.#show('unavailable', 'The preview is not available right now.');
      }
    }

    /** @param {AbortSignal} signal */
    async #ask(signal) {
      const request = { method: 'POST', body: this.#value, signal };
      const headers = { 'Content-Type': 'application/json' };
      const url = this.getAttribute('preview-url');
      if (url) return fetch(url, { ...request, headers });

      /** @param {string} [secret] */
      const send = (secret) => fetch(`${this.server.replace(/\/$/, '')}/api/v1/preview`,
        { ...request, credentials: 'omit', headers: { ...headers, Authorization: `Bearer ${secret ?? ''}` } });
      const token = this.#token;
      if (typeof token !== 'function') return send(token);
      const response = this.#secret ? await send(this.#secret) : undefined;
      if (response && response.status !== 401) return response;
      const secret = await token();
      if (token === this.#token) this.#secret = secret;
      return send(secret);
    }

    /** @param {Problem[]} problems */
    #refused(problems) {
      const shown = this.#editor.arrange();
      this.#complain(problems.map(({ field: path = '', message }) => {
        const field = shown.find(({ about }) => about.path === path.replace(/\[\d+\]$/, ''));
        return { field, message: field ? field.about.refused ?? message : `${path && path + ': '}${message}` };
      }), { customError: true });
    }

    /**
     * Puts each problem beside its field. The live region and the form get the first.
     * @param {{field?: Field, message: string}[]} problems
     * @param {ValidityStateFlags} flags
     */
    #complain(problems, flags) {
      for (const field of this.#editor.arrange()) field.complain(problems.find((p) => p.field === field)?.message ?? '');
      if (problems.length === 0) return this.#internals.setValidity({});
      for (const { field } of problems) field?.root.closest('details')?.toggleAttribute('open', true);
      const [{ field, message }] = problems;
      this.#internals.setValidity(flags, message, field?.controls.find((control) => !control.validity.valid) ?? field?.controls[0]);
      this.#show('invalid', message);
    }

    /**
     * @param {'waiting' | 'ready' | 'invalid' | 'unavailable'} state
     * @param {string} words
     * @param {Node[]} runs
     */
    #show(state, words, runs = []) {
      this.#panel.removeAttribute('data-stale');
      this.#panel.dataset.state = state;
      // The same words are not announced again, and a date does not break at its hyphens.
      if (this.#reading.textContent !== words) {
        this.#reading.replaceChildren(...words.split(/(\d[\d:]*(?:-[\d:]+)+)/).map((part, i) => i % 2 ? h('span', {}, part) : part));
      }
      this.#runs.replaceChildren(...runs);
      this.#coming.hidden = runs.length === 0;
      this.#retry.hidden = state !== 'unavailable';
    }
  }

  /** @type {(json: string) => Schedule} */
  function parseSchedule(json) {
    const schedule = JSON.parse(json || '{}');
    if (schedule?.constructor !== Object) throw new TypeError(`the value of belfry-schedule is not a JSON object: ${json}`);
    return schedule;
  }

  /** @type {(schedule: Schedule) => Schedule} */
  function withDefaults(schedule) {
    const plan = RECURRENCES.some((key) => schedule[key]) ? schedule.plan : { every: 'day', at: ['09:00'] };
    return { ...schedule, plan, timezone: schedule.timezone || localZone() };
  }

  if (!customElements.get('belfry-schedule')) customElements.define('belfry-schedule', BelfrySchedule);
})();
