package sqlcopy

import (
	"context"
	"fmt"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/sinks/internal/keyed"
)

// checkKeys refuses a key that is null or repeated among some of the changes.
func (c *changes) checkKeys(ctx context.Context, among string) error {
	isNull := list(c.keyColumns, " OR ", func(k sqlColumn) string { return quote(k.name) + " IS NULL" })
	key, found, err := c.firstKey(ctx, fmt.Sprintf("WHERE %s GROUP BY %s HAVING count(*) > 1 OR %s", among, columnsOf("s.", c.keyColumns), isNull))
	if !found || err != nil {
		return err
	}
	if at := slices.Index(key, nil); at >= 0 {
		return keyed.Null(c.keyColumns[at].name)
	}
	return repeated(c.keyText(), spellKey(key))
}

// checkNew refuses an insert of a key that the copy has.
func (c *changes) checkNew(ctx context.Context) error {
	key, found, err := c.firstKey(ctx, fmt.Sprintf("WHERE s.%s = %d AND EXISTS (SELECT 1 FROM %s AS t WHERE %s)", opColumn, change.OpInsert, quote(c.table), c.matches()))
	if found {
		return fmt.Errorf("%w. If the source has it only once, something else wrote it to table %q: run `feedd sink repair`", repeated(c.keyText(), spellKey(key)), c.table)
	}
	return err
}

func repeated(columns, key string) error {
	return fmt.Errorf("%w; or make a copy with primary_key: false, which holds every row", keyed.Repeated(columns, key))
}

func (c *changes) keyText() string {
	return list(c.keyColumns, ", ", func(k sqlColumn) string { return k.name })
}

// firstKey returns the key of the first change that the rest of a query yields.
func (c *changes) firstKey(ctx context.Context, rest string) (key []*string, found bool, err error) {
	key, into := cells(len(c.keyColumns))
	shown := list(c.keyColumns, ", ", func(k sqlColumn) string { return c.db.show("s." + quote(k.name)) })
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
