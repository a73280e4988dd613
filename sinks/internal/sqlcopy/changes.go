package sqlcopy

import (
	"context"
	"fmt"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
	"github.com/feedd/feedd/sinks/internal/keyed"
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

func columnsOf(row string, columns []heldColumn) string {
	return list(columns, ", ", func(c heldColumn) string { return row + quote(c.name) })
}

func (c *changes) staged(columns []heldColumn) string {
	return list(columns, ", ", func(to heldColumn) string { return c.db.cast("s."+quote(to.name), to) })
}

// finds is true for the row of the copy that a change is about.
func (c *changes) finds() string {
	if c.printed {
		return "t." + c.db.rowID() + " = s." + atColumn
	}
	return list(c.keyColumns, " AND ", func(k heldColumn) string { return "t." + quote(k.name) + " = " + c.db.cast("s."+quote(k.name), k) })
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
		WHERE %[1]s = _feedd_least`, opColumn, change.OpUpdate, columnsOf("", c.held), stageTable, columnsOf("", c.keyColumns))
}

func (c *changes) keyDifference() string {
	absent := "t." + quote(c.keyColumns[0].name) + " IS NULL"
	return fmt.Sprintf(`SELECT %d AS %s, %s FROM %s AS t WHERE NOT EXISTS (SELECT 1 FROM %s AS s WHERE %s)`,
		change.OpDelete, opColumn, columnsOf("t.", c.held), quote(c.table), stageTable, c.finds()) +
		fmt.Sprintf(` UNION ALL SELECT CASE WHEN %[1]s THEN %[2]d ELSE %[3]d END, %[4]s FROM %[5]s AS s LEFT JOIN %[6]s AS t ON %[7]s WHERE %[1]s OR %[8]s`,
			absent, change.OpInsert, change.OpUpdate, c.staged(c.held), stageTable, quote(c.table), c.finds(), c.db.differ(c.held))
}

// matchUp pairs, one to one, the rows of the copy and of the stage that are equal in a column. Either of held and staged may be null.
func matchUp(rows, column, more string) string {
	return fmt.Sprintf(`SELECT max(held) AS held, max(staged) AS staged%[3]s
		FROM (SELECT *, row_number() OVER (PARTITION BY %[2]s, held IS NULL) AS n FROM (%[1]s) AS sides) AS numbered GROUP BY %[2]s, n`, rows, column, more)
}

// locate finds one row of the copy for each fingerprint that the step removes.
func (c *changes) locate() string {
	sides := fmt.Sprintf(`SELECT %[1]s AS held, NULL AS staged, %[2]s AS print FROM %[3]s WHERE %[2]s IN (SELECT %[4]s FROM %[5]s) UNION ALL SELECT NULL, %[1]s, %[4]s FROM %[5]s`,
		c.db.rowID(), printColumn, quote(c.table), oldColumn, stageTable)
	return fmt.Sprintf(`SELECT s.%s, p.held AS %s, %s FROM (%s) AS p JOIN %s AS s ON s.%s = p.staged`,
		opColumn, atColumn, columnsOf("s.", c.held), matchUp(sides, "print", ""), stageTable, c.db.rowID())
}

// bagDifference cancels equal rows. Of the rest, those with one key are updates, or without a key those that differ only in their fingerprint.
func (c *changes) bagDifference() string {
	names, likeness := c.names(), c.keyNames()
	if len(likeness) == 0 {
		likeness = names[:len(names)-1]
	}
	sides := fmt.Sprintf(`SELECT %[1]s AS held, NULL AS staged, %[2]s AS whole, %[3]s AS likeness FROM %[4]s UNION ALL SELECT NULL, %[1]s, %[2]s, %[3]s FROM %[5]s`,
		c.db.rowID(), c.db.digest(names), c.db.digest(likeness), quote(c.table), stageTable)
	unequal := matchUp(sides, "whole", ", max(likeness) AS likeness") + " HAVING count(*) = 1"
	return fmt.Sprintf(`SELECT CASE WHEN p.staged IS NULL THEN %d WHEN p.held IS NULL THEN %d ELSE %d END AS %s, p.held AS %s, %s
		FROM (%s) AS p LEFT JOIN %s AS s ON s.%s = p.staged`, change.OpDelete, change.OpInsert, change.OpUpdate, opColumn, atColumn, columnsOf("s.", c.held),
		matchUp(unequal, "likeness", ""), stageTable, c.db.rowID())
}

func (c *changes) keyText() string {
	return list(c.keyColumns, ", ", func(k heldColumn) string { return k.name })
}

// firstKey returns the key of the first change that the rest of a query yields.
func (c *changes) firstKey(ctx context.Context, rest string) (key []*string, found bool, err error) {
	key, into := cells(len(c.keyColumns))
	shown := list(c.keyColumns, ", ", func(k heldColumn) string { return c.db.show("s." + quote(k.name)) })
	// Under a plain LIMIT, PostgreSQL would expect an early row, and choose a plan that is slow to find none.
	found, err = queryRow(ctx, c.db, fmt.Sprintf("WITH _feedd_found AS MATERIALIZED (SELECT %s FROM %s AS s %s) SELECT * FROM _feedd_found LIMIT 1", shown, c.source, rest), nil, into...)
	return key, found, err
}

func cells(n int) (texts []*string, into []any) {
	texts = make([]*string, n)
	for i := range texts {
		into = append(into, &texts[i])
	}
	return texts, into
}

func spellKey(key []*string) string {
	return list(key, ", ", func(text *string) string {
		if text == nil {
			return "null"
		}
		return *text
	})
}

// checkKeys refuses a key that is null or repeated among some of the changes.
func (c *changes) checkKeys(ctx context.Context, among string) error {
	isNull := list(c.keyColumns, " OR ", func(k heldColumn) string { return quote(k.name) + " IS NULL" })
	key, found, err := c.firstKey(ctx, fmt.Sprintf("WHERE %s GROUP BY %s HAVING count(*) > 1 OR %s", among, columnsOf("s.", c.keyColumns), isNull))
	if !found || err != nil {
		return err
	}
	if at := slices.Index(key, nil); at >= 0 {
		return keyed.Null(c.keyColumns[at].name)
	}
	return repeated(c.keyText(), spellKey(key))
}

func repeated(columns, key string) error {
	return fmt.Errorf("%w; or make a copy with primary_key: false, which holds every row", keyed.Repeated(columns, key))
}

// checkNew refuses an insert of a key that the copy has.
func (c *changes) checkNew(ctx context.Context) error {
	key, found, err := c.firstKey(ctx, fmt.Sprintf("WHERE s.%s = %d AND EXISTS (SELECT 1 FROM %s AS t WHERE %s)", opColumn, change.OpInsert, quote(c.table), c.finds()))
	if found {
		return fmt.Errorf("%w. If the source has it only once, something else wrote it to table %q: run `feedd sink repair`", repeated(c.keyText(), spellKey(key)), c.table)
	}
	return err
}

// apply takes a row that is gone already for deleted, and inserts one that it cannot update, since someone else may have removed either.
func (c *changes) apply(ctx context.Context) error {
	if err := c.checkOrphans(ctx); err != nil {
		return err
	}
	table := quote(c.table)
	from := func(op change.Op) string { return fmt.Sprintf("FROM %s AS s WHERE s.%s = %d", c.source, opColumn, op) }
	insert := fmt.Sprintf("INSERT INTO %s (%s) %s SELECT %s ", table, columnsOf("", c.held), c.db.overriding(), c.staged(c.held))
	all := statements{cascades: len(c.selfReferences) > 0}
	if c.counts.Deletes > 0 && c.printed {
		all.remove = fmt.Sprintf("DELETE FROM %s WHERE %s IN (SELECT s.%s %s)", table, c.db.rowID(), atColumn, from(change.OpDelete))
	} else if c.counts.Deletes > 0 {
		all.remove = fmt.Sprintf("DELETE FROM %s WHERE (%s) IN (SELECT %s %s)", table, columnsOf("", c.keyColumns), c.staged(c.keyColumns), from(change.OpDelete))
	}
	others := slices.DeleteFunc(slices.Clone(c.held), func(h heldColumn) bool { return slices.Contains(c.keyColumns, h) })
	if c.counts.Updates > 0 && len(others) > 0 {
		set := list(others, ", ", func(h heldColumn) string { return quote(h.name) + " = " + c.db.cast("s."+quote(h.name), h) })
		all.update = fmt.Sprintf("UPDATE %s AS t SET %s %s AND %s", table, set, from(change.OpUpdate), c.finds())
	}
	if c.counts.Inserts > 0 {
		all.insert = insert + from(change.OpInsert)
	}
	updated, err := c.db.apply(ctx, all)
	switch {
	case err != nil || updated >= c.counts.Updates:
		return err
	case c.printed:
		return change.Errorf(change.Unavailable, "something else has changed rows of table %q during the step", c.table)
	}
	_, err = c.db.apply(ctx, statements{insert: fmt.Sprintf("%s%s AND NOT EXISTS (SELECT 1 FROM %s AS t WHERE %s)", insert, from(change.OpUpdate), table, c.finds())})
	return err
}

// report notes each change as a difference, with its values as the database spells them.
func (c *changes) report(ctx context.Context, to *keyed.Comparison) error {
	if to.Found == nil {
		to.Missing, to.Changed, to.Extra = c.counts.Inserts, c.counts.Updates, c.counts.Deletes
		return nil
	}
	columns := c.held[:len(c.columns)]
	shown := func(row string) string {
		return list(columns, ", ", func(h heldColumn) string { return c.db.show(row + quote(h.name)) })
	}
	var op int64
	texts, into := cells(2 * len(columns))
	query := fmt.Sprintf("SELECT %s, %s, s.%s FROM %s AS s LEFT JOIN %s AS t ON %s", shown("s."), shown("t."), opColumn, c.source, quote(c.table), c.finds())
	return c.db.query(ctx, query, nil, append(into, &op), func() {
		var d keyed.Difference
		var key []*string
		for _, k := range c.keyColumns {
			key = append(key, texts[slices.Index(columns, k)])
		}
		if d.Key = spellKey(key); change.Op(op) != change.OpDelete {
			d.Want = objectOf(columns, texts)
		}
		if change.Op(op) != change.OpInsert {
			d.Have = objectOf(columns, texts[len(columns):])
		}
		to.Note(change.Op(op), d)
	})
}

func objectOf(columns []heldColumn, texts []*string) (object []byte) {
	separator := byte('{')
	for i, c := range columns {
		object, separator = append(values.AppendString(append(object, separator), c.name), ':'), ','
		if texts[i] == nil {
			object = append(object, "null"...)
		} else {
			object = values.AppendString(object, *texts[i])
		}
	}
	return append(object, '}')
}
