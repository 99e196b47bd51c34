package console_test

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/console"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
)

// access is what each kind of token gets from a route that is aimed at Alice's things on the job "report".
type access struct {
	query, form string
	// role is the least that gets in, and granted what it then gets.
	role    string
	granted int
	// bob is the status for another owner's token, and team for an admin's that is limited to other jobs.
	bob, team int
}

const (
	anyone, viewer, operator, adminOnly = "", resource.Viewer, resource.Operator, resource.Admin

	ofAlice = "?owner=alice"
	daily   = `schedule={"cron":"@daily"}`
)

var routes = map[string]access{
	"GET /assets/{file}": {"", "", anyone, 200, 200, 200},
	"GET /signin":        {"", "", anyone, 200, 200, 200},
	"POST /signin":       {"", "token=wrong", anyone, 401, 401, 401},
	"POST /signout":      {"", "", anyone, 303, 303, 303},
	"/":                  {"nowhere", "", anyone, 404, 404, 404},
	"GET /{$}":           {"", "", viewer, 200, 303, 200},

	"GET /jobs":                 {"", "", viewer, 200, 403, 200},
	"GET /new-job":              {"", "", operator, 200, 403, 200},
	"POST /new-job":             {"", "name=fresh&queue=report&" + daily, operator, 303, 403, 403},
	"GET /jobs/{job}":           {"", "", viewer, 200, 403, 404},
	"GET /jobs/{job}/edit":      {"", "", operator, 200, 403, 404},
	"POST /jobs/{job}/edit":     {"", "timeout=5m", operator, 303, 403, 404},
	"GET /jobs/{job}/run":       {"", "", operator, 200, 200, 200},
	"POST /jobs/{job}/run":      {ofAlice + "&trigger=secret", "", operator, 303, 404, 404},
	"GET /jobs/{job}/backfill":  {"", "", operator, 200, 403, 404},
	"POST /jobs/{job}/backfill": {"", "from=2020-02-01&to=2020-02-02&start=", operator, 303, 403, 404},
	"GET /jobs/{job}/explain":   {ofAlice + "&trigger=secret", "", viewer, 200, 404, 404},
	"POST /jobs/{job}/pause":    {"", "", operator, 303, 403, 404},
	"POST /jobs/{job}/resume":   {"", "", operator, 303, 403, 404},
	"POST /jobs/{job}/delete":   {"", "", operator, 409, 403, 404},

	"GET /triggers":                              {"", "", viewer, 200, 200, 200},
	"GET /new-trigger":                           {"", "", operator, 200, 200, 200},
	"POST /new-trigger":                          {"", "job=report&name=NOT+VALID&" + daily, operator, 422, 422, 404},
	"GET /jobs/{job}/triggers/{trigger}":         {ofAlice, "", viewer, 200, 404, 404},
	"GET /jobs/{job}/triggers/{trigger}/edit":    {ofAlice, "", operator, 200, 404, 404},
	"POST /jobs/{job}/triggers/{trigger}/edit":   {ofAlice, daily, operator, 303, 404, 404},
	"POST /jobs/{job}/triggers/{trigger}/pause":  {ofAlice, "", operator, 303, 404, 404},
	"POST /jobs/{job}/triggers/{trigger}/resume": {ofAlice, "", operator, 303, 404, 404},
	"POST /jobs/{job}/triggers/{trigger}/delete": {ofAlice, "", operator, 303, 404, 404},
	"POST /preview":                              {"", `{"cron":"@daily"}`, viewer, 200, 200, 200},

	"GET /runs":               {"", "", viewer, 200, 200, 200},
	"GET /runs/{run}":         {"", "", viewer, 200, 404, 404},
	"GET /runs/{run}/log":     {"", "", viewer, 200, 404, 404},
	"POST /runs/{run}/cancel": {"", "", operator, 303, 404, 404},
	"POST /runs/{run}/retry":  {"", "", operator, 303, 404, 404},

	"GET /dead-letters":          {"", "", viewer, 200, 200, 200},
	"POST /dead-letters/replay":  {"?job=report", "all=", operator, 303, 403, 404},
	"POST /dead-letters/discard": {"?job=report", "all=", operator, 303, 403, 404},

	"GET /calendars":                    {"", "", viewer, 200, 403, 200},
	"GET /new-calendar":                 {"", "", operator, 200, 403, 403},
	"POST /new-calendar":                {"", "name=spare", operator, 412, 403, 403},
	"GET /calendars/{calendar}/edit":    {"", "", operator, 200, 403, 403},
	"POST /calendars/{calendar}/edit":   {"", "weekend=sun", operator, 303, 403, 403},
	"POST /calendars/{calendar}/delete": {"", "", operator, 303, 403, 403},

	"GET /workers":                {"", "", viewer, 200, 403, 200},
	"GET /tokens":                 {"", "", adminOnly, 200, 403, 403},
	"POST /tokens":                {"", "name=fresh&role=admin", adminOnly, 200, 403, 403},
	"POST /tokens/{token}/revoke": {"", "", adminOnly, 303, 403, 403},
	"GET /audit":                  {"", "", viewer, 200, 403, 200},
}

func TestTheTableOfAccessHasEveryRoute(t *testing.T) {
	assert.ElementsMatch(t, console.Routes(), slices.Collect(maps.Keys(routes)))
}

// estate is Alice's trigger and her failed run, a calendar and a token.
type estate struct {
	*nodetest.Site
	run string
}

func newEstate(t *testing.T) estate {
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "report", OwnerLimits: &definition.OwnerLimits{MinInterval: "0s"}})
	s.Work("report", failWith(assert.AnError))
	own(s, "report", "alice", "secret")
	e := estate{s, s.Start("report", resource.Start{Owner: "alice", Trigger: "secret"})}
	secretOf(s, resource.NewToken{Name: "spare", Role: viewer})
	e.restore()
	return e
}

func (e estate) restore() {
	own(e.Site, "report", "alice", "secret")
	_, err := e.PutCalendar(e.T.Context(), definition.Calendar{Name: "spare"}, always)
	require.NoError(e.T, err)
	e.Await(e.run, schemas.Failed)
}

func (e estate) visit(route, token string, headers ...string) answer {
	method, path, found := strings.Cut(route, " ")
	if !found {
		method, path = http.MethodGet, route
	}
	path = strings.NewReplacer("{$}", "", "{job}", "report", "{trigger}", "secret", "{run}", e.run, "{calendar}", "spare", "{token}", "spare", "{file}", "bell.svg").Replace(path)
	return reader{e.Site, token}.send(method, path+routes[route].query, routes[route].form, headers...)
}

func (e estate) changes() []resource.AuditEntry {
	page, err := e.Audit(e.T.Context(), resource.AuditQuery{})
	require.NoError(e.T, err)
	return page.Items
}

func TestEveryRouteKeepsToItsRoleAndOwner(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	roles, tokens := []string{anyone, viewer, operator, adminOnly}, map[string]string{}
	for _, role := range roles[1:] {
		tokens[role] = secretOf(e.Site, resource.NewToken{Name: role, Role: role})
	}
	bob := secretOf(e.Site, resource.NewToken{Name: "bob", Role: operator, Owner: "bob"})
	team := secretOf(e.Site, resource.NewToken{Name: "team", Role: adminOnly, Jobs: "other.*"})
	before := e.changes()

	for route, want := range routes {
		for token, status := range map[string]int{bob: want.bob, team: want.team} {
			got := e.visit(route, token)
			assert.Equal(t, status, got.status, "%s, for bob: %t", route, token == bob)
			assert.NotContains(t, got.html, "alice", route)
			assert.Contains(t, got.header.Get("Content-Security-Policy"), "default-src 'none'", route)
		}
		posts := strings.HasPrefix(route, "POST")
		for _, role := range roles[:slices.Index(roles, want.role)] {
			switch got := e.visit(route, tokens[role]); {
			case role != anyone:
				assert.Equal(t, http.StatusForbidden, got.status, "%s as %s", route, role)
			case posts:
				assert.Equal(t, http.StatusUnauthorized, got.status, route)
			default:
				assert.Contains(t, got.header.Get("Location"), "/signin", route)
			}
		}
		if posts {
			// Another port of the same host is the same site, and so gets the cookie.
			assert.Equal(t, http.StatusForbidden, e.visit(route, e.Token, "Sec-Fetch-Site", "same-site").status, route)
		}
	}
	require.Equal(t, before, e.changes(), "what was refused changed nothing")
	require.Len(t, e.List(resource.RunQuery{}), 1)

	for _, route := range slices.Sorted(maps.Keys(routes)) {
		want := routes[route]
		for _, role := range roles[slices.Index(roles, want.role):] {
			got := e.visit(route, tokens[role])
			assert.Equal(t, want.granted, got.status, "%s as %q: %.300s", route, role, got.text())
			if route == "POST /new-job" {
				_, err := e.DeleteJob(t.Context(), "fresh", true)
				require.NoError(t, err)
			}
			if strings.HasPrefix(route, "POST") {
				e.restore()
			}
		}
	}
}

func TestPagesOfferOnlyWhatTheTokenMayDo(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	crawled := func(token resource.NewToken) (paths, posts []string) {
		for path, page := range (reader{e.Site, secretOf(e.Site, token)}).crawl("/triggers") {
			paths = append(paths, path)
			for _, form := range postingForm.FindAllStringSubmatch(page.html, -1) {
				posts = append(posts, form[1])
			}
		}
		return paths, slices.Compact(slices.Sorted(slices.Values(posts)))
	}

	paths, posts := crawled(resource.NewToken{Name: "viewer", Role: viewer})
	assert.Subset(t, paths, []string{"/jobs/report", "/runs/" + e.run, "/audit"})
	assert.Equal(t, []string{"/dead-letters/replay", "/signout"}, posts)
	assert.NotContains(t, reader{e.Site, secretOf(e.Site, resource.NewToken{Name: "v", Role: viewer})}.read("/dead-letters").text(), "Replay")

	paths, posts = crawled(resource.NewToken{Name: "alice", Role: operator, Owner: "alice"})
	assert.Subset(t, paths, []string{"/jobs/report/triggers/secret/edit?owner=alice", "/runs/" + e.run})
	assert.Subset(t, posts, []string{"/jobs/report/triggers/secret/pause", "/runs/" + e.run + "/retry"})
	assert.NotContains(t, posts, "/jobs/report/pause")
}
