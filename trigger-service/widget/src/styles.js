// light-dark() follows the page's color-scheme, so the picker is dark only on a dark page.

export const styles = new CSSStyleSheet();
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
