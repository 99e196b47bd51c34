// Package deploy holds the files that put Belfry into production, and their tests.
// docs/deployment.md explains them.
package deploy
