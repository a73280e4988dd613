package table

import (
	"slices"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
)

// relocatedStore reads files by their recorded paths. It keeps a remote table
// away from this machine's files: whoever can write the table chooses those paths.
type relocatedStore struct {
	storage.Store
	// base takes the paths at which the files are.
	base storage.Store
	// origin is where the metadata file really is.
	origin string
	// rules are the user's, and copied is the one that feedd found, with a canonical Old.
	rules  []Relocation
	copied Relocation
}

func newRelocatedStore(base storage.Store, rules []Relocation, metadataLocation string) *relocatedStore {
	s := &relocatedStore{base: base, rules: rules, origin: relocateGiven(metadataLocation, rules)}
	s.Store = storage.Route(s.resolve)
	return s
}

func (s *relocatedStore) relocate(path string) (resolved string, moved bool) {
	if resolved, _, moved = applyRules(path, s.rules); moved || s.copied.Old == "" {
		return resolved, moved
	}
	old, canonical := s.copied.Old, canonicalPath(path)
	if storage.IsLocal(old) != storage.IsLocal(canonical) {
		old, canonical = withoutHost(old), withoutHost(canonical)
	}
	if rest, ok := below(old, canonical); ok && old != "/" {
		return s.copied.New + rest, true
	}
	return path, false
}

func (s *relocatedStore) resolve(path string) (storage.Store, string, error) {
	resolved, moved := s.relocate(path)
	// A catalog may serve metadata that is in no file, and that is as foreign as any.
	isRemoteTable := s.origin == "" || !storage.IsLocal(s.origin)
	if isRemoteTable && storage.IsLocal(resolved) && (!moved || slices.Contains(strings.Split(path, "/"), "..")) {
		return nil, "", change.Errorf(change.Denied,
			"the remote table at %q names the local file %q: if that is intended, map its folder with --relocate", s.origin, path)
	}
	return s.base, resolved, nil
}
