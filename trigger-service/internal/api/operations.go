package api

import (
	"context"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/service"
)

func (r router) operations() {
	handle(r, "GET /workers", "List workers", func(ctx context.Context, c *service.Caller, _ *struct{}) ([]resource.Worker, error) {
		return c.Workers(ctx)
	})

	type worker struct {
		ID string `path:"worker"`
	}
	handle(r, "POST /workers/{worker}/stacks", "Fetch a worker's stacks", func(ctx context.Context, c *service.Caller, in *worker) (resource.Stacks, error) {
		return c.WorkerStacks(ctx, in.ID)
	})

	handle(r, "GET /nodes", "List nodes", func(ctx context.Context, c *service.Caller, _ *struct{}) ([]resource.Node, error) {
		return c.Nodes(ctx)
	})

	handle(r, "GET /doctor", "Check the installation", func(ctx context.Context, c *service.Caller, _ *struct{}) ([]resource.Finding, error) {
		return c.Doctor(ctx)
	})

	handle(r, "GET /audit", "List changes", func(ctx context.Context, c *service.Caller, in *resource.AuditQuery) (resource.Page[resource.AuditEntry], error) {
		return c.Audit(ctx, *in)
	})

	handle(r, "GET /me", "Read this token", func(_ context.Context, c *service.Caller, _ *struct{}) (resource.Token, error) {
		return c.Me(), nil
	})

	handle(r, "GET /tokens", "List tokens", func(ctx context.Context, c *service.Caller, in *resource.Paging) (resource.Page[resource.Token], error) {
		return c.Tokens(ctx, *in)
	})

	handle(r, "POST /tokens", "Create a token", func(ctx context.Context, c *service.Caller, in *withBody[resource.NewToken]) (resource.Token, error) {
		return c.CreateToken(ctx, in.Body)
	})

	type token struct {
		Name string `path:"token"`
	}
	handle(r, "DELETE /tokens/{token}", "Revoke a token", func(ctx context.Context, c *service.Caller, in *token) (resource.Outcome, error) {
		return c.RevokeToken(ctx, in.Name)
	})
}
