// Package project derives the schemas in which the differ reads files.
package project

import (
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
)

// Only returns the fields with the given IDs and the structs above them, in the schema's order.
func Only(schema *change.Schema, ids []int) *change.Schema {
	return &change.Schema{ID: schema.ID, Fields: only(schema.Fields, ids)}
}

func only(fields []change.Field, ids []int) (kept []change.Field) {
	for _, field := range fields {
		if !slices.Contains(ids, field.ID) {
			inner := only(field.Type.Fields, ids)
			if len(inner) == 0 {
				continue
			}
			if field.Type.Kind == change.Struct {
				field.Type.Fields = inner
			}
		}
		kept = append(kept, field)
	}
	return kept
}

// With returns the schema with one more column at its end.
func With(schema *change.Schema, field change.Field) *change.Schema {
	return &change.Schema{ID: schema.ID, Fields: append(slices.Clip(schema.Fields), field)}
}

// Blank returns a schema of the same layout in which all but the given fields read as null.
func Blank(schema *change.Schema, except []int) *change.Schema {
	return &change.Schema{ID: schema.ID, Fields: blank(schema.Fields, except)}
}

func blank(fields []change.Field, except []int) []change.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		switch field := &fields[i]; {
		case slices.Contains(except, field.ID):
		case len(only(field.Type.Fields, except)) > 0:
			field.Type.Fields = blank(field.Type.Fields, except)
		default:
			// No file has a field with a negative ID.
			field.ID, field.Required, field.InitialDefault = -2-field.ID, false, nil
		}
	}
	return fields
}

// Paths returns the way to each field through its structs. It fails if one is missing, or in a list or a map.
func Paths(schema *change.Schema, ids []int) (paths [][]int, ok bool) {
	for _, id := range ids {
		column, found := schema.Column(id)
		if !found || column.Repeated {
			return nil, false
		}
		paths = append(paths, column.Indexes)
	}
	return paths, true
}

// Widest returns the given fields, each as the first schema with it has it, but in the widest
// type that another widens it to. It fails if a field is in none of them.
func Widest(schemas []*change.Schema, ids []int) (widest *change.Schema, ok bool) {
	widest = &change.Schema{}
	for _, id := range ids {
		var home *change.Schema
		var field change.Field
		for _, schema := range schemas {
			if column, found := schema.Column(id); found && (home == nil || isWidened(field, column.Field)) {
				home, field = schema, column.Field
			}
		}
		if home == nil {
			return nil, false
		}
		widest.Fields = merge(widest.Fields, only(home.Fields, []int{id}))
	}
	return widest, true
}

func isWidened(field, wider change.Field) bool {
	return field.Type.WidensTo(wider.Type) && !wider.Type.WidensTo(field.Type) && (field.InitialDefault == nil) == (wider.InitialDefault == nil)
}

func merge(fields, more []change.Field) []change.Field {
	fields = slices.Clone(fields)
	for _, field := range more {
		if at := slices.IndexFunc(fields, func(other change.Field) bool { return other.ID == field.ID }); at >= 0 {
			fields[at].Type.Fields = merge(fields[at].Type.Fields, field.Type.Fields)
		} else {
			fields = append(fields, field)
		}
	}
	return fields
}

// Digest is equal for two schemas if a file reads the same in both, whatever their names.
func Digest(schema *change.Schema) [16]byte {
	return xxh3.Hash128(describe(nil, schema.Fields)).Bytes()
}

func describe(out []byte, fields []change.Field) []byte {
	out = binary.AppendUvarint(out, uint64(len(fields)))
	for _, field := range fields {
		t := field.Type
		for _, number := range []int{field.ID, t.Precision, t.Scale, t.Length, len(t.Kind), len(field.InitialDefault)} {
			out = binary.AppendVarint(out, int64(number))
		}
		out = describe(append(append(out, t.Kind...), field.InitialDefault...), t.Fields)
	}
	return out
}

// Indexes returns where each top-level field of part is in whole. It fails unless a file reads the same in both.
func Indexes(whole, part *change.Schema) (indexes []int, ok bool) {
	for i, field := range part.Fields {
		at := slices.IndexFunc(whole.Fields, func(other change.Field) bool { return other.ID == field.ID })
		if at < 0 || !slices.Equal(describe(nil, whole.Fields[at:at+1]), describe(nil, part.Fields[i:i+1])) {
			return nil, false
		}
		indexes = append(indexes, at)
	}
	return indexes, true
}
