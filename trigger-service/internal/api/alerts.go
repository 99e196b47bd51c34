package api

import (
	"context"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/service"
)

func (r router) alerts() {
	handle(r, "GET /channels", "List channels", func(ctx context.Context, c *service.Caller, _ *struct{}) ([]resource.Channel, error) {
		return c.Channels(ctx)
	})

	handle(r, "POST /channels", "Create a channel", func(ctx context.Context, c *service.Caller, in *withBody[resource.NewChannel]) (resource.Channel, error) {
		return c.CreateChannel(ctx, in.Body)
	})

	type channel struct {
		Name string `path:"channel"`
	}
	handle(r, "GET /channels/{channel}", "Read a channel", func(ctx context.Context, c *service.Caller, in *channel) (resource.Channel, error) {
		return c.Channel(ctx, in.Name)
	})

	handle(r, "POST /channels/{channel}/test", "Test a channel", func(ctx context.Context, c *service.Caller, in *channel) (resource.Channel, error) {
		return c.TestChannel(ctx, in.Name)
	})

	handle(r, "DELETE /channels/{channel}", "Delete a channel", func(ctx context.Context, c *service.Caller, in *channel) (resource.Outcome, error) {
		return c.DeleteChannel(ctx, in.Name)
	})

	handle(r, "GET /alerts", "List alerts", func(ctx context.Context, c *service.Caller, in *resource.AlertQuery) (resource.Page[resource.Alert], error) {
		return c.Alerts(ctx, *in)
	})
}
