package table

import (
	"slices"
)

// NameMapping gives field IDs to the columns of files that have none, one level of nesting at a time.
type NameMapping []MappedField

// MappedField is one column of a [NameMapping].
type MappedField struct {
	// ID is nil for a column that is in no schema.
	ID    *int     `json:"field-id"`
	Names []string `json:"names"`
	// Fields maps a struct's fields, a list's "element", or a map's "key" and "value".
	Fields NameMapping `json:"fields,omitempty"`
}

// Find returns the column that has the name, spelled exactly.
func (m NameMapping) Find(name string) (MappedField, bool) {
	for _, field := range m {
		if slices.Contains(field.Names, name) {
			return field, true
		}
	}
	return MappedField{}, false
}
