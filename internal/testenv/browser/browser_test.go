package browser_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv/browser"
)

func serve(t *testing.T, policy, body string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		fmt.Fprint(w, `<!doctype html><meta name="viewport" content="width=device-width">`, body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAPageIsUsedAsAPersonWould(t *testing.T) {
	p := browser.New(t)
	p.Open(serve(t, "", `<div><template shadowrootmode="open"><input value="old"></template></div>
		<button onclick="this.textContent = document.querySelector('div').shadowRoot.firstChild.value">Copy</button>`))
	p.Fill("div >>> input", "new")
	p.Click("button")
	assert.Equal(t, "new", p.AwaitText("button", "new"))

	p.Phone()
	p.Dark()
	p.Zone("Asia/Tokyo")
	assert.Equal(t, []any{375.0, true, "Asia/Tokyo"}, browser.Eval[[]any](p,
		`[innerWidth, matchMedia('(prefers-color-scheme: dark)').matches, Intl.DateTimeFormat().resolvedOptions().timeZone]`))
}

// witness keeps a test's errors instead of failing it.
type witness struct {
	testing.TB
	errors []string
}

func (w *witness) Errorf(format string, args ...any) {
	w.errors = append(w.errors, fmt.Sprintf(format, args...))
}

func TestErrorsInTheConsoleFailTheTest(t *testing.T) {
	w := &witness{}
	t.Run("page", func(t *testing.T) {
		w.TB = t
		p := browser.New(w)
		p.AllowErrors("foreseen")
		p.Open(serve(t, "style-src 'none'", `<p style="color: red"></p>
			<script>console.error('foreseen'); console.error('logged'); throw new Error('thrown')</script>`))
	})
	require.Len(t, w.errors, 3)
	for _, part := range []string{"Content Security Policy", "logged", "thrown"} {
		assert.Contains(t, fmt.Sprint(w.errors), part)
	}
}
