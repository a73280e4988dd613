package view

import (
	"reflect"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/filter"
)

// Shape is a binding fitted to one schema of the table.
type Shape struct {
	// Source is the table's own schema, and Delivered what the reader sees.
	Source, Delivered *change.Schema
	Key               []int
	// Withheld is the fields that are kept from the reader.
	Withheld change.FieldSet

	binding *Binding
	// read is Source with the bound fields that it is too old to have.
	read *change.Schema
	// filter is the view's, in the types of read. If its values are not of those types, filterErr says so: the shape can be held, but not read.
	filter    *filter.Filter
	filterErr error
}

// Fit returns the shape in which rows of the schema may be delivered now.
// Held is the reader's schema so far, or nil, and kept what has been withheld from it.
func (b *Binding) Fit(version *table.Table, schema, held *change.Schema, kept change.FieldSet) (*Shape, error) {
	withheld, err := b.hidden(schema, kept)
	if err != nil {
		return nil, err
	}
	return b.FitWithout(version, schema, held, withheld)
}

// FitWithout withholds just the given fields. It refuses a schema from which a bound field has been dropped.
func (b *Binding) FitWithout(version *table.Table, schema, held *change.Schema, withheld []int) (*Shape, error) {
	s := &Shape{binding: b, Source: schema, read: schema}
	for _, id := range b.fields() {
		if has(s.read, id) {
			continue
		}
		origin := b.origin(version, id)
		older := schema.ID < origin.ID && schema.ID != version.Schema().ID && (held == nil || !has(held, id))
		if !older && !has(version.Schema(), id) {
			column, _ := b.schema.Column(id)
			return nil, change.Errorf(change.ColumnDropped,
				"column %q (field %d) has been dropped from the table: leave it out of the key, columns and filter, and start again from the last snapshot delivered",
				column.FullName(), id)
		}
		s.read = withField(s.read, origin, id)
	}
	withheld = slices.DeleteFunc(slices.Clone(withheld), func(id int) bool { return !has(s.read, id) })
	s.Withheld = change.FieldSetOf(withheld...)
	if b.filter != nil {
		s.filter, s.filterErr = b.filter.For(s.read)
	}
	if len(b.columns) > 0 {
		s.Delivered = without(only(s.read, b.columns), withheld)
	} else {
		s.Delivered = without(schema, withheld)
	}
	if s.Delivered = without(s.Delivered, b.excluded); s.read != schema {
		s.read, s.Delivered = withFields(s.read, withUniqueNames(s.read.Fields, schema)), withFields(s.Delivered, withUniqueNames(s.Delivered.Fields, schema))
	}
	// A key column that a step lacks is null in every row, so the others pair the same rows without it.
	s.Key = slices.DeleteFunc(slices.Clone(b.key), func(id int) bool { return !has(s.Delivered, id) })
	return s, nil
}

// origin returns the first schema that has a bound field. Unlike the newest, it is the same whenever a step is replayed.
func (b *Binding) origin(version *table.Table, id int) *change.Schema {
	if first := version.FirstSchemaWith(id); first != nil && first.ID < b.schema.ID {
		return first
	}
	return b.schema
}

// CheckFilter refuses a step to a snapshot whose rows the filter cannot be asked about.
func (s *Shape) CheckFilter(snapshot change.SnapshotRef) error {
	if s.filterErr == nil {
		return nil
	}
	return change.Errorf(change.Unsupported, "a column has another type at snapshot %s, and there %v; start again from \"current\", with a filter that fits the table as it is now",
		snapshot, s.filterErr)
}

// LooksLike reports whether a reader would see no difference.
func (s *Shape) LooksLike(other *Shape) bool {
	a, b := s.Delivered, other.Delivered
	return a == b || reflect.DeepEqual(a.Fields, b.Fields) && slices.Equal(a.IdentifierFieldIDs, b.IdentifierFieldIDs)
}

// Truncates reports whether a reset in this shape has the truncate event, which of several parts only the first has.
func (s *Shape) Truncates() bool { return s.binding.view.Part.Index == 0 }

// Request asks the differ for the rows of a step in this shape.
func (s *Shape) Request(step change.Cursor, from, to *table.Snapshot) differ.Request {
	request := differ.Request{
		From: from, To: to, Schema: s.read, Key: s.Key, Filter: s.filter, Ops: s.binding.ops, Upsert: s.binding.view.Upsert, Part: s.binding.view.Part,
		TrustRewrite: step.Kind == change.StepCommit && isMarked(step.View, s.binding.trusting),
	}
	if s.Delivered != s.read {
		request.Columns = s.Delivered
	}
	return request
}

// Extended spells out a shape that has more fields than the table's own schema, whose IDs may have been given out twice. Otherwise it is "".
func (s *Shape) Extended() string {
	if s.read == s.Source {
		return ""
	}
	return change.Type{Kind: change.Struct, Fields: s.read.Fields}.String()
}
