package console_test

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/node"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
)

func TestSessions(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	stranger := reader{Site: s}

	t.Run("the token goes into a cookie that scripts cannot read, named for the port", func(t *testing.T) {
		a := stranger.post("/signin", "token", " "+s.Token+"\n")
		require.Len(t, a.cookies, 1)
		cookie := a.cookies[0]
		assert.Equal(t, []any{stranger.cookieName(), s.Token, true, http.SameSiteLaxMode, false}, []any{cookie.Name, cookie.Value, cookie.HttpOnly, cookie.SameSite, cookie.Secure})
		assert.True(t, stranger.send(http.MethodPost, "/signin", "token="+s.Token, "X-Forwarded-Proto", "https").cookies[0].Secure)
		assert.Negative(t, admin(s).post("/signout").cookies[0].MaxAge)
	})

	t.Run("a wrong token is not repeated", func(t *testing.T) {
		a := stranger.post("/signin", "token", "bfy_mistyped")
		assert.Empty(t, a.cookies)
		assert.Contains(t, a.text(), "The token is missing, wrong, revoked or expired.")
		assert.NotContains(t, a.html, "bfy_mistyped")
	})

	t.Run("signing in leads back to the page, and never to another site", func(t *testing.T) {
		door := stranger.send(http.MethodGet, "/runs?state=failed", "").header.Get("Location")
		assert.Equal(t, "/runs?state=failed", stranger.change(door, "token", s.Token))
		for _, next := range []string{"https://example.com", "//example.com", `/\example.com`, "/\t/example.com", `/a/../\example.com`, "/a/..//example.com"} {
			to := stranger.change("/signin?next="+url.QueryEscape(next), "token", s.Token)
			assert.Contains(t, []string{"/", "/example.com"}, to, next)
		}
	})

	t.Run("revoking a token ends its session", func(t *testing.T) {
		leaver := reader{s, secretOf(s, resource.NewToken{Name: "leaver", Role: viewer})}
		leaver.read("/jobs")
		admin(s).change("/tokens/leaver/revoke")
		assert.Equal(t, http.StatusSeeOther, leaver.send(http.MethodGet, "/jobs", "").status)
	})

	t.Run("a sign-in link holds no token and works once", func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		n, err := node.Start(ctx, node.Config{DB: s.DB, AMQP: s.AMQP, Listen: "127.0.0.1:0", Log: s.Logger()})
		defer stop()
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, n.Wait()) })
		path := strings.TrimPrefix(n.SignInURL(s.Token), n.URL())
		assert.NotContains(t, path, s.Token)

		guest := reader{Site: &nodetest.Site{T: t, URL: n.URL()}}
		first, second := guest.send(http.MethodGet, path, ""), guest.send(http.MethodGet, path, "")
		require.Len(t, first.cookies, 1)
		assert.Equal(t, s.Token, first.cookies[0].Value)
		assert.Equal(t, "/", first.header.Get("Location"))
		assert.Empty(t, second.cookies)
		assert.Contains(t, second.text(), "That link works once")
	})
}
