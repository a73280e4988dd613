package sqlcopy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
)

func (r *relation) column(name string) (heldColumn, bool) {
	at := slices.IndexFunc(r.columns, func(c heldColumn) bool { return c.name == name })
	if at < 0 {
		return heldColumn{}, false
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
	// held are the columns that the sink writes, and keyColumns those of them by which it finds rows, unless it goes by fingerprints.
	held, keyColumns []heldColumn
	// selfReferences are the foreign keys, with an action, from the table to itself.
	selfReferences []foreignKey
}

// fit says what keeps a table from holding a layout. If the Iceberg table declares no key, the copy's own counts.
func (r *relation) fit(l *layout) (_ target, err error) {
	t := target{layout: l}
	for _, name := range l.names() {
		held, found := r.column(name)
		if !found {
			return t, change.Errorf(change.Conflict, "table %q lacks the column %q: add it, leave it out with columns, or set target_table to another name", l.table, name)
		}
		t.held = append(t.held, held)
	}
	if t.selfReferences, err = r.selfReferences(l); err != nil || l.printed {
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
		held, _ := r.column(name)
		t.keyColumns = append(t.keyColumns, held)
	}
	return t, nil
}

// alteration changes a copy's columns in place, so that its grants and indexes stay. What someone has done already, it leaves out.
type alteration struct {
	db       database
	held     *relation
	from, to *layout
	// whole says that all values are about to be compared, and sameTable that field IDs mean the same in both layouts.
	whole, sameTable bool
	// occupied returns the error for a new column whose name is that of one with values, or nil if those may be overwritten.
	occupied func(column string) error

	// Renamed columns step aside first, since two may swap names.
	first, second, updates []string
	// vacated are the names that the first actions set free.
	vacated []string
}

func (a *alteration) run(ctx context.Context) error {
	var kept []*column
	for _, old := range a.from.columns {
		if now := a.successor(old); a.carry(old, now) {
			kept = append(kept, now)
		}
	}
	for _, c := range a.to.columns {
		if slices.Contains(kept, c) {
			continue
		}
		if err := a.add(ctx, c); err != nil {
			return err
		}
	}
	if err := a.db.alter(ctx, a.to.table, append(a.first, a.second...)); err != nil {
		return err
	}
	for _, update := range a.updates {
		if _, err := a.db.exec(ctx, update); err != nil {
			return err
		}
	}
	return nil
}

// successor goes by field ID. Where the values are about to be replaced anyway, a name will do.
func (a *alteration) successor(old *column) *column {
	if now := a.to.column(old.ID); a.sameTable && (now != nil || !a.whole) {
		return now
	}
	return a.to.find(func(c *column) bool { return c.sqlName == old.sqlName && (!a.sameTable || a.from.column(c.ID) == nil) })
}

// carry reports whether the old column lives on as the new one.
func (a *alteration) carry(old, now *column) bool {
	held, exists := a.held.column(old.sqlName)
	if !exists {
		return now != nil && (now.sqlName == old.sqlName || a.held.has(now.sqlName))
	}
	name, retype := quote(old.sqlName), ""
	// A type that is not the sink's own is its owner's choice.
	retyped := now != nil && a.db.typeOf(old.Type) != a.db.typeOf(now.Type) && strings.EqualFold(held.sqlType, a.db.typeOf(old.Type))
	isKey := slices.ContainsFunc(a.held.keys, func(key []string) bool { return slices.Contains(key, held.name) })
	if retyped {
		retype = a.db.retype(old, now, isKey)
	}
	if now == nil || retyped && retype == "" && !isKey {
		a.first, a.vacated = append(a.first, "DROP COLUMN "+name), append(a.vacated, old.sqlName)
		return false
	}
	if retype != "" {
		a.first = append(a.first, retype)
	}
	if held.notNull && old.Required && !now.Required && !isKey {
		a.first = append(a.first, "ALTER COLUMN "+name+" DROP NOT NULL")
	}
	if old.sqlName != now.sqlName {
		aside := quote(fmt.Sprint(ownPrefix, "renaming", old.ID))
		a.first, a.vacated = append(a.first, "RENAME COLUMN "+name+" TO "+aside), append(a.vacated, old.sqlName)
		a.second = append(a.second, "RENAME COLUMN "+aside+" TO "+quote(now.sqlName))
	}
	return true
}

// add gives old rows their initial default as the column's default, which neither database writes into them.
func (a *alteration) add(ctx context.Context, c *column) (err error) {
	table, name, initial := quote(a.to.table), quote(c.sqlName), "NULL"
	if !values.IsNull(c.initial, 0) {
		if initial, err = a.db.literal(ctx, c); err != nil {
			return err
		}
	}
	if !a.held.has(c.sqlName) || slices.Contains(a.vacated, c.sqlName) {
		action := "ADD COLUMN " + name + " " + a.db.typeOf(c.Type)
		if initial != "NULL" && c.Required && !a.to.printed {
			action += " NOT NULL"
		}
		if initial != "NULL" {
			action += " DEFAULT " + initial
		}
		a.second = append(a.second, action)
		return nil
	}
	// The table's owner has added the column, for the sink or for something else.
	filled, err := queryRow(ctx, a.db, fmt.Sprintf("SELECT 1 FROM %s WHERE %s IS NOT NULL LIMIT 1", table, name), nil, new(int))
	if err == nil && filled {
		err = a.occupied(c.sqlName)
	}
	if !a.whole && (filled || initial != "NULL") {
		a.updates = append(a.updates, fmt.Sprintf("UPDATE %s SET %s = %s", table, name, initial))
	}
	return err
}
