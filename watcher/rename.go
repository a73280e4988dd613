package watcher

import (
	"context"
	"slices"

	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/table"
)

// maxRenameLoads bounds the search for a missing table's new name.
const maxRenameLoads = 100

// explainMissing tells a rename from a drop. Catalogs record neither, so it looks for the
// table's UUID among the watched tables, and then among the others of its namespace.
func (w *Watch) explainMissing(ctx context.Context, known *table.Table) error {
	watched := map[string]bool{w.name.String(): true}
	for _, other := range w.watcher.matching(func(other *Watch) bool { return other.catalog == w.catalog }) {
		seen := other.known()
		if seen == nil {
			continue
		}
		if seen.UUID() == known.UUID() && !other.name.Equal(w.name) && other.Status().Err == nil {
			return renamedError(w.name, other.name)
		}
		watched[other.name.String()] = seen.UUID() != known.UUID() || other.name.Equal(w.name)
	}
	// The table is gone from its name either way, so a search that fails only makes the message poorer.
	siblings, _ := request(ctx, w.watcher, func(ctx context.Context) ([]Name, error) {
		return w.catalog.Tables(ctx, w.name.Namespace)
	})
	siblings = slices.DeleteFunc(siblings, func(name Name) bool { return watched[name.String()] })
	for _, name := range siblings[:min(len(siblings), maxRenameLoads)] {
		found, err := w.watcher.load(ctx, w.catalog, name, nil)
		if err == nil && found.UUID() == known.UUID() {
			return renamedError(w.name, name)
		}
		if retry.Unavailable(err) {
			break
		}
	}
	return droppedError(w.name)
}
