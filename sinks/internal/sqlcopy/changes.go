package sqlcopy

import (
	"context"
	"fmt"
	"slices"

	"github.com/feedd/feedd/change"
)

// changes is a temporary table of rows to insert, update and delete. In its statements, s is one of them and t a row of the copy.
type changes struct {
	db database
	target
	source string
	counts change.Counts
}

// statements apply changes. Each is "" if it has nothing to do, and ends in a condition that may be added to.
type statements struct {
	remove, update, insert string
	// cascades says that a delete would act on the rows of the table that refer to it.
	cascades bool
}

func columnsOf(row string, columns []sqlColumn) string {
	return list(columns, ", ", func(c sqlColumn) string { return row + quote(c.name) })
}

func (c *changes) staged(columns []sqlColumn) string {
	return list(columns, ", ", func(to sqlColumn) string { return c.db.cast("s."+quote(to.name), to) })
}

// matches is true for the row of the copy that a change is about.
func (c *changes) matches() string {
	if c.keyless {
		return "t." + c.db.rowID() + " = s." + atColumn
	}
	return list(c.keyColumns, " AND ", func(k sqlColumn) string { return "t." + quote(k.name) + " = " + c.db.cast("s."+quote(k.name), k) })
}

// derive has the changes be a query's result.
func (c *changes) derive(ctx context.Context, query string) error {
	if _, err := c.db.exec(ctx, "CREATE TEMP TABLE "+changesTable+" AS "+query); err != nil {
		return err
	}
	c.source, c.counts = changesTable, change.Counts{}
	var op, rows int64
	return c.db.query(ctx, fmt.Sprintf("SELECT %[1]s, count(*) FROM %s GROUP BY %[1]s", opColumn, c.source), nil, []any{&op, &rows}, func() { count(&c.counts, change.Op(op), rows) })
}

// pair makes an update of a delete and an insert with one key.
func (c *changes) pair() string {
	return fmt.Sprintf(`SELECT CASE WHEN _feedd_least = _feedd_most THEN %[1]s ELSE %[2]d END AS %[1]s, %[3]s
		FROM (SELECT *, min(%[1]s) OVER one_key AS _feedd_least, max(%[1]s) OVER one_key AS _feedd_most FROM %[4]s WINDOW one_key AS (PARTITION BY %[5]s)) AS s
		WHERE %[1]s = _feedd_least`, opColumn, change.OpUpdate, columnsOf("", c.written), stageTable, columnsOf("", c.keyColumns))
}

func (c *changes) keyDifference() string {
	absent := "t." + quote(c.keyColumns[0].name) + " IS NULL"
	return fmt.Sprintf(`SELECT %d AS %s, %s FROM %s AS t WHERE NOT EXISTS (SELECT 1 FROM %s AS s WHERE %s)`,
		change.OpDelete, opColumn, columnsOf("t.", c.written), quote(c.table), stageTable, c.matches()) +
		fmt.Sprintf(` UNION ALL SELECT CASE WHEN %[1]s THEN %[2]d ELSE %[3]d END, %[4]s FROM %[5]s AS s LEFT JOIN %[6]s AS t ON %[7]s WHERE %[1]s OR %[8]s`,
			absent, change.OpInsert, change.OpUpdate, c.staged(c.written), stageTable, quote(c.table), c.matches(), c.db.differ(c.written))
}

// pairRows pairs, one to one, the rows of the copy and of the stage that are equal in a column. Either of held and staged may be null.
func pairRows(rows, column, more string) string {
	return fmt.Sprintf(`SELECT max(held) AS held, max(staged) AS staged%[3]s
		FROM (SELECT *, row_number() OVER (PARTITION BY %[2]s, held IS NULL) AS n FROM (%[1]s) AS sides) AS numbered GROUP BY %[2]s, n`, rows, column, more)
}

// locate finds one row of the copy for each fingerprint that the step removes.
func (c *changes) locate() string {
	sides := fmt.Sprintf(`SELECT %[1]s AS held, NULL AS staged, %[2]s AS fingerprint FROM %[3]s WHERE %[2]s IN (SELECT %[4]s FROM %[5]s) UNION ALL SELECT NULL, %[1]s, %[4]s FROM %[5]s`,
		c.db.rowID(), fingerprintColumn, quote(c.table), oldColumn, stageTable)
	return fmt.Sprintf(`SELECT s.%s, p.held AS %s, %s FROM (%s) AS p JOIN %s AS s ON s.%s = p.staged`,
		opColumn, atColumn, columnsOf("s.", c.written), pairRows(sides, "fingerprint", ""), stageTable, c.db.rowID())
}

// bagDifference cancels equal rows. Of the rest, those with one key are updates, or without a key those that differ only in their fingerprint.
func (c *changes) bagDifference() string {
	names, pairedBy := c.names(), c.keyNames()
	if len(pairedBy) == 0 {
		pairedBy = names[:len(names)-1]
	}
	sides := fmt.Sprintf(`SELECT %[1]s AS held, NULL AS staged, %[2]s AS whole, %[3]s AS paired_by FROM %[4]s UNION ALL SELECT NULL, %[1]s, %[2]s, %[3]s FROM %[5]s`,
		c.db.rowID(), c.db.digest(names), c.db.digest(pairedBy), quote(c.table), stageTable)
	unequal := pairRows(sides, "whole", ", max(paired_by) AS paired_by") + " HAVING count(*) = 1"
	return fmt.Sprintf(`SELECT CASE WHEN p.staged IS NULL THEN %d WHEN p.held IS NULL THEN %d ELSE %d END AS %s, p.held AS %s, %s
		FROM (%s) AS p LEFT JOIN %s AS s ON s.%s = p.staged`, change.OpDelete, change.OpInsert, change.OpUpdate, opColumn, atColumn, columnsOf("s.", c.written),
		pairRows(unequal, "paired_by", ""), stageTable, c.db.rowID())
}

// apply takes a row that is gone already for deleted, and inserts one that it cannot update, since someone else may have removed either.
func (c *changes) apply(ctx context.Context) error {
	if err := c.checkOrphans(ctx); err != nil {
		return err
	}
	table := quote(c.table)
	from := func(op change.Op) string { return fmt.Sprintf("FROM %s AS s WHERE s.%s = %d", c.source, opColumn, op) }
	insert := fmt.Sprintf("INSERT INTO %s (%s) %s SELECT %s ", table, columnsOf("", c.written), c.db.overriding(), c.staged(c.written))
	all := statements{cascades: len(c.selfReferences) > 0}
	if c.counts.Deletes > 0 && c.keyless {
		all.remove = fmt.Sprintf("DELETE FROM %s WHERE %s IN (SELECT s.%s %s)", table, c.db.rowID(), atColumn, from(change.OpDelete))
	} else if c.counts.Deletes > 0 {
		all.remove = fmt.Sprintf("DELETE FROM %s WHERE (%s) IN (SELECT %s %s)", table, columnsOf("", c.keyColumns), c.staged(c.keyColumns), from(change.OpDelete))
	}
	others := slices.DeleteFunc(slices.Clone(c.written), func(h sqlColumn) bool { return slices.Contains(c.keyColumns, h) })
	if c.counts.Updates > 0 && len(others) > 0 {
		set := list(others, ", ", func(h sqlColumn) string { return quote(h.name) + " = " + c.db.cast("s."+quote(h.name), h) })
		all.update = fmt.Sprintf("UPDATE %s AS t SET %s %s AND %s", table, set, from(change.OpUpdate), c.matches())
	}
	if c.counts.Inserts > 0 {
		all.insert = insert + from(change.OpInsert)
	}
	updated, err := c.db.apply(ctx, all)
	switch {
	case err != nil || updated >= c.counts.Updates:
		return err
	case c.keyless:
		return change.Errorf(change.Unavailable, "something else has changed rows of table %q during the step", c.table)
	}
	_, err = c.db.apply(ctx, statements{insert: fmt.Sprintf("%s%s AND NOT EXISTS (SELECT 1 FROM %s AS t WHERE %s)", insert, from(change.OpUpdate), table, c.matches())})
	return err
}
