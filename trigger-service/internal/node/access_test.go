package node_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belfry/belfry/internal/wire"
	worker "github.com/belfry/belfry/worker-kit"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/node"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
)

func send(t *testing.T, s *nodetest.Site, token, method, path, body string, headers ...string) (*http.Response, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, s.URL+path, strings.NewReader(body))
	require.NoError(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := s.HTTP.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response, string(answer)
}

func status(t *testing.T, s *nodetest.Site, token, method, path, body string) (int, string) {
	t.Helper()
	response, answer := send(t, s, token, method, path, body) //nolint:bodyclose // send has closed it.
	return response.StatusCode, answer
}

// access is what each kind of token gets from a route that is aimed at Alice's things on the job "report".
type access struct {
	query, body string
	// role is the least that gets in.
	role string
	// bob is the status for another owner's token, and team for a token limited to other jobs.
	bob, team int
}

var routes = map[string]access{
	"POST /apply":                                {"", `{"documents":[{"jobs":[{"name":"report"}]}]}`, "operator", 403, 403},
	"GET /export":                                {"?owned=true", "", "viewer", 403, 200},
	"GET /jobs":                                  {"", "", "viewer", 403, 200},
	"GET /jobs/{job}":                            {"", "", "viewer", 403, 404},
	"PUT /jobs/{job}":                            {"", `{}`, "operator", 403, 403},
	"DELETE /jobs/{job}":                         {"", "", "operator", 403, 404},
	"POST /jobs/{job}/pause":                     {"", "", "operator", 403, 404},
	"POST /jobs/{job}/resume":                    {"", "", "operator", 403, 404},
	"POST /sources/{source}/pause":               {"", "", "operator", 403, 404},
	"POST /sources/{source}/resume":              {"", "", "operator", 403, 404},
	"POST /jobs/{job}/backfill":                  {"", `{"from":"2020-01-01","to":"2020-01-02"}`, "operator", 403, 404},
	"GET /jobs/{job}/explain":                    {"?owner=alice&trigger=secret", "", "viewer", 404, 404},
	"POST /jobs/{job}/runs":                      {"", `{"owner":"alice","trigger":"secret"}`, "operator", 404, 404},
	"POST /jobs/{job}/cancel":                    {"", `{"owner":"alice","key":"k"}`, "operator", 404, 404},
	"GET /triggers":                              {"?owner=alice", "", "viewer", 200, 200},
	"GET /jobs/{job}/triggers/{trigger}":         {"?owner=alice", "", "viewer", 404, 404},
	"PUT /jobs/{job}/triggers/{trigger}":         {"?owner=alice", `{"cron":"0 0 1 1 *"}`, "operator", 403, 404},
	"DELETE /jobs/{job}/triggers/{trigger}":      {"?owner=alice", "", "operator", 404, 404},
	"POST /jobs/{job}/triggers/{trigger}/pause":  {"?owner=alice", "", "operator", 404, 404},
	"POST /jobs/{job}/triggers/{trigger}/resume": {"?owner=alice", "", "operator", 404, 404},
	"POST /preview":                              {"", `{"cron":"0 0 1 1 *"}`, "viewer", 200, 200},
	"DELETE /owner":                              {"?owner=alice", "", "operator", 200, 200},
	"GET /calendars":                             {"", "", "viewer", 403, 200},
	"GET /calendars/{calendar}":                  {"", "", "viewer", 403, 200},
	"PUT /calendars/{calendar}":                  {"", `{}`, "operator", 403, 403},
	"DELETE /calendars/{calendar}":               {"", "", "operator", 403, 403},
	"GET /runs":                                  {"", "", "viewer", 200, 200},
	"GET /runs/{run}":                            {"", "", "viewer", 404, 404},
	"GET /runs/{run}/parts":                      {"", "", "viewer", 404, 404},
	"GET /runs/{run}/flow":                       {"", "", "viewer", 404, 404},
	"GET /runs/{run}/log":                        {"", "", "viewer", 404, 404},
	"POST /runs/{run}/cancel":                    {"", "", "operator", 404, 404},
	"POST /runs/{run}/retry":                     {"", "", "operator", 404, 404},
	"GET /dead-letters":                          {"", "", "viewer", 200, 200},
	"POST /dead-letters/replay":                  {"", `{"job":"report"}`, "operator", 403, 404},
	"POST /dead-letters/discard":                 {"", `{"job":"report"}`, "operator", 403, 404},
	"GET /workers":                               {"", "", "viewer", 403, 200},
	"POST /workers/{worker}/stacks":              {"", "", "operator", 403, 403},
	"GET /nodes":                                 {"", "", "viewer", 403, 200},
	"GET /doctor":                                {"", "", "viewer", 403, 403},
	"GET /audit":                                 {"", "", "viewer", 403, 200},
	"GET /channels":                              {"", "", "viewer", 403, 200},
	"POST /channels":                             {"", `{"name":"new","kind":"slack","url":"https://chat.example.com/hook"}`, "admin", 403, 403},
	"GET /channels/{channel}":                    {"", "", "viewer", 403, 404},
	"POST /channels/{channel}/test":              {"", "", "admin", 403, 403},
	"DELETE /channels/{channel}":                 {"", "", "admin", 403, 403},
	"GET /alerts":                                {"", "", "viewer", 403, 403},
	"GET /me":                                    {"", "", "viewer", 200, 200},
	"GET /tokens":                                {"", "", "admin", 403, 403},
	"POST /tokens":                               {"", `{"name":"new","role":"viewer"}`, "admin", 403, 403},
	"DELETE /tokens/{token}":                     {"", "", "admin", 403, 403},
}

func TestEveryRouteAgainstEveryKindOfToken(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	_, description := status(t, s, s.Token, "GET", "/api/v1/openapi.json", "")
	var openAPI struct{ Paths map[string]map[string]any }
	require.NoError(t, json.Unmarshal([]byte(description), &openAPI))
	var described []string
	for path, methods := range openAPI.Paths {
		for method := range methods {
			described = append(described, strings.ToUpper(method)+" "+path)
		}
	}
	require.ElementsMatch(t, described, slices.Collect(maps.Keys(routes)), "every route has a row in the table")

	s.Define(definition.Job{Name: "report", Retry: &definition.Retry{Attempts: new(1)}})
	_, err := s.PutCalendar(t.Context(), definition.Calendar{Name: "shop"}, always)
	require.NoError(t, err)
	_, err = s.PutTrigger(t.Context(), "report", definition.Trigger{Name: "secret", Owner: "alice", Schedule: definition.Schedule{Cron: yearly}}, always)
	require.NoError(t, err)
	stop := s.Work("report", fail)
	run := s.Start("report", resource.Start{Owner: "alice", Trigger: "secret", Key: "k"})
	s.Await(run, schemas.Failed)
	stop()
	tokens := map[string]string{"admin": s.Token}
	for name, token := range map[string]resource.NewToken{
		"viewer": {Role: "viewer"}, "operator": {Role: "operator"}, "bob": {Role: "operator", Owner: "bob"}, "team": {Role: "admin", Jobs: "other.*"},
	} {
		token.Name = name
		made, err := s.CreateToken(t.Context(), token)
		require.NoError(t, err)
		tokens[name] = made.Secret
	}
	fill := strings.NewReplacer("{job}", "report", "{source}", "none", "{trigger}", "secret", "{run}", run, "{calendar}", "shop", "{worker}", "w", "{token}", "none", "{channel}", "none")
	try := func(route, token string) (int, string) {
		method, path, _ := strings.Cut(route, " ")
		return status(t, s, token, method, "/api/v1"+fill.Replace(path)+routes[route].query, routes[route].body)
	}
	roles := []string{"viewer", "operator", "admin"}
	snapshot := func() string {
		_, definitions := try("GET /export", s.Token)
		_, runs := try("GET /runs", s.Token)
		return definitions + runs
	}

	before := snapshot()
	require.Contains(t, before, "alice")
	for route, want := range routes {
		for _, token := range []string{"", "bfy_wrong"} {
			got, _ := try(route, token)
			assert.Equal(t, http.StatusUnauthorized, got, route)
		}
		for _, role := range roles[:slices.Index(roles, want.role)] {
			got, _ := try(route, tokens[role])
			assert.Equal(t, http.StatusForbidden, got, "%s as %s", route, role)
		}
		for outsider, wanted := range map[string]int{"bob": want.bob, "team": want.team} {
			got, answer := try(route, tokens[outsider])
			assert.Equal(t, wanted, got, "%s as %s: %s", route, outsider, answer)
			assert.NotContains(t, answer, "alice", "%s as %s", route, outsider)
		}
	}
	assert.Equal(t, before, snapshot(), "nobody who was kept out changed anything")

	for route, want := range routes {
		got, answer := try(route, tokens[want.role])
		assert.NotContains(t, []int{401, 403, 422, 500}, got, "%s as %s: %s", route, want.role, answer)
	}
}

func TestAnOwnerKeepsToTheLimitsUnderConcurrentRequests(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "report", OwnerLimits: &definition.OwnerLimits{MaxTriggers: new(3), MinInterval: "24h"}})
	backend := s.As(resource.NewToken{Name: "backend", Role: "operator"})
	minted, err := backend.CreateToken(t.Context(), resource.NewToken{Role: "operator", Owner: "alice", ExpiresIn: "15m"})
	require.NoError(t, err)
	alice := s.ClientFor(minted.Secret)

	_, err = alice.PutTrigger(t.Context(), "report", definition.Trigger{Name: "fast", Schedule: definition.Schedule{Cron: "0,1 0 1 1 *"}}, always)
	assert.ErrorContains(t, err, "min_interval")
	var mu sync.Mutex
	puts, starts := map[int]int{}, map[int]int{}
	var requests sync.WaitGroup
	for i := range 10 {
		requests.Go(func() {
			daily := definition.Schedule{Cron: "0 9 * * *", Timezone: "Europe/Berlin"}
			_, putErr := alice.PutTrigger(t.Context(), "report", definition.Trigger{Name: fmt.Sprint("t", i), Schedule: daily}, always)
			_, startErr := alice.StartRun(t.Context(), "report", byHand)
			mu.Lock()
			defer mu.Unlock()
			puts[nodetest.Status(t, putErr)]++
			starts[nodetest.Status(t, startErr)]++
		})
	}
	requests.Wait()
	assert.Equal(t, map[int]int{200: 3, 409: 7}, puts)
	assert.Equal(t, map[int]int{200: 1, 429: 9}, starts)
	assert.Equal(t, "alice", s.List(resource.RunQuery{})[0].Owner)

	erased, err := alice.EraseOwner(t.Context(), "")
	require.NoError(t, err)
	assert.Equal(t, resource.Erasure{Triggers: 3, Runs: 1, Done: true}, erased)
	assert.Empty(t, s.List(resource.RunQuery{}))
	trail, err := s.Audit(t.Context(), resource.AuditQuery{Owner: "alice"})
	require.NoError(t, err)
	assert.Empty(t, trail.Items)
}

func TestATokenStopsWorkingWhenRevokedOrExpired(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	revoked, brief := s.As(resource.NewToken{Name: "revoked", Role: "viewer"}), s.As(resource.NewToken{Name: "brief", Role: "viewer", ExpiresIn: "1s"})
	_, err := revoked.Me(t.Context())
	require.NoError(t, err)
	_, err = s.RevokeToken(t.Context(), "revoked")
	require.NoError(t, err)
	_, err = revoked.Me(t.Context())
	assert.Equal(t, http.StatusUnauthorized, nodetest.Status(t, err))
	s.Until(func(c *assert.CollectT) {
		_, err := brief.Me(t.Context())
		assert.ErrorContains(c, err, "expired")
	})
}

func TestAWrongRequestIsToldWhichField(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "job"})
	for _, c := range []struct{ request, body, want string }{
		{"PUT /jobs/job", `{"timout":"1m"}`, `"field":"timout"`},
		{"PUT /jobs/job", `{"retry":{"attempts":0}}`, `"field":"retry.attempts","message":"0 is out of range: use 1 to 1000"`},
		{"PUT /jobs/job", `{"name":"other"}`, `differs from the one in the URL`},
		{"PUT /jobs/Job", `{}`, `is not a valid name`},
		{"PUT /jobs/job", `{"payload":"` + strings.Repeat("x", 256<<10) + `"}`, `the limit is 256 KiB`},
		{"PUT /jobs/job", `{"payload":` + strings.Repeat("[", 65) + strings.Repeat("]", 65) + `}`, `nested more than 64`},
		{"PUT /jobs/job", `{"timeout":`, `unexpected EOF`},
		{"PUT /jobs/job/triggers/t", `{"cron":"0 9 * * *","timezone":"Europe/Berlim"}`, `Europe/Berlin`},
		{"PUT /jobs/job/triggers/t", strings.Repeat(" ", 5<<20), `too large`},
		{"POST /jobs/job/runs", `{"at":"01/02/2027"}`, `"field":"at"`},
		{"GET /runs?state=done", ``, `is not one of live, waiting`},
		{"GET /runs?cursor=x", ``, `"field":"cursor"`},
		{"GET /jobs/jop", ``, `did you mean \"job\"?`},
		{"GET /nothing", ``, `openapi.json`},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		got, answer := status(t, s, s.Token, method, "/api/v1"+path, c.body)
		assert.Contains(t, answer, c.want, c.request)
		assert.Equal(t, 4, got/100, c.request)
	}
	got, answer := status(t, s, s.Token, "POST", "/api/v1/jobs/job/runs", `{"payload":{"big":1e400,"id":18446744073709551617}}`)
	assert.Equal(t, http.StatusOK, got)
	assert.Contains(t, answer, `{"big":1e400,"id":18446744073709551617}`)
}

func TestOnlyAllowedOriginsMayCallFromABrowser(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t, func(c *node.Config) { c.AllowedOrigins = []string{"https://app.example.com"} })
	for origin, want := range map[string]string{"https://app.example.com": "https://app.example.com", "https://other.example.com": ""} {
		response, _ := send(t, s, "", "OPTIONS", "/api/v1/preview", "", "Origin", origin) //nolint:bodyclose // send has closed it.
		assert.Equal(t, want, response.Header.Get("Access-Control-Allow-Origin"))
	}
}

func TestATokenForSomeJobsLearnsNoOtherNames(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "secret"}, definition.Job{Name: "team.report", After: []string{"secret"}}, definition.Job{Name: "team.other"})
	s.Worker(worker.Config{}, func(w *worker.Worker) {
		for _, name := range []string{"secret", "team.report", "team.other"} {
			worker.Handle(w, name, succeed)
		}
	})
	s.Start("secret", resource.Start{})
	s.Await(s.Start("team.other", resource.Start{}), schemas.Succeeded)
	dependent := s.AwaitRuns(1, resource.RunQuery{Job: "team.report", State: "succeeded"})[0]

	team := s.As(resource.NewToken{Name: "team", Role: resource.Viewer, Jobs: "team.*"})
	flow, err := team.Flow(t.Context(), dependent.ID)
	require.NoError(t, err)
	require.Len(t, flow, 1)
	assert.Empty(t, flow[0].After)
	runs, err := team.Runs(t.Context(), resource.RunQuery{})
	require.NoError(t, err)
	assert.Len(t, runs.Items, 2)
	s.Until(func(c *assert.CollectT) {
		workers, err := team.Workers(t.Context())
		require.NoError(c, err)
		assert.Contains(c, fmt.Sprint(workers), "team.report")
		assert.NotContains(c, fmt.Sprint(workers), "secret")
	})
}

func TestErasingAnOwnerLeavesNoAuditEntryAboutThem(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "report", Triggers: []definition.Trigger{{Name: "mine", Owner: "customer-7", Schedule: definition.Schedule{Cron: yearly}}}})
	s.As(resource.NewToken{Name: "customer", Role: resource.Viewer, Owner: "customer-7"})
	_, err := s.Backfill(t.Context(), "report", resource.Backfill{From: "2025-01-01", To: "2026-01-01", Owner: "customer-7"})
	require.NoError(t, err)
	_, err = s.EraseOwner(t.Context(), "customer-7")
	require.NoError(t, err)
	trail, err := s.Audit(t.Context(), resource.AuditQuery{})
	require.NoError(t, err)
	require.NotEmpty(t, trail.Items)
	assert.NotContains(t, string(wire.MustMarshal(trail)), "customer-7")
}
