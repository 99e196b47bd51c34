// The controls that the editor is built from.

import { WEEKDAYS, MONTHS, short, twoDigits, ordinal } from './spellings.js';
/** @import {Choice, Day} from './spellings.js' */

/**
 * Builds an element. Strings go in as text, and every class is also a ::part.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, string>} [attributes]
 * @param {(Node | string)[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (attributes.class) element.setAttribute('part', attributes.class);
  element.append(...children);
  return element;
}

/** @type {(type: string, value: string | undefined, attributes?: Record<string, string>) => HTMLInputElement} */
export const input = (type, value, attributes) => h('input', { class: 'control', type, ...attributes, value: value ?? '' });

/** @type {(choices: Choice[], chosen: string | undefined, attributes?: Record<string, string>) => HTMLSelectElement} */
export const select = (choices, chosen, attributes) =>
  h('select', { class: 'control', ...attributes }, ...choices.map(([value, label]) => new Option(label, value, false, value === chosen)));

/**
 * A date or time, in the simplest control that holds all of its value.
 * @type {(type: string, value: string | undefined, attributes?: Record<string, string>) => HTMLInputElement}
 */
export function moment(type, value, attributes) {
  const fitting = [type, 'datetime-local'].find((candidate) => !value || input(candidate, value).value) ?? 'text';
  const max = fitting === 'date' ? '9999-12-31' : '9999-12-31T23:59';
  return input(fitting, value, { max, ...attributes });
}

/** A labelled part of the form, with room for its problem. */
export class Field {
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
export function list(noun, items, { fresh, least, add }, cells) {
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
export function dayList(days, inYear) {
  /** @type {Choice[]} */
  const positions = Array.from({ length: 31 }, (_, i) => [ordinal(i + 1), ordinal(i + 1)]);
  return list('day', days, { fresh: { position: '1st', noun: 'day' }, least: 1, add: 'Add a day' }, (day) => [
    select([...positions, ['last', 'last']], day.position, { 'data-name': 'Position of' }),
    select([['day', 'day'], ['business day', 'business day'], ...abbreviated(WEEKDAYS)], day.noun, { 'data-name': 'Kind of' }),
    ...inYear ? [h('span', { class: 'row' }, 'of', select(abbreviated(MONTHS), day.month, { 'data-name': 'Month of' }))] : [],
  ]);
}

export function tomorrow() {
  const day = new Date();
  day.setDate(day.getDate() + 1);
  return `${day.getFullYear()}-${twoDigits(day.getMonth() + 1)}-${twoDigits(day.getDate())}`;
}

export const localZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

/** The city comes first, so that typing its name finds it. @type {(zone: string) => string} */
const zoneName = (zone) => zone.replaceAll('_', ' ').replace(/^([^/]+)\/(?:.*\/)?(.+)$/, '$2 ($1)');

/** @type {(chosen: string) => Choice[]} */
export const zones = (chosen) => [...new Set([chosen, localZone(), 'UTC', ...Intl.supportedValuesOf('timeZone')])]
  .map((zone) => /** @type {Choice} */ ([zone, zoneName(zone)])).sort((a, b) => a[1].localeCompare(b[1]));
