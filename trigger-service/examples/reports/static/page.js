const picker = /** @type {HTMLElement & {token: () => Promise<string>}} */ (document.querySelector('belfry-schedule'));
const runs = /** @type {HTMLElement} */ (document.querySelector('#history'));

async function mintToken() {
  const response = await fetch('/token', { method: 'POST' });
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

// The picker calls this at first, and whenever its token has expired.
picker.token = mintToken;

let token = '';

// The token sees only this customer's runs, so the request needs no filter.
async function showHistory() {
  token ||= await mintToken();
  const response = await fetch(`${picker.getAttribute('server')}/api/v1/runs?limit=10`, { headers: { Authorization: `Bearer ${token}` } });
  if (response.status === 401) token = '';
  if (!response.ok) return;
  /** @type {{items: {scheduled_at: string, state: string}[]}} */
  const page = await response.json();
  runs.replaceChildren(...page.items.map((run) => Object.assign(document.createElement('li'), {
    textContent: `${new Date(run.scheduled_at).toLocaleString()} · ${run.state === 'succeeded' ? 'sent' : run.state}`,
  })));
}

for (;;) {
  await showHistory().catch(console.warn);
  await new Promise((resolve) => setTimeout(resolve, 2000));
}
