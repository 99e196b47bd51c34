// Package client calls a Belfry node's /api/v1. The belfry command is built on it.
//
// A refusal from the node is a *resource.Error, with its HTTP status and what is
// wrong with each field.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas/resource"
)

// Client is safe for concurrent use.
type Client struct {
	// HTTP may be replaced before first use, for example to trust a private CA.
	HTTP *http.Client

	server *url.URL
	token  string
}

// New makes a client for the node at server, such as http://127.0.0.1:8470.
func New(server, token string) (*Client, error) {
	u, err := url.Parse(server)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the server's address is not of the form http://host:port or https://host:port")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 64
	return &Client{HTTP: &http.Client{Transport: transport}, server: u, token: strings.TrimSpace(token)}, nil
}

// request is one call of the API.
type request struct {
	method    string
	path      []string
	query     params
	condition resource.Condition
	body      any
}

// params are query parameters. Empty ones are left out.
type params map[string]string

func (p params) paged(paging resource.Paging) params {
	p["cursor"] = paging.Cursor
	if paging.Limit > 0 {
		p["limit"] = strconv.Itoa(paging.Limit)
	}
	return p
}

func flag(on bool) string {
	if on {
		return "true"
	}
	return ""
}

func get(query params, path ...string) request {
	return request{method: http.MethodGet, path: path, query: query}
}

func post(body any, path ...string) request {
	return request{method: http.MethodPost, path: path, body: body}
}

func put(body any, condition resource.Condition, path ...string) request {
	return request{method: http.MethodPut, path: path, body: body, condition: condition}
}

func remove(query params, path ...string) request {
	return request{method: http.MethodDelete, path: path, query: query}
}

func call[T any](ctx context.Context, c *Client, r request) (result T, err error) {
	req, err := c.newRequest(ctx, r)
	if err != nil {
		return result, err
	}
	response, err := c.HTTP.Do(req)
	if err != nil {
		return result, fmt.Errorf("cannot reach the Belfry node at %s: %w", c.server.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode >= 300 {
		refusal := &resource.Error{}
		if json.NewDecoder(response.Body).Decode(refusal) != nil || refusal.Message == "" {
			return result, fmt.Errorf("%s answered %s, and does not seem to be a Belfry node", c.server.Host, response.Status)
		}
		refusal.Status = response.StatusCode
		return result, refusal
	}
	if err := json.NewDecoder(response.Body).Decode(&result); err != nil {
		return result, fmt.Errorf("reading the answer of %s: %w", c.server.Host, err)
	}
	return result, nil
}

func (c *Client) newRequest(ctx context.Context, r request) (*http.Request, error) {
	segments := []string{strings.TrimSuffix(c.server.String(), "/"), "api/v1"}
	for _, segment := range r.path {
		// A server would read these as a different path.
		if strings.Trim(segment, ".") == "" {
			return nil, &resource.Error{Status: http.StatusBadRequest, Message: fmt.Sprintf("%q is not a name", segment)}
		}
		segments = append(segments, url.PathEscape(segment))
	}
	address := strings.Join(segments, "/")
	query := url.Values{}
	for name, value := range r.query {
		if value != "" {
			query.Set(name, value)
		}
	}
	if len(query) > 0 {
		address += "?" + query.Encode()
	}
	var body []byte
	if r.body != nil {
		var err error
		if body, err = wire.Marshal(r.body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, r.method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	req.Header.Set("Content-Type", "application/json")
	if version := r.condition.IfMatch; version != "" {
		req.Header.Set("If-Match", `"`+strings.Trim(version, `"`)+`"`)
	}
	if r.condition.IfNoneMatch != "" {
		req.Header.Set("If-None-Match", r.condition.IfNoneMatch)
	}
	return req, nil
}

// All walks every page of a list:
//
//	for run, err := range client.All(func(p resource.Paging) (resource.Page[resource.Run], error) {
//		return c.Runs(ctx, resource.RunQuery{Paging: p, Owner: "alice"})
//	}) { ... }
func All[T any](list func(resource.Paging) (resource.Page[T], error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for paging := (resource.Paging{Limit: 1000}); ; {
			page, err := list(paging)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if paging.Cursor = page.Next; page.Next == "" {
				return
			}
		}
	}
}
