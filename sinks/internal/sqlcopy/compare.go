package sqlcopy

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/sinks/internal/keyed"
	"github.com/feedd/feedd/sinks/internal/writable"
)

var silent = slog.New(slog.DiscardHandler)

// Compare checks the copy in one view of the database, which holds up nobody. A repair has the sink wait, as a second writer would.
func (c Copy) Compare(ctx context.Context, with *keyed.Comparison) error {
	if c.lacksFile() {
		return keyed.NoCopy(fmt.Sprintf("table %q", c.Target))
	}
	return c.Pool.with(ctx, with.Repair, func(db database) error {
		r, err := c.hold(ctx, db, with)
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
			err = dropStage(ctx, db)
		}
		if err != nil {
			return err
		}
		return db.commit(ctx)
	})
}

// hold opens a transaction in which the copy stays at the position that it returns.
func (c Copy) hold(ctx context.Context, db database, with *keyed.Comparison) (*replica, error) {
	find := func() (*replica, error) {
		r, err := findReplica(ctx, db, with.Key, c.Target, silent)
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
		_, err = db.exec(ctx, `UPDATE `+stateTable+` SET revision = revision`+ownRow, with.Key.Table, with.Key.Name)
	}
	if err == nil {
		err = db.pin(ctx, before.layout, purpose)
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

func (r *replica) stageFor(ctx context.Context, db database, with *keyed.Comparison, step *change.Step) (*stage, error) {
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

func (c Copy) lacksFile() bool {
	path, isFile := sqlitePath(c.URL)
	_, err := os.Stat(path)
	return isFile && os.IsNotExist(err)
}

// Probe tries the connection and the rights, and whether a table that the sink is to take on fits. It writes nothing.
func (c Copy) Probe(ctx context.Context, sink checkpoint.Key, schema *change.Schema, key keyed.Key) (detail string, err error) {
	if c.lacksFile() {
		path, _ := sqlitePath(c.URL)
		return fmt.Sprintf("file %q is yet to be made", path), writable.Check(path)
	}
	detail = fmt.Sprintf("table %q is yet to be filled", c.Target)
	err = c.Pool.with(ctx, false, func(db database) error {
		r, err := findReplica(ctx, db, sink, c.Target, silent)
		if err != nil {
			return err
		}
		if right, err := db.lacks(ctx, r.table); right != "" || err != nil {
			return cmp.Or(err, change.Errorf(change.Denied, "the sink lacks %s: grant it", right))
		}
		if r.layout != nil {
			detail = fmt.Sprintf("table %q is at snapshot %s", r.table, cmp.Or(r.at.To.String(), "none"))
			_, err = r.fit(ctx, db, r.layout)
			return err
		}
		l, err := r.layoutOf(key, schema)
		if err == nil {
			_, err = r.survey(ctx, db, l, c.Keyless)
		}
		return err
	})
	return detail, err
}
