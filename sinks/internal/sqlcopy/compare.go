package sqlcopy

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
	"github.com/feedd/feedd/sinks/internal/keyed"
)

var silent = slog.New(slog.DiscardHandler)

// Compare checks the copy in one view of the database, which holds up nobody. A repair has the sink wait, as a second writer would.
func (c Copy) Compare(ctx context.Context, with *keyed.Comparison) error {
	if c.lacksFile() {
		return keyed.NoCopy(fmt.Sprintf("table %q", c.Target))
	}
	return c.Pool.with(ctx, with.Repair, func(db database) error {
		r, err := c.beginAtPosition(ctx, db, with)
		if err != nil {
			return err
		}
		var rows *stage
		err = with.ReadTable(ctx, r.at, func(e change.Event) (err error) {
			if rows == nil {
				rows, err = r.stageFor(ctx, db, with, e.Step)
			}
			if err != nil || !e.IsRows() {
				return err
			}
			return rows.add(ctx, e.Batch)
		})
		if err != nil {
			return err
		}
		target, err := r.fit(ctx, db, rows.load.layout)
		if err != nil {
			return err
		}
		changes, err := rows.difference(ctx, target)
		if err == nil {
			err = changes.report(ctx, with)
		}
		if err == nil && with.Repair {
			err = changes.apply(ctx)
		}
		if err == nil {
			err = dropTemporaries(ctx, db)
		}
		if err != nil {
			return err
		}
		return db.commit(ctx)
	})
}

// beginAtPosition opens a transaction in which the copy stays at the position that it returns.
func (c Copy) beginAtPosition(ctx context.Context, db database, with *keyed.Comparison) (*savedCopy, error) {
	find := func() (*savedCopy, error) {
		r, err := findCopy(ctx, db, with.Key, c.Target, silent)
		if err == nil && r.layout == nil {
			err = keyed.NoCopy(fmt.Sprintf("table %q", c.Target))
		}
		return r, err
	}
	before, err := find()
	if err != nil {
		return nil, err
	}
	purpose := comparing
	if with.Repair {
		purpose = before.layout.purpose()
	}
	if err = db.begin(ctx, purpose); err == nil && with.Repair {
		_, err = db.exec(ctx, `UPDATE `+stateTable+` SET revision = revision`+whereOwnRow, with.Key.Table, with.Key.Name)
	}
	if err == nil {
		err = db.lockTable(ctx, before.layout, purpose)
	}
	if err != nil {
		return nil, err
	}
	r, err := find()
	if err == nil && r.table != before.table {
		err = r.changed()
	}
	return r, err
}

func (r *savedCopy) stageFor(ctx context.Context, db database, with *keyed.Comparison, step *change.Step) (*stage, error) {
	key, err := keyed.Declared(ctx, with.Feed, step)
	if err != nil {
		return nil, err
	}
	l, err := r.layoutOf(key, step.Schema)
	if err != nil {
		return nil, err
	}
	return newStage(ctx, db, l, step)
}

// report notes each change as a difference, with its values as the database spells them.
func (c *changes) report(ctx context.Context, to *keyed.Comparison) error {
	if to.Found == nil {
		to.Missing, to.Changed, to.Extra = c.counts.Inserts, c.counts.Updates, c.counts.Deletes
		return nil
	}
	columns := c.written[:len(c.columns)]
	shown := func(row string) string {
		return list(columns, ", ", func(h sqlColumn) string { return c.db.show(row + quote(h.name)) })
	}
	var op int64
	texts, into := cells(2 * len(columns))
	query := fmt.Sprintf("SELECT %s, %s, s.%s FROM %s AS s LEFT JOIN %s AS t ON %s", shown("s."), shown("t."), opColumn, c.source, quote(c.table), c.matches())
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

func objectOf(columns []sqlColumn, texts []*string) (object []byte) {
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
