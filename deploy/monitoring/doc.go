// Package monitoring holds Belfry's Prometheus rules and Grafana dashboard, and their tests.
// docs/monitoring.md explains them.
package monitoring
