package client

import (
	"context"

	"github.com/belfry/belfry/schemas/resource"
)

// Workers lists the live workers.
func (c *Client) Workers(ctx context.Context) ([]resource.Worker, error) {
	return call[[]resource.Worker](ctx, c, get(nil, "workers"))
}

// WorkerStacks fetches a worker's goroutines over the broker.
func (c *Client) WorkerStacks(ctx context.Context, id string) (resource.Stacks, error) {
	return call[resource.Stacks](ctx, c, post(nil, "workers", id, "stacks"))
}

// Nodes lists the live trigger nodes.
func (c *Client) Nodes(ctx context.Context) ([]resource.Node, error) {
	return call[[]resource.Node](ctx, c, get(nil, "nodes"))
}

// Doctor checks the installation.
func (c *Client) Doctor(ctx context.Context) ([]resource.Finding, error) {
	return call[[]resource.Finding](ctx, c, get(nil, "doctor"))
}

// Audit lists who changed what, latest first.
func (c *Client) Audit(ctx context.Context, q resource.AuditQuery) (resource.Page[resource.AuditEntry], error) {
	return call[resource.Page[resource.AuditEntry]](ctx, c, get(params{"job": q.Job, "owner": q.Owner}.paged(q.Paging), "audit"))
}

// Me describes the client's own token.
func (c *Client) Me(ctx context.Context) (resource.Token, error) {
	return call[resource.Token](ctx, c, get(nil, "me"))
}

// Tokens lists the tokens by name.
func (c *Client) Tokens(ctx context.Context, paging resource.Paging) (resource.Page[resource.Token], error) {
	return call[resource.Page[resource.Token]](ctx, c, get(params{}.paged(paging), "tokens"))
}

// CreateToken makes a token. An admin can make any. An operator can make owner
// tokens that last up to a day, which is how a backend lets its users' browsers in.
func (c *Client) CreateToken(ctx context.Context, token resource.NewToken) (resource.Token, error) {
	return call[resource.Token](ctx, c, post(token, "tokens"))
}

// RevokeToken deletes a token.
func (c *Client) RevokeToken(ctx context.Context, name string) (resource.Outcome, error) {
	return call[resource.Outcome](ctx, c, remove(nil, "tokens", name))
}
