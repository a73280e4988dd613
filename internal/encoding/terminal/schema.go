package terminal

import (
	"fmt"
	"strings"

	"github.com/feedd/feedd/change"
)

func describeChanges(old, schema *change.Schema) string {
	var parts []string
	before, after := byID(old), byID(schema)
	for column := range schema.Columns() {
		was, known := before[column.ID]
		if !known && !isBelowNew(column, schema, before) {
			parts = append(parts, fmt.Sprintf("added %s (%s)", column.FullName(), column.Type))
		}
		if known && was.Name != column.Name {
			parts = append(parts, fmt.Sprintf("renamed %s to %s", was.FullName(), column.FullName()))
		}
		if known && !column.Type.IsNested() && was.Type.String() != column.Type.String() {
			parts = append(parts, fmt.Sprintf("changed %s from %s to %s", column.FullName(), was.Type, column.Type))
		}
	}
	for column := range old.Columns() {
		if _, kept := after[column.ID]; !kept && !isBelowNew(column, old, after) {
			parts = append(parts, "dropped "+column.FullName())
		}
	}
	if len(parts) == 0 {
		return "the same columns"
	}
	return strings.Join(parts, ", ")
}

func byID(schema *change.Schema) map[int]change.Column {
	columns := map[int]change.Column{}
	for column := range schema.Columns() {
		columns[column.ID] = column
	}
	return columns
}

// isBelowNew reports whether the other schema lacks the column's parent too, so that naming the parent says it all.
func isBelowNew(column change.Column, schema *change.Schema, other map[int]change.Column) bool {
	fields := schema.Fields
	for _, index := range column.Indexes[:len(column.Indexes)-1] {
		if _, known := other[fields[index].ID]; !known {
			return true
		}
		fields = fields[index].Type.Fields
	}
	return false
}
