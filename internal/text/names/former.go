package names

import (
	"strings"

	"github.com/feedd/feedd/change"
)

// Evolved is [Column] for a name that may be from before a rename. History is the table's schemas, and schema one
// of them or part of one. A former name will do only if no other field has had it, so that it cannot have meant another.
func Evolved(schema *change.Schema, history []*change.Schema, name string) (change.Column, error) {
	column, err := Column(schema, name)
	if err == nil {
		return column, nil
	}
	owners := map[int]bool{}
	for _, other := range append([]*change.Schema{schema}, history...) {
		for old := range other.Columns() {
			if strings.EqualFold(old.FullName(), strings.TrimSpace(name)) {
				owners[old.ID] = true
			}
		}
	}
	for column := range schema.Columns() {
		if len(owners) == 1 && owners[column.ID] && !column.Repeated {
			return column, nil
		}
	}
	return change.Column{}, err
}
