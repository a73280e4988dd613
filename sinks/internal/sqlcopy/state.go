package sqlcopy

import (
	"context"
	"encoding/json"
	"log/slog"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/sinks/internal/keyed"
)

const (
	stateTable = "feedd_sinks"
	// A version covers the state's columns, the naming and types of the copy's, and how its rows are found.
	keylessVersion, keyedVersion = 1, 2

	whereOwnRow = ` WHERE source_table = $1 AND sink = $2`
)

// state is a sink's row in feedd_sinks, or zero if it has none.
type state struct {
	version  int
	revision int64
	// target is the sink's target_table at its last step, which a rename of the copy leaves behind.
	// index is "" for a table that feedd did not make, and knows by that name alone.
	target, index, cursor, schema string
}

// savedCopy is a sink's copy, as it was last committed.
type savedCopy struct {
	sink   checkpoint.Key
	target string
	// table is the copy's name, which is target unless someone has renamed it, and index what the sink knows it by.
	table, index string
	saved        state
	// at and layout are zero until the sink has filled the table.
	at     change.Cursor
	layout *layout
}

func (r *savedCopy) readState(ctx context.Context, db database) (row state, err error) {
	_, err = queryRow(ctx, db, `SELECT version, revision, target_table, row_index, feed_cursor, iceberg_schema FROM `+stateTable+whereOwnRow,
		[]any{r.sink.Table, r.sink.Name}, &row.version, &row.revision, &row.target, &row.index, &row.cursor, &row.schema)
	return row, err
}

func createStateTable(ctx context.Context, db database) error {
	existing, err := db.describe(ctx, stateTable)
	if err == nil && existing == nil {
		_, err = db.exec(ctx, `CREATE TABLE IF NOT EXISTS `+stateTable+` (source_table text NOT NULL, sink text NOT NULL, version integer NOT NULL,
			revision bigint NOT NULL, target_table text NOT NULL, row_index text NOT NULL, snapshot_id bigint, feed_cursor text NOT NULL,
			iceberg_schema text NOT NULL, PRIMARY KEY (source_table, sink))`)
	}
	return err
}

// findCopy finds a sink's copy, or makes sure that no other sink has the table that is to become it. It writes nothing.
func findCopy(ctx context.Context, db database, sink checkpoint.Key, target string, logger *slog.Logger) (*savedCopy, error) {
	r := &savedCopy{sink: sink, target: target, table: target}
	if states, err := db.describe(ctx, stateTable); states == nil || err != nil {
		return r, err
	}
	var err error
	if r.saved, err = r.readState(ctx, db); err != nil {
		return nil, err
	}
	if r.saved.version > keyedVersion {
		return nil, change.Errorf(change.Unsupported, "the copy %q has version %d and this feedd reads version %d: upgrade feedd", r.saved.target, r.saved.version, keyedVersion)
	}
	if table, err := db.tableOf(ctx, r.saved.index); err != nil {
		return nil, err
	} else if table != "" {
		return r, r.resume(table, logger)
	}
	exists, err := r.checkVacant(ctx, db)
	switch {
	case err != nil:
		return nil, err
	case exists && r.saved.target == target && r.saved.index == "":
		return r, r.resume(target, logger)
	case !exists && r.saved.target == target:
		logger.Warn("the copy is gone, and is built again", "target_table", target)
	}
	return r, nil
}

// resume goes on with the table that the sink has filled.
func (r *savedCopy) resume(table string, logger *slog.Logger) (err error) {
	if r.target != table && r.target != r.saved.target {
		return change.Errorf(change.Conflict,
			"this sink's copy is table %q, not %q: rename the table, set target_table to its name, or give the sink another name for a second copy", table, r.target)
	}
	if r.target != table {
		logger.Info("the copy has been renamed, and is kept under that name", "target_table", r.target, "name", table)
	}
	r.table, r.index = table, r.saved.index
	schema := new(change.Schema)
	if r.at, err = change.ParseCursor(r.saved.cursor); err == nil {
		err = json.Unmarshal([]byte(r.saved.schema), schema)
	}
	if err != nil {
		return change.Errorf(change.Damaged, "the row of %q in %s cannot be read: restore it, or delete it to have the sink start over", table, stateTable)
	}
	if r.layout, err = newLayout(table, schema, keyed.Key{}); err == nil {
		r.layout.keyless = r.saved.version == keylessVersion
	}
	return err
}

// checkVacant reports whether a table has the target's name, and refuses one that is another sink's.
func (r *savedCopy) checkVacant(ctx context.Context, db database) (exists bool, err error) {
	if existing, err := db.describe(ctx, r.target); err != nil || existing == nil {
		return false, err
	}
	if r.index, err = db.indexOf(ctx, r.target); err != nil {
		return true, err
	}
	var source, name string
	taken, err := queryRow(ctx, db, `SELECT source_table, sink FROM `+stateTable+` WHERE row_index = $1 AND (row_index <> '' OR target_table = $2)
		AND NOT (source_table = $3 AND sink = $4)`, []any{r.index, r.target, r.sink.Table, r.sink.Name}, &source, &name)
	if taken {
		err = change.Errorf(change.Conflict,
			"table %q is the copy that sink %q keeps of %q: set target_table to another name, or if that sink is gone, delete its row from %s", r.target, name, source, stateTable)
	}
	return true, err
}

// layoutOf returns the layout that the copy has after a step, or would be made in.
func (r *savedCopy) layoutOf(key keyed.Key, schema *change.Schema) (*layout, error) {
	l, err := newLayout(r.table, schema, key)
	if err == nil && r.layout != nil {
		l.keyless = r.layout.keyless
	}
	return l, err
}

// changed has the sink start again from what the database holds.
func (r *savedCopy) changed() error {
	return change.Errorf(change.Unavailable, "the copy %q has been dropped, renamed, restored or written by another process", r.table)
}

// verify notices that the copy is no longer as the sink left it, or has been given a foreign key that may change it.
func (r *savedCopy) verify(ctx context.Context, db database) error {
	// Looking for the table first covers a database that has lost feedd_sinks too.
	if err := r.verifyTable(ctx, db); err != nil {
		return err
	}
	row, err := r.readState(ctx, db)
	if err != nil {
		return err
	} else if row != r.saved {
		return r.changed()
	}
	existing, err := r.describe(ctx, db)
	if err == nil {
		_, err = existing.selfReferences(r.layout)
	}
	return err
}

func (r *savedCopy) verifyTable(ctx context.Context, db database) error {
	if r.index == "" {
		_, err := r.describe(ctx, db)
		return err
	}
	table, err := db.tableOf(ctx, r.index)
	if err == nil && table != r.table {
		return r.changed()
	}
	return err
}

func (r *savedCopy) describe(ctx context.Context, db database) (*relation, error) {
	existing, err := db.describe(ctx, r.table)
	if err == nil && existing == nil {
		err = r.changed()
	}
	return existing, err
}

// fit describes the copy as it is now.
func (r *savedCopy) fit(ctx context.Context, db database, l *layout) (target, error) {
	existing, err := r.describe(ctx, db)
	if err != nil {
		return target{}, err
	}
	return existing.fit(l)
}

// claim starts a transaction's work. Taking the sink's row keeps out a second writer, and locking the table a rename.
func (r *savedCopy) claim(ctx context.Context, db database) error {
	statement := `UPDATE ` + stateTable + ` SET revision = revision` + whereOwnRow + ` AND revision = $3 AND row_index = $4 AND feed_cursor = $5`
	args := []any{r.sink.Table, r.sink.Name, r.saved.revision, r.saved.index, r.saved.cursor}
	if r.saved == (state{}) {
		statement, args = `INSERT INTO `+stateTable+` (source_table, sink, version, revision, target_table, row_index, feed_cursor, iceberg_schema)
			VALUES ($1, $2, 0, 0, '', '', '', '') ON CONFLICT DO NOTHING`, args[:2]
	}
	taken, err := db.exec(ctx, statement, args...)
	switch {
	case err != nil:
		return err
	case taken != 1:
		return r.changed()
	case r.layout == nil:
		return nil
	}
	if err := db.lockTable(ctx, r.layout, r.layout.purpose()); err != nil {
		return err
	}
	return r.verifyTable(ctx, db)
}

// commit ends a step's transaction, with the row that says where the copy is.
func (r *savedCopy) commit(ctx context.Context, db database, l *layout, end change.Cursor) error {
	row := state{version: keyedVersion, revision: r.saved.revision + 1, target: r.target, index: r.index, cursor: end.String(), schema: l.schemaText}
	if l.keyless {
		row.version = keylessVersion
	}
	var snapshot any
	if end.To.Valid {
		snapshot = end.To.ID
	}
	_, err := db.exec(ctx, `UPDATE `+stateTable+` SET version = $3, revision = $4, target_table = $5, row_index = $6, feed_cursor = $7, iceberg_schema = $8, snapshot_id = $9`+whereOwnRow,
		r.sink.Table, r.sink.Name, row.version, row.revision, row.target, row.index, row.cursor, row.schema, snapshot)
	if err == nil {
		err = db.commit(ctx)
	}
	if err == nil {
		r.saved, r.at, r.layout = row, end, l
	}
	return err
}
