// Package browser gives tests a page in real headless Chromium.
//
// A console error, an uncaught exception, a failed request or a breach of the
// content security policy fails the test, unless the test allowed it.
package browser

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// ScreenshotsVariable names the folder that keeps screenshots. Without it they go with the test.
const ScreenshotsVariable = "BELFRY_TEST_SCREENSHOTS"

// patience is how long a page may take over one step.
const patience = 60 * time.Second

// Page is the one tab of a browser of its own, with its own cookies. It starts
// 1280 pixels wide, light, in US English and in UTC.
type Page struct {
	t       testing.TB
	tab     context.Context
	allowed []string
}

// New starts a browser that ends with the test. It can reach only loopback.
func New(t testing.TB) *Page {
	t.Helper()
	program, err := chromium()
	require.NoError(t, err)
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program),
		chromedp.DisableGPU,
		chromedp.Env("TZ=UTC", "LANGUAGE=en_US"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium has no sandbox for root.
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
		chromedp.Flag("hide-scrollbars", true),
	)...)
	t.Cleanup(stop)
	tab, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	require.NoError(t, chromedp.Do(tab), "start Chromium")
	p := &Page{t: t, tab: tab}
	p.watchConsole()
	emulate(p, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	p.Desktop()
	p.Light()
	return p
}

func (p *Page) watchConsole() {
	// Messages keep their order, so this one marks the end of the test's.
	const last = "the test has ended"
	watching, stop := context.WithCancel(p.tab)
	messages := chromedp.Console(watching)
	p.t.Cleanup(func() {
		defer stop()
		defer time.AfterFunc(patience, stop).Stop()
		p.Run(`console.debug(args[0])`, last)
		for m, err := range messages {
			if !assert.NoError(p.t, err) || m.Text == last {
				return
			}
			text := m.Text + " " + m.URL
			expected := strings.HasSuffix(m.URL, "/favicon.ico") ||
				slices.ContainsFunc(p.allowed, func(part string) bool { return strings.Contains(text, part) })
			if (m.Type == chromedp.ConsoleError || m.IsException()) && !expected {
				p.t.Errorf("the browser's console has an error: %s", text)
			}
		}
	})
}

// AllowErrors expects console errors whose text or URL has one of these parts, such as "status of 422".
func (p *Page) AllowErrors(parts ...string) { p.allowed = append(p.allowed, parts...) }

// Do runs any of chromedp's actions.
func (p *Page) Do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	_, err := run(p, chromedp.Steps(steps...))
	require.NoError(p.t, err)
}

func run[T any](p *Page, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(p.tab, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func emulate[P, R any](p *Page, command cdp.Command[P, R], params P) {
	p.t.Helper()
	_, err := chromedp.Call(p.tab, command, params)
	require.NoError(p.t, err)
}

// Open goes to a URL and waits for it to load.
func (p *Page) Open(url string) {
	p.t.Helper()
	p.Do(chromedp.Navigate(url))
}

// Desktop makes the screen 1280 by 800.
func (p *Page) Desktop() { p.Do(chromedp.EmulateViewport(1280, 800)) }

// Phone makes the screen that of a phone, 375 by 740.
func (p *Page) Phone() {
	p.Do(chromedp.EmulateViewport(375, 740, chromedp.EmulateMobile, chromedp.EmulateScale(2)))
}

// Light makes the reader prefer a light scheme.
func (p *Page) Light() { p.prefer("light") }

// Dark makes the reader prefer a dark scheme.
func (p *Page) Dark() { p.prefer("dark") }

func (p *Page) prefer(scheme string) {
	emulate(p, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
}

// Zone puts the reader in a time zone, such as Europe/Berlin.
func (p *Page) Zone(name string) {
	emulate(p, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: name})
}

// Screenshot saves the whole page as NAME.png.
func (p *Page) Screenshot(name string) {
	p.t.Helper()
	image, err := run(p, chromedp.FullScreenshot(100))
	require.NoError(p.t, err)
	dir := os.Getenv(ScreenshotsVariable)
	if dir == "" {
		dir = p.t.TempDir()
	}
	require.NoError(p.t, os.MkdirAll(dir, 0o755))
	require.NoError(p.t, os.WriteFile(filepath.Join(dir, name+".png"), image, 0o644))
}
