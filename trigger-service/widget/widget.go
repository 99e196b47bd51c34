// Package widget holds <belfry-schedule>, a web component in which people pick
// a schedule without knowing cron. Every node serves it at Path.
package widget

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"regexp"
	"time"
)

// Path is where a node serves Script.
const Path = "/widget/belfry-schedule.js"

//go:embed src/*.js
var sources embed.FS

// Script defines the element. It loads as a module or as a classic script.
var Script = join("spellings", "fields", "editor", "styles", "element")

// join puts modules in one scope, each after those that it imports, so that a page needs one file and Belfry no bundler.
func join(modules ...string) []byte {
	links := regexp.MustCompile(`(?m)^(import .*\n|export )`)
	script := []byte("(() => {\n'use strict';\n")
	for _, name := range modules {
		source, _ := sources.ReadFile("src/" + name + ".js") // It is embedded.
		script = append(script, links.ReplaceAll(source, nil)...)
	}
	return append(script, "})();\n"...)
}

// Handler serves Script to pages of any origin.
func Handler() http.Handler {
	etag := fmt.Sprintf(`"%.12x"`, sha256.Sum256(Script))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Type", "text/javascript; charset=utf-8")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Access-Control-Allow-Origin", "*")
		header.Set("Cross-Origin-Resource-Policy", "cross-origin")
		header.Set("Cache-Control", "no-cache")
		header.Set("ETag", etag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(Script))
	})
}
