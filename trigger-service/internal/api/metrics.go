package api

import (
	"log/slog"
	"net/http"

	"github.com/belfry/belfry/trigger-service/internal/service"
)

// Metrics serves a node's metrics to the tokens that may read them.
func Metrics(s *service.Service, log *slog.Logger, metrics http.Handler) http.Handler {
	return Authenticated(s, log, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := callerIn(r.Context()).MayReadMetrics(); err != nil {
			writeError(w, refusal(r.Context(), log, err))
			return
		}
		metrics.ServeHTTP(w, r)
	}))
}
