// Package sqlcopy keeps a live copy of a table in SQLite or PostgreSQL.
//
// Each step is one transaction, which also moves the cursor in the table
// feedd_sinks. The database alone says where the sink is; the journal
// gets a mirror of that, for status and retention. The sink knows its table by the
// random name of an index, so it follows a rename and writes to no other table.
//
// Every row carries a fingerprint of all its values, and a delete removes one row
// with its fingerprint. So the copy needs no key, and is exact where keys or whole
// rows repeat. Added, renamed and widened columns leave fingerprints as they are.
// Any other change of schema refills the copy, within the step's transaction.
package sqlcopy

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/feed"
)

// Options name the database and the table in it.
type Options struct{ URL, Target string }

// Validate says what is wrong with the options. It never repeats the URL, which may hold a password.
func (o Options) Validate() error {
	if o.Target == "" || len(o.Target) > longestName || strings.ContainsRune(o.Target, 0) || strings.EqualFold(o.Target, stateTable) {
		return change.Errorf(change.InvalidArgument, "%q cannot name the copy: set target_table to another name, of 1 to %d bytes", o.Target, longestName)
	}
	if _, ok := sqlitePath(o.URL); ok {
		return nil
	}
	_, err := postgresConfig(o.URL)
	return err
}

// database is one connection. Its errors have reasons, and statements number their parameters as in $1.
type database interface {
	exec(ctx context.Context, statement string, args ...any) (affected int64, err error)
	// queryRow reports whether there was a row.
	queryRow(ctx context.Context, statement string, args []any, into ...any) (bool, error)
	hasTable(ctx context.Context, name string) (bool, error)
	// indexOf returns the name of a table's index of fingerprints, or "" if it is no copy.
	indexOf(ctx context.Context, table string) (string, error)
	// tableOf returns the name of the table that has the index, or "".
	tableOf(ctx context.Context, index string) (string, error)
	begin(ctx context.Context) error
	// pin keeps a name with its table until the transaction ends.
	pin(ctx context.Context, table string) error
	// typeOf names the SQL type for a type's values.
	typeOf(change.Type) string
	// fill sets a column of every row to its initial default.
	fill(ctx context.Context, table string, c column) error
	insert(ctx context.Context, to *layout, image arrow.RecordBatch, rows []int, prints []fingerprint) error
	// remove deletes one row for each fingerprint, and says how many it found.
	remove(ctx context.Context, table string, prints []fingerprint) (int64, error)
	// close rolls back.
	close()
}

// checkEvery is how often a waiting sink looks at its copy.
const checkEvery = 5 * time.Second

// Sink is for one goroutine.
type Sink struct {
	db      database
	target  string
	session *delivery.Session
	checked time.Time
	// table is the copy's name, which is target unless someone has renamed it, and index what the sink knows it by.
	table, index string
	// saved, at and layout are as last committed. There is no layout before the table is made.
	saved  state
	at     change.Cursor
	layout *layout
	// step is the one in the open transaction, and next its layout.
	step change.Cursor
	next *layout
}

// Open connects, and finds out where the copy is.
func Open(ctx context.Context, options Options, session *delivery.Session) (_ *Sink, err error) {
	s := &Sink{target: options.Target, table: options.Target, index: newIndexName(), session: session, checked: time.Now()}
	if session.Move != "" && session.Move != feed.Current().String() {
		return nil, change.Errorf(change.InvalidArgument, "a copy that is moved to %.100s would not be the table's: run %s", session.Move, session.Command("move", "--to", "current"))
	}
	if path, ok := sqlitePath(options.URL); ok {
		s.db, err = openSQLite(ctx, path)
	} else {
		s.db, err = openPostgres(ctx, options.URL)
	}
	if err != nil {
		return nil, err
	}
	if err = s.load(ctx); err == nil {
		err = s.mirror(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// mirror gives the journal the copy's position, unless it is at a reset that the copy has yet to get.
func (s *Sink) mirror(ctx context.Context) error {
	at := s.session.Position
	if at == s.at || at.Kind == change.StepReset && !at.Done && !s.at.IsZero() {
		return nil
	}
	if s.session.Position = s.at; s.at.IsZero() {
		return nil
	}
	return s.session.Save(ctx)
}

// Due implements [delivery.Destination].
func (s *Sink) Due() time.Time { return s.checked.Add(checkEvery) }

// Write applies the event. A transaction opens only once there are rows to write, and so is not idle during a long diff.
func (s *Sink) Write(ctx context.Context, e change.Event) error {
	if s.step != e.Step.Start {
		// A reset can cut a step short.
		if err := s.abandon(ctx); err != nil {
			return err
		}
		if err := s.plan(e.Step); err != nil || e.Op == change.OpTruncate || e.Op == change.OpSchema {
			return err
		}
		if err := s.enter(ctx, e.Step); err != nil {
			return err
		}
	}
	if e.Op == change.OpCommit {
		return s.commit(ctx, e.Cursor())
	}
	return s.apply(ctx, e)
}

func (s *Sink) abandon(ctx context.Context) error {
	if s.step.IsZero() {
		return nil
	}
	s.step = change.Cursor{}
	_, err := s.db.exec(ctx, "ROLLBACK")
	return err
}

// plan chooses the step's layout, or asks for a reset.
func (s *Sink) plan(step *change.Step) (err error) {
	if s.next = s.layout; s.layout != nil && s.layout.schema == step.Schema {
		return nil
	}
	if s.next, err = newLayout(s.table, step.Schema); err != nil || s.layout == nil || step.Kind() == change.StepReset {
		return err
	}
	cause := s.layout.obstacle(s.next)
	if cause == "" {
		return nil
	}
	return s.session.AskReset(cause)
}

// enter opens the step's transaction.
func (s *Sink) enter(ctx context.Context, step *change.Step) error {
	if err := s.db.begin(ctx); err != nil {
		return err
	}
	s.step = step.Start
	if err := s.claim(ctx); err != nil {
		return err
	}
	if s.layout == nil {
		return create(ctx, s.db, s.next)
	}
	if step.Kind() == change.StepReset {
		// PostgreSQL's TRUNCATE would lock readers out, and show an empty table to those with an older snapshot.
		if _, err := s.db.exec(ctx, "DELETE FROM "+quote(s.table)); err != nil {
			return err
		}
	}
	return alter(ctx, s.db, s.layout, s.next)
}

func (s *Sink) apply(ctx context.Context, e change.Event) error {
	var removed, added []int
	for row, op := range e.Batch.Ops {
		if op != change.OpInsert {
			removed = append(removed, row)
		}
		if op != change.OpDelete {
			added = append(added, row)
		}
	}
	if len(removed) > 0 {
		found, err := s.db.remove(ctx, s.table, s.next.fingerprints(e.Batch.Before, removed))
		if err != nil {
			return err
		}
		if found != int64(len(removed)) {
			return change.Errorf(change.Damaged,
				"the copy lacks a row that snapshot %s removes, so something else has changed it: fill table %q again with %s", e.Step.To(), s.table, s.session.Command("reset"))
		}
	}
	if len(added) == 0 {
		return nil
	}
	if err := s.db.insert(ctx, s.next, e.Batch.After, added, s.next.fingerprints(e.Batch.After, added)); err != nil {
		return fmt.Errorf("snapshot %s: %w", e.Step.To(), err)
	}
	return nil
}

func (s *Sink) commit(ctx context.Context, end change.Cursor) error {
	if s.layout == nil {
		// An index is built faster after the first rows than with them.
		if _, err := s.db.exec(ctx, s.next.indexStatement(s.index)); err != nil {
			return err
		}
	}
	saved, err := s.save(ctx, end)
	if err != nil {
		return err
	}
	if _, err := s.db.exec(ctx, "COMMIT"); err != nil {
		return err
	}
	s.saved, s.at, s.layout, s.step = saved, end, s.next, change.Cursor{}
	return s.session.Confirm(ctx, end)
}

// Close hangs up, and so rolls back a step that is not complete.
func (s *Sink) Close() { s.db.close() }
