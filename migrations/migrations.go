// Package migrations embeds the database schema as versioned SQL.
//
// MySQL commits each DDL statement by itself, so every statement must be safe
// to run again after a crash halfway through its file.
package migrations

import "embed"

//go:embed *.sql
var Files embed.FS
