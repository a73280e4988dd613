package files

import (
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/cache"
	"github.com/feedd/feedd/differ/internal/project"
	"github.com/feedd/feedd/table"
)

// keyColumns is how to read the key of some equality deletes, from them and from data files alike.
type keyColumns struct {
	asListed, ids []int
	schema        *change.Schema
	paths         [][]int
	digest        [16]byte
}

// keyOf finds columns that were since dropped too, and takes each in its widest type.
func (t *Table) keyOf(deletes *table.File) (*keyColumns, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, key := range t.keys {
		if slices.Equal(key.asListed, deletes.EqualityIDs) {
			return key, nil
		}
	}
	ids := slices.Compact(slices.Sorted(slices.Values(deletes.EqualityIDs)))
	key := &keyColumns{asListed: deletes.EqualityIDs, ids: ids}
	var ok bool
	if key.schema, ok = project.Widest(t.nearestSchemas(), ids); ok {
		key.paths, ok = project.Paths(key.schema, ids)
	}
	if !ok {
		return nil, change.Errorf(change.Unsupported,
			"equality delete file %q matches on fields %v, which are in no schema of the table, or in a list or a map: compact the table, and start after that",
			t.table.Resolve(deletes.Path), ids)
	}
	key.digest = project.Digest(key.schema)
	t.keys = append(t.keys, key)
	return key, nil
}

// nearestSchemas returns the step's schema, those before it from the newest back, and then the later ones.
// After REPLACE TABLE a field can have had any type, and the nearest is the one that the step's files have.
func (t *Table) nearestSchemas() []*change.Schema {
	var earlier, later []*change.Schema
	for _, schema := range t.table.Schemas() {
		if schema.ID <= t.schema.ID {
			earlier = append(earlier, schema)
		} else {
			later = append(later, schema)
		}
	}
	slices.Reverse(earlier)
	return slices.Concat([]*change.Schema{t.schema}, earlier, later, t.Undone)
}

func (k *keyColumns) facet() cache.Facet { return cache.Facet{Kind: "keys", Columns: k.digest} }

// pathsIn returns the way to the key's fields in another schema, if that reads them all alike.
func (k *keyColumns) pathsIn(schema *change.Schema) (paths [][]int, ok bool) {
	for _, id := range k.ids {
		if project.Digest(project.Only(schema, []int{id})) != project.Digest(project.Only(k.schema, []int{id})) {
			return nil, false
		}
	}
	return project.Paths(schema, k.ids)
}
