package sqlcopy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/feedd/feedd/change"
)

// foreignKey leads from a table's columns to those of its parent. Each action is as SQL spells it, or "" if it changes no row.
type foreignKey struct {
	columns, parentColumns []string
	parent                 string
	toItself               bool
	onDelete, onUpdate     string
}

func (k foreignKey) describe(table string) string {
	return fmt.Sprintf("from (%s) of table %q to table %q", strings.Join(k.columns, ", "), table, k.parent)
}

// selfReferences refuses a foreign key by which a change of another table would change the copy's rows unnoticed.
// It returns those that lead to the copy itself, for [changes.checkOrphans].
func (r *relation) selfReferences(l *layout) (own []foreignKey, _ error) {
	for _, key := range r.foreignKeys {
		written := slices.DeleteFunc(slices.Clone(key.columns), func(name string) bool { return !slices.Contains(l.names(), name) })
		// The sink updates no primary key, so an action on that never runs.
		neverUpdates := key.onUpdate == "" || len(r.keys) > 0 && slices.Equal(key.parentColumns, r.keys[0])
		switch {
		case len(written) == 0 && key.onDelete != "CASCADE":
		case key.toItself && len(written) == len(key.columns) && neverUpdates && !l.keyless:
			own = append(own, key)
		default:
			action := "ON DELETE " + key.onDelete
			if key.onDelete == "" {
				action = "ON UPDATE " + key.onUpdate
			}
			return nil, change.Errorf(change.Conflict, "the foreign key %s has %s, which would change rows that the source has not changed: "+
				"make it again without that action, and run `feedd sink repair` if it may have acted already", key.describe(l.table), action)
		}
	}
	return own, nil
}

// checkOrphans refuses a step that deletes a row and keeps one that refers to it, as a foreign key without an action would.
func (c *changes) checkOrphans(ctx context.Context) error {
	if c.counts.Deletes == 0 {
		return nil
	}
	for _, key := range c.selfReferences {
		var columns []sqlColumn
		for _, name := range key.columns {
			columns = append(columns, c.written[slices.Index(c.names(), name)])
		}
		deleted := fmt.Sprintf("SELECT %s FROM %s AS t JOIN %s AS s ON %s WHERE s.%s = %d",
			list(key.parentColumns, ", ", func(name string) string { return "t." + quote(name) }), quote(c.table), c.source, c.matches(), opColumn, change.OpDelete)
		untouched := fmt.Sprintf("SELECT 1 FROM %s AS t WHERE (%s) IN (%s) AND NOT EXISTS (SELECT 1 FROM %s AS s WHERE %s)",
			quote(c.table), columnsOf("t.", columns), deleted, c.source, c.matches())
		written := fmt.Sprintf("SELECT 1 FROM %s AS s WHERE s.%s <> %d AND (%s) IN (%s)", c.source, opColumn, change.OpDelete, c.staged(columns), deleted)
		// Unlike a LIMIT, a count has PostgreSQL choose a plan that is quick to find no row.
		var orphans int64
		if _, err := queryRow(ctx, c.db, fmt.Sprintf("SELECT count(*) FROM (%s UNION ALL %s) AS orphans", untouched, written), nil, &orphans); err != nil {
			return err
		} else if orphans > 0 {
			return brokenForeignKey(key.describe(c.table))
		}
	}
	return nil
}

// brokenForeignKey is worth a retry: the row that is missing may be on its way from another table, or a later commit may mend the step.
func brokenForeignKey(which string) error {
	return change.Errorf(change.Unavailable, "the step would break the foreign key %s, so it is rolled back and tried again", which)
}
