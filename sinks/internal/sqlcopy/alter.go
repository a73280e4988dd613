package sqlcopy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/feedd/feedd/internal/encoding/values"
)

// alteration changes a copy's columns in place, so that its grants and indexes stay. What someone has done already, it leaves out.
type alteration struct {
	db       database
	existing *relation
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
	existing, exists := a.existing.column(old.sqlName)
	if !exists {
		return now != nil && (now.sqlName == old.sqlName || a.existing.has(now.sqlName))
	}
	name, retype := quote(old.sqlName), ""
	// A type that is not the sink's own is its owner's choice.
	retyped := now != nil && a.db.typeOf(old.Type) != a.db.typeOf(now.Type) && strings.EqualFold(existing.sqlType, a.db.typeOf(old.Type))
	isKey := slices.ContainsFunc(a.existing.keys, func(key []string) bool { return slices.Contains(key, existing.name) })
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
	if existing.notNull && old.Required && !now.Required && !isKey {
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
	if !a.existing.has(c.sqlName) || slices.Contains(a.vacated, c.sqlName) {
		action := "ADD COLUMN " + name + " " + a.db.typeOf(c.Type)
		if initial != "NULL" && c.Required && !a.to.keyless {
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
