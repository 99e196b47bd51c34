package console

import (
	"cmp"
	"net/http"

	"github.com/belfry/belfry/schemas/resource"
)

func (v *visit) workers() error {
	workers, err1 := v.caller.Workers(v.ctx)
	nodes, err2 := v.caller.Nodes(v.ctx)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	return v.show(v.workersPage(workers, nodes))
}

func capacity(w resource.Worker) (handlers int) {
	for _, queue := range w.Queues {
		handlers += queue.Concurrency
	}
	return handlers
}

// handled names the first few of a worker's jobs.
func handled(w resource.Worker) (names []string, more int) {
	for _, queue := range w.Queues {
		names = append(names, queue.Jobs...)
	}
	shown := min(len(names), excerpt)
	return names[:shown], len(names) - shown
}

func (v *visit) tokens() error {
	page, err := v.caller.Tokens(v.ctx, v.paging(pageSize))
	if err != nil {
		return err
	}
	request, f := resource.NewToken{Role: resource.Viewer}, &form{}
	f.add("New token", "A viewer reads. An operator also changes jobs and runs. An admin also manages tokens.",
		text("name", "Name", &request.Name).like("deploy"),
		choice("role", "Role", &request.Role, resource.Viewer, resource.Operator, resource.Admin),
		text("jobs", "Only these jobs", &request.Jobs).like("all").says("A pattern, such as billing.*"),
		text("owner", "Only this owner", &request.Owner).like("all").says("It then reaches only their triggers and runs."),
		text("expires_in", "Expires in", &request.ExpiresIn).like("never").says("Such as 15m or 90d."))
	return v.submit(f, v.tokensPage(page, f), func() error {
		token, err := v.caller.CreateToken(v.ctx, request)
		if err != nil {
			return err
		}
		return v.show(v.secretPage(token))
	})
}

func (v *visit) revokeToken() error {
	name := v.r.PathValue("token")
	_, err := v.caller.RevokeToken(v.ctx, name)
	return v.done(err, "/tokens", "Revoked %s.", name)
}

func (v *visit) audit() error {
	page, err := v.caller.Audit(v.ctx, resource.AuditQuery{Paging: v.paging(pageSize), Job: v.query("job"), Owner: v.query("owner")})
	if err != nil && !hasStatus(err, http.StatusNotFound) {
		return err
	}
	return v.show(v.auditPage(page))
}
