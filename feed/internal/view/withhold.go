package view

import (
	"slices"
	"strconv"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/withhold"
	"github.com/feedd/feedd/table"
)

const (
	// anySpelling stands for the withhold setting in a digest, since the cursor has the fields themselves. The first release had the setting's words.
	anySpelling = "*"
	// maxSpellings bounds the search for those words.
	maxSpellings = 512
)

// Withhold takes what the setting stands for in a later version of the table.
func (b *Binding) Withhold(fields withhold.Fields) { b.withheld = fields }

// matchCursor reports whether a cursor was made under the binding, however its withheld fields were spelled. If so, the binding keeps the cursor's digests.
func (b *Binding) matchCursor(version *table.Table, cursor change.Cursor, held *change.Schema) bool {
	if matches := b.hasDigestOf(cursor); matches || !b.Withholds() {
		return matches && b.withholdsAlike(version, cursor, held)
	}
	for i, words := range spellings(b.view.Withhold, version, cursor) {
		if b.digestWith(slices.Compact(slices.Sorted(slices.Values(words)))); b.hasDigestOf(cursor) {
			return i == 0 || b.withholdsAlike(version, cursor, held)
		}
	}
	return false
}

// spellings returns the words that the first release may have had in a cursor's digest, starting with today's.
func spellings(setting []string, version *table.Table, cursor change.Cursor) [][]string {
	var today []string
	for _, entry := range setting {
		today = append(today, withhold.Fold(entry))
	}
	unpinned := slices.DeleteFunc(slices.Clone(today), withhold.IsPin)
	// Each field was given by its ID or by one of its names.
	made := [][]string{nil}
	for _, id := range cursor.Withheld.IDs() {
		before := made
		made = nil
		for _, word := range append(withhold.NamesOf(version, id), strconv.Itoa(id)) {
			for _, words := range before[:min(len(before), maxSpellings)] {
				made = append(made, append(slices.Clip(words), word))
			}
		}
	}
	return append([][]string{today, unpinned}, made...)
}

// withholdsAlike is false if the setting has gained or lost a field since the cursor, as far as the schemas tell.
// What only a rename has added to an entry does not count.
func (b *Binding) withholdsAlike(version *table.Table, cursor change.Cursor, schema *change.Schema) bool {
	before, now := cursor.Withheld.IDs(), slices.Concat(b.withheld...)
	known := schema != nil
	// A field that is only in a schema which the version lacks may have been withheld by its name there.
	freed := func(id int) bool {
		return !slices.Contains(now, id) && (known && has(schema, id) || has(version.Schema(), id))
	}
	if slices.ContainsFunc(before, freed) {
		return false
	}
	return !known || !slices.ContainsFunc(b.withheld, func(entry []int) bool {
		return !slices.ContainsFunc(entry, func(id int) bool { return slices.Contains(before, id) || !has(schema, id) })
	})
}

// hidden returns the fields to keep from a reader now, in a step of the schema. Those that were kept from it
// before stay so. It refuses a view that needs one of them.
func (b *Binding) hidden(schema *change.Schema, before change.FieldSet) ([]int, error) {
	if !b.Withholds() {
		return nil, nil
	}
	ids := append(slices.Concat(b.withheld...), before.IDs()...)
	// A catalog that keeps history outside the metadata has schemas that the version lacks.
	for _, entry := range b.view.Withhold {
		ids = append(ids, withhold.Named(schema, entry)...)
	}
	visible := without(b.schema, ids)
	for _, id := range b.fields() {
		if !has(visible, id) {
			column, _ := b.schema.Column(id)
			return nil, change.Errorf(change.ColumnDropped,
				"column %q (field %d) has come to be withheld, through a rename: leave it out of the key, columns and filter, and start again from \"current\"",
				column.FullName(), id)
		}
	}
	return ids, nil
}
