package filter

import (
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/names"
)

// Bind ties the filter's names to the schema's field IDs, and checks its values against their types.
// History is the table's other schemas, for names from before a rename.
// Its errors are [change.InvalidArgument], and give the position and the nearest column.
func (e *Expr) Bind(schema *change.Schema, history ...*change.Schema) (*Filter, error) {
	root, err := scope{schema, history}.bind(e.root, true)
	if err != nil {
		return nil, err
	}
	return &Filter{root}, nil
}

// scope is where names are looked up.
type scope struct {
	schema  *change.Schema
	history []*change.Schema
}

// bind returns the clause that holds where the node has the wanted truth value. Where it is unknown, neither does.
func (s scope) bind(n *node, want bool) (*clause, error) {
	switch n.op {
	case opNot:
		return s.bind(n.parts[0], !want)
	case opTrue:
		return &clause{any: !want}, nil
	case opUnknown:
		return &clause{any: true}, nil
	case opAnd, opOr:
		return s.bindParts(n, want)
	}
	column, err := s.find(n.column)
	if err != nil {
		return nil, errorAt(n.column.position, "%w", err)
	}
	return bindCondition(column, n, want)
}

func bindCondition(column change.Column, n *node, want bool) (*clause, error) {
	t, err := bindTest(column, n, want)
	if err != nil {
		return nil, err
	}
	if !t.family.isBytes() {
		t.scaled = map[int64]cuts[int64]{}
		for _, unit := range t.family.units() {
			t.scaled[unit] = inUnit(t.values, unit)
		}
	}
	return &clause{test: t}, nil
}

func (s scope) bindParts(n *node, want bool) (*clause, error) {
	whole := &clause{any: (n.op == opOr) == want}
	for _, part := range n.parts {
		bound, err := s.bind(part, want)
		switch {
		case err != nil:
			return nil, err
		case bound.test == nil && bound.any == whole.any:
			whole.parts = append(whole.parts, bound.parts...)
		default:
			whole.parts = append(whole.parts, bound)
		}
	}
	return whole, nil
}

// find returns the named column. The exact path comes first, since a.b and "a.b" can both exist.
func (s scope) find(n name) (change.Column, error) {
	for column := range s.schema.Columns() {
		if !column.Repeated && slices.Equal(column.Path, n.path) {
			return column, nil
		}
	}
	return names.Evolved(s.schema, s.history, n.String())
}

func bindTest(column change.Column, n *node, want bool) (*test, error) {
	t := &test{fieldID: column.ID, written: n, want: want, typ: column.Type}
	if n.op == opIsNull {
		t.null, t.values.fromStart = want, !want
		return t, nil
	}
	if t.family, _ = familyOf(column.Type.Kind); t.family == opaque {
		return nil, errorAt(n.column.position, "column %q has the type %s, which takes only IS NULL and IS NOT NULL",
			column.FullName(), column.Type.Kind)
	}
	var equal []span
	for _, value := range n.values {
		if value.kind == nullConstant {
			continue
		}
		s, err := spanOf(value, column.Type)
		if err != nil {
			return nil, errorAt(value.position, "column %q has the type %s, and %.60q is not such a value: %w",
				column.FullName(), column.Type, value.text, err)
		}
		equal = append(equal, s)
	}
	// A comparison with NULL is never false, and is true only by another value of its list.
	if len(equal) == 0 || len(equal) < len(n.values) && !want {
		return t, nil
	}
	switch n.op {
	case opLike, opILike:
		return t, t.bindLike(column, n, want)
	case opLess:
		t.values = set{fromStart: true, at: []string{equal[0].low}}
	case opGreater:
		t.values = set{at: []string{equal[0].high}}
	default:
		t.values = union(equal...)
		if want {
			t.hashes = hashesOf(t.family, equal)
		}
	}
	if !want {
		t.values, t.null = t.values.complement(), n.op == opIs
	}
	return t, nil
}
