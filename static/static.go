// Package static embeds the stylesheet, the scripts and the icon.
package static

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"sync"
)

//go:embed *.css *.js *.svg
var files embed.FS

// Prefix is where the files are served.
const Prefix = "/static/"

// URL returns a file's address, which changes with the content of any file, so that browsers can cache it.
// The version is a path segment, so that relative module imports carry it too.
func URL(name string) string { return Prefix + version() + "/" + name }

var version = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(files, "*") // neither call can fail on what is embedded
	for _, name := range names {
		content, _ := files.ReadFile(name)
		sum.Write(content)
	}
	return fmt.Sprintf("%.6x", sum.Sum(nil))
})

// Handler serves the files under Prefix.
func Handler() http.Handler {
	serve := http.FileServerFS(files)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		folder, name := path.Split(r.URL.Path)
		if r.URL.Path == URL(name) {
			w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
		}
		http.StripPrefix(folder, serve).ServeHTTP(w, r)
	})
}
