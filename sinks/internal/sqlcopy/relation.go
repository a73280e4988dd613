package sqlcopy

import (
	"slices"
	"strings"

	"github.com/feedd/feedd/change"
)

// relation is a table as the database has it.
type relation struct {
	columns []sqlColumn
	// keys are its primary key, if it has one, and then its other unique ones.
	keys [][]string
	// foreignKeys are those with an action, by which the database itself changes the table's rows.
	foreignKeys []foreignKey
}

// sqlColumn is a column as the database has it.
type sqlColumn struct {
	name string
	// sqlType is the whole type, and base the same without a length or a precision.
	sqlType, base    string
	textual, notNull bool
}

func (r *relation) column(name string) (sqlColumn, bool) {
	at := slices.IndexFunc(r.columns, func(c sqlColumn) bool { return c.name == name })
	if at < 0 {
		return sqlColumn{}, false
	}
	return r.columns[at], true
}

func (r *relation) has(name string) bool {
	_, found := r.column(name)
	return found
}

// target is a layout in a table that fits it.
type target struct {
	*layout
	// written are the columns that the sink writes, and keyColumns those of them by which it finds rows, unless it goes by fingerprints.
	written, keyColumns []sqlColumn
	// selfReferences are the foreign keys, with an action, from the table to itself.
	selfReferences []foreignKey
}

// fit says what keeps a table from holding a layout. If the Iceberg table declares no key, the copy's own counts.
func (r *relation) fit(l *layout) (_ target, err error) {
	t := target{layout: l}
	for _, name := range l.names() {
		existing, found := r.column(name)
		if !found {
			return t, change.Errorf(change.Conflict, "table %q lacks the column %q: add it, leave it out with columns, or set target_table to another name", l.table, name)
		}
		t.written = append(t.written, existing)
	}
	if t.selfReferences, err = r.selfReferences(l); err != nil || l.keyless {
		return t, err
	}
	declared := slices.Sorted(slices.Values(l.keyNames()))
	at := slices.IndexFunc(r.keys, func(key []string) bool {
		if len(declared) > 0 {
			return slices.Equal(slices.Sorted(slices.Values(key)), declared)
		}
		return !slices.ContainsFunc(key, func(name string) bool { return !slices.Contains(l.names(), name) })
	})
	switch {
	case at >= 0:
	case len(r.keys) > 0 && len(declared) > 0:
		return t, change.Errorf(change.Conflict,
			"table %q has the key (%s), and the sink's is (%s): set key to the table's, give the table a unique key on the sink's, or start a second copy under another name and target_table",
			l.table, strings.Join(r.keys[0], ", "), strings.Join(l.keyNames(), ", "))
	default:
		return t, change.Errorf(change.Conflict,
			"table %q has no primary key among the sink's columns, and is not a copy that feedd made without one: give it a primary key, or set target_table to another name", l.table)
	}
	for _, name := range r.keys[at] {
		existing, _ := r.column(name)
		t.keyColumns = append(t.keyColumns, existing)
	}
	return t, nil
}
