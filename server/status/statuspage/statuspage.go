// Package statuspage is the page at "/". It holds no data: its scripts ask the HTTP API, with the viewer's token.
package statuspage

import (
	"embed"
	"net/http"
)

//go:embed assets
var assets embed.FS

// Index serves the page.
func Index(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, assets, "assets/index.html")
}

// Asset serves the script or style sheet that the path's {file} names.
func Asset(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, assets, "assets/"+r.PathValue("file"))
}
