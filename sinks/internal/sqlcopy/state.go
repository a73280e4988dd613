package sqlcopy

import (
	"context"
	"encoding/json"
	"time"

	"github.com/feedd/feedd/change"
)

const (
	stateTable = "feedd_sinks"
	// stateVersion covers the state's columns, the naming and types of the copy's, and the fingerprint.
	stateVersion = 1

	ownRow = ` WHERE source_table = $1 AND sink = $2`
)

// state is a sink's row in feedd_sinks, or zero if it has none.
type state struct {
	version  int
	revision int64
	// target is the sink's target_table at its last step, which a rename of the copy leaves behind.
	target, index, cursor, schema string
}

func (s *Sink) readState(ctx context.Context) (row state, err error) {
	_, err = s.db.queryRow(ctx, `SELECT version, revision, target_table, row_index, feed_cursor, iceberg_schema FROM `+stateTable+ownRow,
		[]any{s.session.Key.Table, s.session.Key.Name}, &row.version, &row.revision, &row.target, &row.index, &row.cursor, &row.schema)
	return row, err
}

// load finds the copy, or makes sure that it can be built.
func (s *Sink) load(ctx context.Context) error {
	exists, err := s.db.hasTable(ctx, stateTable)
	if err == nil && !exists {
		_, err = s.db.exec(ctx, `CREATE TABLE IF NOT EXISTS `+stateTable+` (source_table text NOT NULL, sink text NOT NULL, version integer NOT NULL,
			revision bigint NOT NULL, target_table text NOT NULL, row_index text NOT NULL, snapshot_id bigint, feed_cursor text NOT NULL,
			iceberg_schema text NOT NULL, PRIMARY KEY (source_table, sink))`)
	}
	if err != nil {
		return err
	}
	if s.saved, err = s.readState(ctx); err != nil {
		return err
	}
	if s.saved.version > stateVersion {
		return change.Errorf(change.Unsupported, "the copy %q has version %d and this feedd reads version %d: upgrade feedd", s.saved.target, s.saved.version, stateVersion)
	}
	table, err := s.db.tableOf(ctx, s.saved.index)
	switch {
	case err != nil:
		return err
	case table != "":
		return s.adopt(table)
	}
	if err := s.checkVacant(ctx); err != nil {
		return err
	}
	if s.saved.index != "" {
		s.session.Logger.Warn("the copy is gone, and is built again", "target_table", s.target)
	}
	return nil
}

// adopt goes on with the table that the sink has built.
func (s *Sink) adopt(table string) (err error) {
	if s.target != table && s.target != s.saved.target {
		return change.Errorf(change.Conflict,
			"this sink's copy is table %q, not %q: rename the table, set target_table to its name, or give the sink another name for a second copy", table, s.target)
	}
	if s.target != table {
		s.session.Logger.Info("the copy has been renamed, and is kept under that name", "target_table", s.target, "name", table)
	}
	s.table, s.index = table, s.saved.index
	held := new(change.Schema)
	if s.at, err = change.ParseCursor(s.saved.cursor); err == nil {
		err = json.Unmarshal([]byte(s.saved.schema), held)
	}
	if err != nil {
		return change.Errorf(change.Damaged, "the row of %q in %s cannot be read: drop table %[1]q to have it built again", table, stateTable)
	}
	s.layout, err = newLayout(table, held)
	return err
}

// checkVacant says whose table has the name that a new copy needs, if any has.
func (s *Sink) checkVacant(ctx context.Context) error {
	if exists, err := s.db.hasTable(ctx, s.target); err != nil || !exists {
		return err
	}
	index, err := s.db.indexOf(ctx, s.target)
	if err != nil {
		return err
	}
	var source, name string
	known, err := s.db.queryRow(ctx, `SELECT source_table, sink FROM `+stateTable+` WHERE row_index = $1`, []any{index}, &source, &name)
	switch {
	case err != nil:
		return err
	case source == s.session.Key.Table && name == s.session.Key.Name:
		return s.changed() // another process has just built it
	case known:
		return change.Errorf(change.Conflict,
			"table %q is the copy that sink %q keeps of %q: set target_table to another name, or remove one sink and its copy", s.target, name, source)
	case s.saved.target == s.target:
		return change.Errorf(change.Conflict,
			"table %q lacks the index %s, by which the sink knows its copy: drop the table to have it built again, or set target_table to another name", s.target, s.saved.index)
	default:
		return change.Errorf(change.Conflict, "the database has a table %q that feedd did not make: drop it, or set target_table to another name", s.target)
	}
}

// changed has the sink start again from what the database holds.
func (s *Sink) changed() error {
	return change.Errorf(change.Unavailable, "the copy %q has been dropped, renamed, restored or written by another process", s.table)
}

// Flush notices between steps that the copy is no longer as the sink left it, which a quiet table would hide.
func (s *Sink) Flush(ctx context.Context) error {
	if s.checked = time.Now(); s.layout == nil || !s.step.IsZero() {
		return nil
	}
	// Looking for the table first covers a database that has lost feedd_sinks too.
	if err := s.checkTable(ctx); err != nil {
		return err
	}
	row, err := s.readState(ctx)
	if err == nil && row != s.saved {
		return s.changed()
	}
	return err
}

func (s *Sink) checkTable(ctx context.Context) error {
	table, err := s.db.tableOf(ctx, s.index)
	if err == nil && table != s.table {
		return s.changed()
	}
	return err
}

// claim starts a transaction's work. Taking the sink's row keeps out a second writer, and pinning the table a rename.
func (s *Sink) claim(ctx context.Context) error {
	key := s.session.Key
	statement := `UPDATE ` + stateTable + ` SET revision = revision + 1` + ownRow + ` AND revision = $3 AND row_index = $4 AND feed_cursor = $5`
	args := []any{key.Table, key.Name, s.saved.revision, s.saved.index, s.saved.cursor}
	if s.saved == (state{}) {
		statement, args = `INSERT INTO `+stateTable+` (source_table, sink, version, revision, target_table, row_index, feed_cursor, iceberg_schema)
			VALUES ($1, $2, 0, 1, '', '', '', '') ON CONFLICT DO NOTHING`, args[:2]
	}
	taken, err := s.db.exec(ctx, statement, args...)
	switch {
	case err != nil:
		return err
	case taken != 1:
		return s.changed()
	case s.layout == nil:
		return nil
	}
	if err := s.db.pin(ctx, s.table); err != nil {
		return err
	}
	return s.checkTable(ctx)
}

// save writes the row that holds once the open transaction commits.
func (s *Sink) save(ctx context.Context, end change.Cursor) (state, error) {
	row := state{version: stateVersion, revision: s.saved.revision + 1, target: s.target, index: s.index, cursor: end.String(), schema: s.next.schemaText}
	var snapshot any
	if end.To.Valid {
		snapshot = end.To.ID
	}
	_, err := s.db.exec(ctx, `UPDATE `+stateTable+` SET version = $3, target_table = $4, row_index = $5, feed_cursor = $6, iceberg_schema = $7, snapshot_id = $8`+ownRow,
		s.session.Key.Table, s.session.Key.Name, row.version, row.target, row.index, row.cursor, row.schema, snapshot)
	return row, err
}
