// <belfry-schedule>: a form field that holds the editor and shows the server's preview.

import { h, localZone } from './fields.js';
import { RECURRENCES, editor } from './editor.js';
import { styles } from './styles.js';
/** @import {Field} from './fields.js' */
/** @import {Schedule} from './spellings.js' */

/**
 * @typedef {{description: string, next: string[], timezone: string}} Preview
 * @typedef {{field?: string, message: string}} Problem
 * @typedef {string | (() => string | Promise<string>)} Token
 */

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
