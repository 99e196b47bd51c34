package api

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/belfry/belfry/trigger-service/internal/service"
)

type callerKey struct{}

func callerIn(ctx context.Context) *service.Caller { return ctx.Value(callerKey{}).(*service.Caller) }

// Authenticated lets through only the requests that bear a token, before any of their body is read.
func Authenticated(s *service.Service, log *slog.Logger, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			secret = ""
		}
		caller, err := s.Authenticate(r.Context(), secret)
		if err != nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			writeError(w, refusal(r.Context(), log, err))
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
	})
}

// allowOrigins lets pages from the given origins call the API. It takes no
// cookies, so such a page can do only what its own token allows.
func allowOrigins(origins []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Add("Vary", "Origin")
		if origin := r.Header.Get("Origin"); slices.Contains(origins, origin) {
			header.Set("Access-Control-Allow-Origin", origin)
			header.Set("Access-Control-Expose-Headers", "ETag")
			if r.Method == http.MethodOptions {
				header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, DELETE")
				header.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, If-Match, If-None-Match")
				header.Set("Access-Control-Max-Age", "600")
				w.WriteHeader(http.StatusNoContent)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}
