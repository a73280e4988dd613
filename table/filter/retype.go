package filter

import (
	"slices"

	"github.com/feedd/feedd/change"
)

// For returns the filter with its values read in the types that its fields have in another version of the schema,
// as if it had been bound there. Its error is [change.Unsupported] if a value is not one of its column's type.
func (f *Filter) For(schema *change.Schema) (*Filter, error) {
	root, err := f.root.retyped(schema)
	switch {
	case err != nil:
		return nil, change.Errorf(change.Unsupported, "%w", err)
	case root == f.root:
		return f, nil
	default:
		return &Filter{root}, nil
	}
}

// retyped returns the clause itself if none of its tests changes.
func (c *clause) retyped(schema *change.Schema) (*clause, error) {
	if t := c.test; t != nil {
		field, _ := locate(schema.Fields, t.fieldID)
		if field == nil || t.readsAlike(field.Type) {
			return c, nil
		}
		column, _ := schema.Column(t.fieldID)
		return bindCondition(column, t.written, t.want)
	}
	parts := make([]*clause, len(c.parts))
	for i, part := range c.parts {
		var err error
		if parts[i], err = part.retyped(schema); err != nil {
			return nil, err
		}
	}
	if slices.Equal(parts, c.parts) {
		return c, nil
	}
	return &clause{any: c.any, parts: parts}, nil
}

// readsAlike reports whether binding the test to a column of that type is sure to change nothing.
func (t *test) readsAlike(other change.Type) bool {
	return t.family == opaque || other.Kind == change.Unknown || t.compares(other) && (other.Kind == t.typ.Kind || t.family == integers)
}

// compares reports whether the test's keys order with those of the type's values.
func (t *test) compares(other change.Type) bool {
	f, _ := familyOf(other.Kind)
	return f == t.family && other.Scale == t.typ.Scale
}

// KeepsSameRows reports whether two results of [Filter.For] on one filter agree on every value that both can meet.
// Widening can end that: 0.1 is another number as a float than as a double.
func (f *Filter) KeepsSameRows(other *Filter) bool { return f.root.equal(other.root) }

func (c *clause) equal(other *clause) bool {
	switch a, b := c.test, other.test; {
	case c == other:
		return true
	case a == nil:
		return slices.EqualFunc(c.parts, other.parts, (*clause).equal)
	default:
		return a.compares(b.typ) && a.values.fromStart == b.values.fromStart && slices.Equal(a.values.at, b.values.at)
	}
}
