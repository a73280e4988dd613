package view

import (
	"slices"
	"strconv"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

// withheldFields returns every field that has had one of the names, in any schema, so that neither a rename
// nor a drop and re-add exposes it. A rename can thus withhold a field that readers already have.
// A catalog that keeps history outside the metadata has schemas that the version lacks: those are the others.
func withheldFields(typed []string, version *table.Table, others ...*change.Schema) (ids []int, _ error) {
	for _, name := range typed {
		name = strings.TrimSpace(name)
		before := len(ids)
		for _, schema := range slices.Concat(version.Schemas(), others) {
			for column := range schema.Columns() {
				if strings.EqualFold(column.FullName(), name) || strconv.Itoa(column.ID) == name {
					ids = append(ids, column.ID)
				}
			}
		}
		if len(ids) == before {
			return nil, change.Errorf(change.InvalidArgument, "withhold: the table never had a column %q: correct the name, or give the field's ID", name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids))), nil
}

// withheldNames is the setting as a digest has it. Unlike the fields that it names, it does not change with the table.
func withheldNames(typed []string) []string {
	var folded []string
	for _, name := range typed {
		folded = append(folded, strings.ToLower(strings.TrimSpace(name)))
	}
	slices.Sort(folded)
	return slices.Compact(folded)
}

// withheld returns the fields to keep from a reader now, in a step of the schema. Those that were kept from it
// before stay so, even if the schema that named them has expired. It refuses a view that needs one of them.
func (b *Binding) withheld(version *table.Table, schema *change.Schema, before change.FieldSet) ([]int, error) {
	ids, err := withheldFields(b.view.Withhold, version, b.schema, schema)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	ids = append(ids, before.IDs()...)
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
