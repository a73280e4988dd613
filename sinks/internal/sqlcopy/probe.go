package sqlcopy

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/sinks/internal/keyed"
	"github.com/feedd/feedd/sinks/internal/writable"
)

// Probe tries the connection and the rights, and whether a table that the sink is to take on fits. It writes nothing.
func (c Copy) Probe(ctx context.Context, sink checkpoint.Key, schema *change.Schema, key keyed.Key) (detail string, err error) {
	if c.lacksFile() {
		path, _ := sqlitePath(c.URL)
		return fmt.Sprintf("file %q is yet to be made", path), writable.Check(path)
	}
	detail = fmt.Sprintf("table %q is yet to be filled", c.Target)
	err = c.Pool.with(ctx, false, func(db database) error {
		r, err := findCopy(ctx, db, sink, c.Target, silent)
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
			_, err = r.checkExisting(ctx, db, l, c.Keyless)
		}
		return err
	})
	return detail, err
}

func (c Copy) lacksFile() bool {
	path, isFile := sqlitePath(c.URL)
	_, err := os.Stat(path)
	return isFile && os.IsNotExist(err)
}
