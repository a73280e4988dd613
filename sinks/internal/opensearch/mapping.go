package opensearch

import (
	"context"
	"net/http"

	"github.com/feedd/feedd/change"
)

type object = map[string]any

// mapping is as much of an index's, or of an object's in it, as says which fields it lacks.
type mapping struct {
	// Dynamic is true, false or text.
	Dynamic    any
	Enabled    *bool
	Type       string
	Properties map[string]mapping
}

// extend maps the fields that the index would otherwise guess at from their first value.
func (s *store) extend(ctx context.Context, schema *change.Schema) error {
	var indexes map[string]struct{ Mappings mapping }
	if err := s.call(ctx, http.MethodGet, s.path+"/_mapping", nil, &indexes); err != nil {
		return err
	}
	for _, index := range indexes {
		if lacking := index.Mappings.lacks(schema.Fields); len(lacking) > 0 {
			return s.call(ctx, http.MethodPut, s.path+"/_mapping", object{"properties": lacking}, nil)
		}
	}
	return nil
}

// lacks leaves alone an object whose owner has said which fields it has.
func (m mapping) lacks(fields []change.Field) object {
	lacking := object{}
	if m.Dynamic != nil && m.Dynamic != true && m.Dynamic != "true" || m.Enabled != nil && !*m.Enabled || m.Type != "" && m.Type != "object" {
		return lacking
	}
	for _, field := range fields {
		t := field.Type
		for t.Kind == change.List {
			t = t.Fields[0].Type
		}
		stored, known := m.Properties[field.Name]
		if t.Kind == change.Struct {
			if inner := stored.lacks(t.Fields); len(inner) > 0 {
				lacking[field.Name] = object{"properties": inner}
			}
		} else if !known && t.Kind != change.Unknown {
			lacking[field.Name] = fieldOf(t.Kind)
		}
	}
	return lacking
}

// fieldOf maps a type as the widest that it may become, since a mapping cannot change.
// A value that the field cannot hold, such as NaN, stays in the document and is not indexed.
func fieldOf(kind change.Kind) object {
	switch kind {
	case change.Boolean:
		return object{"type": "boolean"}
	case change.Int, change.Long:
		return object{"type": "long"}
	case change.Float, change.Double, change.Decimal:
		return object{"type": "double", "ignore_malformed": true}
	case change.Date, change.Timestamp, change.TimestampTZ, change.TimestampNano, change.TimestampTZNano:
		return object{"type": "date", "ignore_malformed": true}
	case change.String:
		return object{"type": "text", "fields": object{"keyword": object{"type": "keyword", "ignore_above": 256}}}
	case change.Time, change.UUID:
		return object{"type": "keyword"}
	case change.Binary, change.Fixed, change.Geometry, change.Geography:
		return object{"type": "binary"}
	case change.Unknown, change.Variant, change.Struct, change.List, change.Map:
		fallthrough
	default:
		// Each key of a map or a variant would be a field, and an index can have only so many.
		return object{"type": "object", "enabled": false}
	}
}
