package client

import (
	"context"

	"github.com/belfry/belfry/schemas/resource"
)

// CreateChannel makes or replaces a channel, which takes an admin. A webhook's secret is given only here.
func (c *Client) CreateChannel(ctx context.Context, channel resource.NewChannel) (resource.Channel, error) {
	return call[resource.Channel](ctx, c, post(channel, "channels"))
}

// Channels lists the channels by name.
func (c *Client) Channels(ctx context.Context) ([]resource.Channel, error) {
	return call[[]resource.Channel](ctx, c, get(nil, "channels"))
}

// Channel describes a channel.
func (c *Client) Channel(ctx context.Context, name string) (resource.Channel, error) {
	return call[resource.Channel](ctx, c, get(nil, "channels", name))
}

// TestChannel sends a message at once, and fails if the endpoint does not take it.
func (c *Client) TestChannel(ctx context.Context, name string) (resource.Channel, error) {
	return call[resource.Channel](ctx, c, post(nil, "channels", name, "test"))
}

// DeleteChannel removes a channel that no job names.
func (c *Client) DeleteChannel(ctx context.Context, name string) (resource.Outcome, error) {
	return call[resource.Outcome](ctx, c, remove(nil, "channels", name))
}

// Alerts lists alerts and how their delivery stands, latest first.
func (c *Client) Alerts(ctx context.Context, q resource.AlertQuery) (resource.Page[resource.Alert], error) {
	return call[resource.Page[resource.Alert]](ctx, c, get(params{"channel": q.Channel}.paged(q.Paging), "alerts"))
}
