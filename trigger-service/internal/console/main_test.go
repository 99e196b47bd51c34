package console_test

import (
	"context"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/internal/testenv/browser"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
	worker "github.com/belfry/belfry/worker-kit"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const yearly = "0 0 1 1 *"

var (
	always = resource.Condition{}
	byHand = resource.Start{}
)

func succeed(context.Context, *nodetest.Task) error { return nil }

func failWith(err error) func(context.Context, *nodetest.Task) error {
	return func(context.Context, *nodetest.Task) error { return worker.Permanent(err) }
}

func own(s *nodetest.Site, job, owner, name string) {
	_, err := s.PutTrigger(s.T.Context(), job, definition.Trigger{Name: name, Owner: owner, Schedule: definition.Schedule{Cron: yearly}}, always)
	require.NoError(s.T, err)
}

func secretOf(s *nodetest.Site, token resource.NewToken) string {
	made, err := s.CreateToken(s.T.Context(), token)
	require.NoError(s.T, err)
	return made.Secret
}

// reader uses the console as a browser with no script would, but follows no redirect.
type reader struct {
	*nodetest.Site
	token string
}

func admin(s *nodetest.Site) reader { return reader{s, s.Token} }

type answer struct {
	status  int
	header  http.Header
	cookies []*http.Cookie
	html    string
}

var tags = regexp.MustCompile(`<[^>]*>`)

// text is what the page says.
func (a answer) text() string {
	return html.UnescapeString(strings.Join(strings.Fields(tags.ReplaceAllString(a.html, " ")), " "))
}

func (r reader) cookieName() string { return "belfry_token_" + r.URL[strings.LastIndex(r.URL, ":")+1:] }

func (r reader) send(method, path, body string, headers ...string) answer {
	r.T.Helper()
	request, err := http.NewRequestWithContext(r.T.Context(), method, r.URL+path, strings.NewReader(body))
	require.NoError(r.T, err)
	if !strings.HasPrefix(body, "{") {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.AddCookie(&http.Cookie{Name: r.cookieName(), Value: r.token})
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(r.T, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(r.T, err)
	return answer{response.StatusCode, response.Header, response.Cookies(), string(page)}
}

// read gets a page that must exist.
func (r reader) read(path string, headers ...string) answer {
	r.T.Helper()
	a := r.send(http.MethodGet, path, "", headers...)
	require.Equal(r.T, http.StatusOK, a.status, "%s says: %s", path, a.text())
	return a
}

// post sends a form, given as pairs of names and values.
func (r reader) post(path string, pairs ...string) answer {
	r.T.Helper()
	form := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		form.Add(pair[0], pair[1])
	}
	return r.send(http.MethodPost, path, form.Encode())
}

// change posts a form that must be accepted, and gives where that leads.
func (r reader) change(path string, pairs ...string) string {
	r.T.Helper()
	a := r.post(path, pairs...)
	require.Equal(r.T, http.StatusSeeOther, a.status, a.text())
	return a.header.Get("Location")
}

// signIn opens a path in a new browser, by way of the sign-in page.
func signIn(s *nodetest.Site, zone, path string) *browser.Page {
	p := browser.New(s.T)
	p.Zone(zone)
	p.Open(s.URL + path)
	p.Fill("[name=token]", s.Token)
	p.Click("button.primary")
	p.Text("aside nav")
	return p
}

var (
	localLink   = regexp.MustCompile(`<a [^>]*href="(/[^"]+)"`)
	postingForm = regexp.MustCompile(`method="post" action="([^"?#]+)`)
)

// crawl reads every page that links lead to from a path. Each must open.
func (r reader) crawl(path string) map[string]answer {
	pages := map[string]answer{}
	for queue := []string{path}; len(queue) > 0; queue = queue[1:] {
		if _, seen := pages[queue[0]]; !seen {
			pages[queue[0]] = r.read(queue[0])
			for _, found := range localLink.FindAllStringSubmatch(pages[queue[0]].html, -1) {
				queue = append(queue, html.UnescapeString(found[1]))
			}
		}
	}
	return pages
}
