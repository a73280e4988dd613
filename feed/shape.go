package feed

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/filter"
)

// shape is a binding fitted to one schema of the table.
type shape struct {
	// source is the table's own schema. Read adds the bound fields that it is too old to have,
	// and delivered is the part of read that the reader sees.
	source, read, delivered *change.Schema
	key                     []int
	// withheld is the fields of read that are kept from the reader.
	withheld change.FieldSet
	// filter is the view's, in the types of read. If its values are not of those types, misfit says so: the shape can be held, but not read.
	filter *filter.Filter
	misfit error
}

// fit returns the shape in which rows of the schema may be delivered now.
// Held is the reader's schema so far, or nil, and kept what has been withheld from it.
func (b *binding) fit(version *table.Table, schema, held *change.Schema, kept change.FieldSet) (*shape, error) {
	withheld, err := b.withheld(version, schema, kept)
	if err != nil {
		return nil, err
	}
	return b.fitWithout(version, schema, held, withheld)
}

// fitWithout withholds just the given fields. It refuses a schema from which a bound field has been dropped.
func (b *binding) fitWithout(version *table.Table, schema, held *change.Schema, withheld []int) (*shape, error) {
	s := &shape{source: schema, read: schema}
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
		s.read = graft(s.read, origin, id)
	}
	withheld = slices.DeleteFunc(slices.Clone(withheld), func(id int) bool { return !has(s.read, id) })
	s.withheld = change.FieldSetOf(withheld...)
	if b.filter != nil {
		s.filter, s.misfit = b.filter.For(s.read)
	}
	if len(b.columns) > 0 {
		s.delivered = without(only(s.read, b.columns), withheld)
	} else {
		s.delivered = without(schema, withheld)
	}
	if s.read != schema {
		s.read, s.delivered = withFields(s.read, namedApart(s.read.Fields, schema)), withFields(s.delivered, namedApart(s.delivered.Fields, schema))
	}
	// A key column that a step lacks is null in every row, so the others pair the same rows without it.
	s.key = slices.DeleteFunc(slices.Clone(b.key), func(id int) bool { return !has(s.delivered, id) })
	return s, nil
}

// origin returns the first schema that has a bound field. Unlike the newest, it is the same whenever a step is replayed.
func (b *binding) origin(version *table.Table, id int) *change.Schema {
	origin := b.schema
	for _, schema := range version.Schemas() {
		if schema.ID < origin.ID && has(schema, id) {
			origin = schema
		}
	}
	return origin
}

// checkFilter refuses a step whose rows the filter cannot be asked about.
func (s *shape) checkFilter(next hop) error {
	if s.misfit == nil {
		return nil
	}
	return change.Errorf(change.Unsupported, "a column has another type at snapshot %s, and there %v; start again from \"current\", with a filter that fits the table as it is now",
		refOf(cmp.Or(next.to, next.from)), s.misfit)
}

// looksLike reports whether a reader would see no difference.
func (s *shape) looksLike(other *shape) bool {
	a, b := s.delivered, other.delivered
	return a == b || reflect.DeepEqual(a.Fields, b.Fields) && slices.Equal(a.IdentifierFieldIDs, b.IdentifierFieldIDs)
}
