package rest

import (
	"net/url"
	"strings"

	"github.com/feedd/feedd/watcher"
)

func (c *Catalog) namespacePath(namespace []string) string {
	levels := make([]string, len(namespace))
	for i, level := range namespace {
		levels[i] = escape(level)
	}
	return strings.Join(levels, c.separator)
}

func (c *Catalog) tableURL(name watcher.Name) string {
	return c.root + "/namespaces/" + c.namespacePath(name.Namespace) + "/tables/" + escape(name.Table)
}

// escape writes a name so that servers agree on it, whether or not they take "+" for a space.
func escape(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

// escapePrefix escapes only what cannot be in a URL, since servers send their prefix escaped or not.
func escapePrefix(prefix string) string {
	var escaped strings.Builder
	for _, r := range prefix {
		if strings.ContainsRune("%/:", r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(escape(string(r)))
		}
	}
	return escaped.String()
}
