package table

import (
	"path/filepath"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
)

// Relocation says that the files recorded under the folder Old are under New.
// The spellings s3:, s3a: and s3n: match each other, as do file:/x, file:///x and /x.
type Relocation struct {
	Old, New string
}

// ParseRelocation reads "OLD=NEW". If the paths hold "=" too, the one before a path's start divides them.
func ParseRelocation(text string) (Relocation, error) {
	divide := strings.IndexByte(text, '=')
	for at := range len(text) {
		if rest := text[at+1:]; text[at] == '=' && startsPath(rest) {
			divide = at
			break
		}
	}
	if divide <= 0 || divide == len(text)-1 {
		return Relocation{}, change.Errorf(change.InvalidArgument,
			"%q is not a relocation: write OLD=NEW, as in s3://lake/db/t=/copies/t", text)
	}
	return Relocation{Old: text[:divide], New: text[divide+1:]}, nil
}

func startsPath(text string) bool {
	first, _, _ := strings.Cut(text, "/")
	return first == "" || first == "." || first == ".." || strings.HasSuffix(first, ":") && !strings.Contains(first, "=")
}

// canonicalPath gives one spelling to paths that name the same place.
func canonicalPath(path string) string {
	if storage.IsLocal(path) {
		return strings.TrimRight(filepath.ToSlash(storage.LocalPath(path)), "/")
	}
	scheme, rest, _ := strings.Cut(path, ":")
	if scheme = strings.ToLower(scheme); scheme == "s3a" || scheme == "s3n" {
		scheme = "s3"
	}
	return scheme + ":" + strings.TrimRight(rest, "/")
}

// below returns what follows a folder in a path, from the slash on. Both are canonical.
func below(folder, path string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, folder)
	return rest, ok && (rest == "" || rest[0] == '/')
}

// withoutHost turns "hdfs://host/x" into "/x". Hadoop's writers mix the two in one table.
func withoutHost(path string) string {
	if _, rest, ok := strings.Cut(path, "://"); ok && !storage.IsLocal(path) {
		_, rest, _ = strings.Cut(rest, "/")
		return "/" + rest
	}
	return path
}

// applyRules returns a path's new place by the longest rule that matches it.
func applyRules(path string, rules []Relocation) (moved string, by Relocation, ok bool) {
	if len(rules) == 0 {
		return path, Relocation{}, false
	}
	moved, canonical, shortest := path, canonicalPath(path), 0
	for _, rule := range rules {
		if rest, match := below(canonicalPath(rule.Old), canonical); match && (!ok || len(rest) < shortest) {
			moved, by, ok, shortest = strings.TrimRight(rule.New, "/")+rest, rule, true, len(rest)
		}
	}
	return moved, by, ok
}

// relocateGiven relocates a location from a user or a catalog, which may be the new one already.
func relocateGiven(location string, rules []Relocation) string {
	moved, rule, ok := applyRules(location, rules)
	if _, arrived := below(canonicalPath(rule.New), canonicalPath(location)); !ok || arrived {
		return location
	}
	return moved
}
