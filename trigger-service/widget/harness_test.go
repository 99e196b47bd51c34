package widget_test

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/internal/testenv/browser"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/node"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
	"github.com/belfry/belfry/trigger-service/widget"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	picker  = "belfry-schedule"
	in      = picker + " >>> "
	reading = in + "[role=status]"
)

// product is a site with a strict policy, on another origin than its node, and a browser in Berlin.
type product struct {
	*browser.Page
	t    *testing.T
	site *nodetest.Site
	mux  *http.ServeMux
	url  string
}

func newProduct(t *testing.T) *product {
	p := &product{t: t, mux: http.NewServeMux()}
	server := httptest.NewServer(p.mux)
	t.Cleanup(server.Close)
	p.url = server.URL
	p.site = nodetest.New(t, func(c *node.Config) { c.AllowedOrigins = []string{server.URL} })
	p.mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", fmt.Sprintf(
			"default-src 'none'; script-src %[1]s; connect-src 'self' %[1]s; style-src 'self'; img-src 'self'; require-trusted-types-for 'script'", p.site.URL))
		fmt.Fprintf(w, `<!doctype html><meta name="viewport" content="width=device-width"><link rel="stylesheet" href="/page.css">
			<script type="module" src="%s"></script>
			<form><fieldset><belfry-schedule name="schedule" %s></belfry-schedule></fieldset></form>`, p.site.URL+widget.Path, r.FormValue("attributes"))
	})
	p.mux.HandleFunc("GET /page.css", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/css")
		fmt.Fprint(w, `:root { color-scheme: light dark } body { font-family: Inter, sans-serif; max-width: 50em; margin: 1em }
			fieldset { border: 0; margin: 0; padding: 0 }
			.branded { --belfry-accent: rgb(0, 128, 0) } .branded::part(label) { text-transform: uppercase }`)
	})
	p.Page = browser.New(t)
	p.AllowErrors("status of 422") // Even a good schedule is refused while it is half typed.
	p.Zone("Europe/Berlin")
	return p
}

func (p *product) token(name string) string {
	token, err := p.site.CreateToken(p.t.Context(), resource.NewToken{Name: name, Role: resource.Viewer, Owner: "alice", ExpiresIn: "10m"})
	require.NoError(p.t, err)
	return token.Secret
}

// open shows a picker that calls the node itself.
func (p *product) open(value string, attributes ...string) {
	p.openWith(value, append(attributes, "server="+p.site.URL, "token="+p.token(""))...)
}

func (p *product) openWith(value string, attributes ...string) {
	attributes = append(attributes, `value="`+html.EscapeString(value)+`"`)
	p.Open(p.url + "/?attributes=" + url.QueryEscape(strings.Join(attributes, " ")))
}

// proxy previews as a product's own backend would, once before lets it.
func (p *product) proxy(before func(*http.Request, resource.PreviewRequest) error) {
	p.mux.HandleFunc("POST /preview", func(w http.ResponseWriter, r *http.Request) {
		var request resource.PreviewRequest
		assert.NoError(p.t, json.NewDecoder(r.Body).Decode(&request))
		if err := before(r, request); err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		preview, err := p.site.Preview(context.WithoutCancel(r.Context()), request)
		var answer any = preview
		if err != nil {
			answer = err
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
		_ = json.NewEncoder(w).Encode(answer) // The browser may have stopped listening.
	})
}

// tabTo presses Tab until the focus is on one of the picker's controls.
func (p *product) tabTo(selector string) {
	p.t.Helper()
	for range 100 {
		if browser.Eval[bool](p.Page, `$(args[0]).matches(':focus')`, in+selector) {
			return
		}
		p.Keys(kb.Tab)
	}
	require.FailNow(p.t, "Tab never reaches "+selector)
}

// submits checks what the form would send.
func (p *product) submits(want string) {
	p.t.Helper()
	assert.JSONEq(p.t, want, browser.Eval[string](p.Page, `new FormData($('form')).get('schedule')`))
}

func (p *product) valid() bool { return browser.Eval[bool](p.Page, `$('form').checkValidity()`) }

func (p *product) set(value string) { p.Run(`$(args[0]).value = args[1]`, picker, value) }
