package view

import (
	"slices"

	"github.com/feedd/feedd/change"
)

// without returns the schema less the given fields.
func without(schema *change.Schema, ids []int) *change.Schema {
	if len(ids) == 0 {
		return schema
	}
	return withFields(schema, dropFields(schema.Fields, ids))
}

// dropFields also drops a struct that is left empty, and a list or a map that loses its element, key or value.
func dropFields(fields []change.Field, ids []int) []change.Field {
	kept := slices.Grow([]change.Field(nil), len(fields))
	for _, field := range fields {
		if slices.Contains(ids, field.ID) {
			continue
		}
		had := len(field.Type.Fields)
		field.Type.Fields = dropFields(field.Type.Fields, ids)
		if left := len(field.Type.Fields); left == had || left > 0 && field.Type.Kind == change.Struct {
			kept = append(kept, field)
		}
	}
	return kept
}

// only returns the given fields with the structs above them, the top level in the order given. No IDs means all.
func only(schema *change.Schema, ids []int) *change.Schema {
	if len(ids) == 0 {
		return schema
	}
	var fields []change.Field
	for _, id := range ids {
		column, ok := schema.Column(id)
		if !ok {
			continue
		}
		top := schema.Fields[column.Indexes[0]]
		if !slices.ContainsFunc(fields, hasID(top.ID)) {
			fields = append(fields, keepFields([]change.Field{top}, ids)...)
		}
	}
	return withFields(schema, fields)
}

func keepFields(fields []change.Field, ids []int) []change.Field {
	var kept []change.Field
	for _, field := range fields {
		if !slices.Contains(ids, field.ID) {
			if field.Type.Fields = keepFields(field.Type.Fields, ids); len(field.Type.Fields) == 0 {
				continue
			}
		}
		kept = append(kept, field)
	}
	return kept
}

// withField returns the schema with a field of origin that it lacks, and any missing struct above it. An earlier field may have its name.
func withField(schema, origin *change.Schema, id int) *change.Schema {
	return withFields(schema, mergeFields(schema.Fields, keepFields(origin.Fields, []int{id})))
}

func mergeFields(fields, more []change.Field) []change.Field {
	fields = slices.Clone(fields)
	for _, field := range more {
		if at := slices.IndexFunc(fields, hasID(field.ID)); at >= 0 {
			fields[at].Type.Fields = mergeFields(fields[at].Type.Fields, field.Type.Fields)
			continue
		}
		field.Required = false
		fields = append(fields, field)
	}
	return fields
}

// withUniqueNames adds underscores to the name of a field that [withField] has added for as long as a sibling has that name too.
func withUniqueNames(fields []change.Field, source *change.Schema) []change.Field {
	fields = slices.Clone(fields)
	uses := map[string]int{}
	for _, field := range fields {
		uses[field.Name]++
	}
	for i := range fields {
		field := &fields[i]
		for uses[field.Name] > 1 && !has(source, field.ID) {
			uses[field.Name]--
			field.Name += "_"
			uses[field.Name]++
		}
		field.Type.Fields = withUniqueNames(field.Type.Fields, source)
	}
	return fields
}

// withFields keeps the identifier fields only if all are left: part of a key is no key.
func withFields(schema *change.Schema, fields []change.Field) *change.Schema {
	derived := &change.Schema{ID: schema.ID, Fields: fields}
	if !slices.ContainsFunc(schema.IdentifierFieldIDs, func(id int) bool { return !has(derived, id) }) {
		derived.IdentifierFieldIDs = schema.IdentifierFieldIDs
	}
	return derived
}

func has(schema *change.Schema, id int) bool {
	_, ok := schema.Column(id)
	return ok
}

func hasID(id int) func(change.Field) bool {
	return func(field change.Field) bool { return field.ID == id }
}
