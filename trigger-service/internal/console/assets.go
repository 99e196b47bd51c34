package console

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"sync"
)

//go:embed assets
var assets embed.FS

func (v *visit) asset() error {
	v.w.Header().Set("Cache-Control", "max-age=86400")
	http.ServeFileFS(v.w, v.r, assets, "assets/"+v.r.PathValue("file"))
	return nil
}

// assetURL changes with the assets, so that a browser may keep them.
func assetURL(file string) string { return "/assets/" + file + "?" + assetsHash() }

var assetsHash = sync.OnceValue(func() string {
	hash := sha256.New()
	// Reading what is embedded cannot fail.
	files, _ := assets.ReadDir("assets")
	for _, file := range files {
		data, _ := assets.ReadFile("assets/" + file.Name())
		hash.Write(data)
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil))
})
