// Keeps a page current. Go renders everything; this fetches the page again and
// brings the regions marked data-live up to date.

const REFRESH_MS = 2000;
const LOG_MS = 1000;
const MOST_LOG_LINES = 10000;

const toggle = document.getElementById('live');
const paused = () => sessionStorage.getItem('paused') !== null;
const watching = () => !paused() && !document.hidden;

/** @type {(ms: number) => Promise<void>} */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @param {'live' | 'offline' | 'signed out'} state */
function showState(state) {
  if (!toggle) return;
  toggle.textContent = toggle.dataset.state = paused() ? 'paused' : state;
  toggle.hidden = false;
}

/** The page at a URL, or nothing if the node does not give it. @param {string} url */
async function fetchPage(url) {
  try {
    const response = await fetch(url, { headers: { 'Belfry-Script': '1' }, signal: AbortSignal.timeout(15000) });
    showState(response.ok ? 'live' : response.status === 401 ? 'signed out' : 'offline');
    if (response.ok) return new DOMParser().parseFromString(await response.text(), 'text/html');
  } catch {
    showState('offline');
  }
  return undefined;
}

/** Whether a change would spoil what the reader is doing in a region. @param {Element} region */
function inUse(region) {
  const selection = getSelection();
  return region.querySelector(':popover-open, input:checked, input:not([type=checkbox]):focus') !== null ||
    (selection !== null && !selection.isCollapsed && selection.containsNode(region, true));
}

/**
 * Changes only what differs, so that focus, scrolling and a click under way survive.
 * @param {Node} shown
 * @param {Node} fresh
 */
function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element && fresh instanceof Element && shown.tagName === fresh.tagName)) {
    shown.parentNode?.replaceChild(fresh, shown);
    return;
  }
  for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  const [old, children] = [[...shown.childNodes], [...fresh.childNodes]];
  children.forEach((child, i) => i < old.length ? update(old[i], child) : shown.append(child));
  for (const extra of old.slice(children.length)) extra.remove();
}

async function refresh() {
  const page = await fetchPage(location.href);
  for (const region of document.querySelectorAll('[data-live]')) {
    const fresh = page?.getElementById(region.id);
    if (fresh && !inUse(region)) update(region, fresh);
  }
}

/** Adds a log's new lines until it is complete, and keeps its end in view. @param {HTMLElement} log */
async function follow(log) {
  const box = log.parentElement ?? log;
  box.scrollTop = box.scrollHeight;
  for (let { next, more, open } = log.dataset; next && (more ?? open) !== undefined;) {
    await sleep(more === undefined ? LOG_MS : 50);
    const stretch = watching() && (await fetchPage(next))?.getElementById('log');
    if (!stretch) {
      await sleep(LOG_MS);
      continue;
    }
    const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 40;
    log.append(...stretch.children);
    while (log.childElementCount > MOST_LOG_LINES) log.firstElementChild?.remove();
    if (atEnd) box.scrollTop = box.scrollHeight;
    ({ next, more, open } = stretch.dataset);
  }
}

document.addEventListener('change', ({ target }) => {
  if (!(target instanceof HTMLInputElement && target.hasAttribute('data-ticks-all'))) return;
  for (const box of target.form?.querySelectorAll('input') ?? []) box.checked = target.checked;
});

// The picker has no controls for these, but its preview depends on them.
document.addEventListener('change', ({ target }) => {
  if (!(target instanceof HTMLInputElement || target instanceof HTMLSelectElement) || !['calendar', 'on_holiday'].includes(target.name)) return;
  const picker = /** @type {HTMLInputElement | null | undefined} */ (target.form?.querySelector('belfry-schedule'));
  if (picker) picker.value = JSON.stringify({ ...JSON.parse(picker.value), [target.name]: target.value.trim() || undefined });
});

toggle?.addEventListener('click', () => {
  if (paused()) sessionStorage.removeItem('paused');
  else sessionStorage.setItem('paused', '');
  showState('live');
});

// The server writes times in the zone that this cookie names.
const zoneCookie = `belfry_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}`;
const hasZone = () => document.cookie.split('; ').includes(zoneCookie);
if (!hasZone()) {
  document.cookie = `${zoneCookie}; path=/; max-age=31536000; samesite=lax`;
  // Loading a form again might send it again.
  if (hasZone() && toggle && !document.querySelector('.form, .secret')) location.reload();
}

const log = document.getElementById('log');
if (log) follow(log);

if (document.querySelector('[data-live]')) {
  showState('live');
  for (;;) {
    await sleep(REFRESH_MS);
    if (watching()) await refresh();
  }
}
