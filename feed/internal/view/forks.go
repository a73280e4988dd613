package view

import (
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

// Renamed returns the fields that have another name in the later shape.
func Renamed(held, later *Shape) (ids []int) {
	newer := placesOf(later.read)
	for id, was := range placesOf(held.read) {
		if is, stays := newer[id]; stays && is.Name != was.Name {
			ids = append(ids, id)
		}
	}
	return ids
}

// CheckBound is for a catalog that gives field IDs out again. It refuses a view whose field may be another column by now. A field that passes
// from the reader's schema into the next is the same under any name; the others must still have theirs.
func (b *Binding) CheckBound(version *table.Table, held, fitted *Shape, reused []int) error {
	for _, id := range b.fields() {
		if held != nil && has(held.Source, id) && has(fitted.Source, id) && !slices.Contains(reused, id) {
			continue
		}
		bound, _ := b.schema.Column(id)
		hasName := func(schema *change.Schema) bool {
			column, ok := schema.Column(id)
			return ok && column.Name == bound.Name
		}
		if now, ok := version.Schema().Column(id); ok && !slices.ContainsFunc(version.Schemas(), hasName) {
			return change.Errorf(change.ColumnDropped,
				"field %d was column %q and is now %q, which may be another column if the branch was set back: name today's columns in the key, columns and filter, and start again from \"current\"",
				id, bound.FullName(), now.FullName())
		}
	}
	return nil
}
