package browser

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// scope gives a script its args, and $ to find an element. A selector is CSS in
// which >>> enters a shadow root, as in "belfry-schedule >>> #zone".
const scope = `(async (args) => {
	const $ = (selector) => {
		const found = selector.split('>>>').reduce((host, css) => host && (host.shadowRoot ?? host).querySelector(css), document);
		if (!found) throw new Error('nothing matches ' + selector);
		return found;
	};
	return (%s);
})(%s)`

func evaluate[T any](p *Page, expression string, args []any) (value T, err error) {
	encoded, err := json.Marshal(args)
	if err != nil {
		return value, err
	}
	return run(p, chromedp.Evaluate[T](fmt.Sprintf(scope, expression, encoded), chromedp.EvalAwaitPromise))
}

// Eval gives the value of a JavaScript expression, which may use await, $(selector) and args.
func Eval[T any](p *Page, expression string, args ...any) T {
	p.t.Helper()
	value, err := evaluate[T](p, expression, args)
	require.NoError(p.t, err, expression)
	return value
}

// Run is Eval for an expression's effect.
func (p *Page) Run(expression string, args ...any) {
	p.t.Helper()
	Eval[chromedp.Void](p, expression, args...)
}

// await evaluates until check passes. An error, as while a page loads, is one more reason to wait.
func await[T any](p *Page, check func(*assert.CollectT, T), expression string, args ...any) (value T) {
	p.t.Helper()
	require.EventuallyWithT(p.t, func(c *assert.CollectT) {
		var err error
		value, err = evaluate[T](p, expression, args)
		require.NoError(c, err)
		check(c, value)
	}, patience, 25*time.Millisecond, "%s %q", expression, args)
	return value
}

// Await waits for an expression, as Eval takes them, to be truthy.
func (p *Page) Await(expression string, args ...any) {
	p.t.Helper()
	await(p, func(c *assert.CollectT, holds bool) { assert.True(c, holds) }, "Boolean("+expression+")", args...)
}

// AwaitText waits for the text that an element shows to contain want, and returns all of it.
func (p *Page) AwaitText(selector, want string) string {
	p.t.Helper()
	return await(p, func(c *assert.CollectT, text string) { assert.Contains(c, text, want) },
		`$(args[0]).checkVisibility() ? $(args[0]).innerText : null`, selector)
}

// Text waits for an element to be visible, and returns the text that it shows.
func (p *Page) Text(selector string) string {
	p.t.Helper()
	return p.AwaitText(selector, "")
}

// Click waits for an element to be enabled and uncovered, and clicks it with the mouse.
func (p *Page) Click(selector string) {
	p.t.Helper()
	found := func(c *assert.CollectT, at []float64) { assert.NotEmpty(c, at, "it is hidden, covered or disabled") }
	middle := await(p, found, `((element) => {
		element.scrollIntoView({block: 'center', behavior: 'instant'});
		const box = element.getClientRects()[0];
		const point = box && [box.x + box.width / 2, box.y + box.height / 2];
		return point && !element.matches(':disabled') && element.contains(element.getRootNode().elementFromPoint(...point)) ? point : [];
	})($(args[0]))`, selector)
	p.Do(chromedp.MouseClickXY(middle[0], middle[1]))
}

// Focus waits for an element to take the focus.
func (p *Page) Focus(selector string) {
	p.t.Helper()
	p.Await(`($(args[0]).focus(), $(args[0]).matches(':focus'))`, selector)
}

// Keys types on the keyboard. Package chromedp/kb names the keys that are not letters.
func (p *Page) Keys(keys ...string) {
	p.t.Helper()
	for _, some := range keys {
		p.Do(chromedp.KeyEvent(some))
	}
}

// Fill types over what a field holds. In a select, it picks the option that starts with the text.
func (p *Page) Fill(selector, text string) {
	p.t.Helper()
	p.Focus(selector)
	p.Run(`$(args[0]).select?.()`, selector)
	p.Keys(text)
}

// URL is where the page is.
func (p *Page) URL() string {
	p.t.Helper()
	return Eval[string](p, `location.href`)
}
