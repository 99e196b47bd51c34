// Package e2e tests the belfry command and the worker kit together, as real processes.
package e2e
