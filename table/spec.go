package table

import (
	"slices"
	"strings"
)

// Spec is a partition spec.
type Spec struct {
	ID     int         `json:"spec-id"`
	Fields []SpecField `json:"fields"`
}

// SpecField derives one value of a partition tuple from a column.
type SpecField struct {
	// ID is the partition field's own, and SourceID the column's.
	ID       int    `json:"field-id"`
	SourceID int    `json:"source-id"`
	Name     string `json:"name"`
	// Transform is in lower case: "identity", "bucket[16]", "truncate[4]", "year", "month", "day",
	// "hour", "void", or one that feedd does not know and so cannot prune by.
	Transform string `json:"transform"`
}

// Unpartitioned reports whether the spec has no fields but void ones. Its equality deletes apply to every partition.
func (s Spec) Unpartitioned() bool {
	return !slices.ContainsFunc(s.Fields, func(field SpecField) bool { return field.Transform != "void" })
}

const firstPartitionFieldID = 1000

// specJSON is a spec as any format version spells it.
type specJSON struct {
	ID     int             `json:"spec-id"`
	Fields []specFieldJSON `json:"fields"`
}

type specFieldJSON struct {
	SpecField
	SourceIDs []int `json:"source-ids"`
}

func (in specJSON) spec() Spec {
	spec := Spec{ID: in.ID, Fields: make([]SpecField, len(in.Fields))}
	for i, field := range in.Fields {
		if field.ID == 0 {
			field.ID = firstPartitionFieldID + i
		}
		if len(field.SourceIDs) == 1 {
			field.SourceID = field.SourceIDs[0]
		}
		field.Transform = strings.ToLower(field.Transform)
		spec.Fields[i] = field.SpecField
	}
	return spec
}
