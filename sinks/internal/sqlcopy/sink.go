// Package sqlcopy keeps a live copy of a table in SQLite or PostgreSQL.
//
// Each step is one transaction, which also moves the cursor in the table feedd_sinks. Its rows go to a temporary
// table first, and from there to the copy by one DELETE, one UPDATE and one INSERT. A reset, a check and a repair
// stage all of the table's rows, and have the database work out which differ. Only a new copy is filled directly.
//
// A copy finds its rows by its primary key. Without one, each row carries a fingerprint of all its values, so
// such a copy is exact where keys or whole rows repeat. The sink knows a table that it made by the random name
// of an index, so it follows a rename and writes to no other table.
package sqlcopy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/sinks/internal/keyed"
)

// Options name the database and the table in it. Keyless makes a new copy without a primary key, whatever the table declares.
type Options struct {
	URL, Target string
	Keyless     bool
}

// Validate says what is wrong with the options. It never repeats the URL, which may hold a password.
func (o Options) Validate() error {
	if len(o.Target) > longestName || strings.ContainsRune(o.Target, 0) || slices.Contains([]string{"", stateTable, stageTable, changesTable}, strings.ToLower(o.Target)) {
		return change.Errorf(change.InvalidArgument, "%q cannot name the copy: set target_table to another name, of 1 to %d bytes", o.Target, longestName)
	}
	if _, ok := sqlitePath(o.URL); ok {
		return nil
	}
	_, err := postgresConfig(o.URL)
	return err
}

// Copy is one sink's table in a database.
type Copy struct {
	Options
	Pool *Pool
}

type sink struct {
	Copy
	*savedCopy
	session *keyed.Session

	// db is in the transaction of step, and nil between steps. next is the layout after it.
	db    *connection
	step  *change.Step
	next  *layout
	stage *stage
}

// Open finds out where the copy is.
func (c Copy) Open(ctx context.Context, session *delivery.Session) (_ delivery.Destination, err error) {
	s := &sink{Copy: c}
	if s.session, err = keyed.NewSession(session); err != nil {
		return nil, err
	}
	err = c.Pool.with(ctx, true, func(db database) (err error) {
		if err = createStateTable(ctx, db); err == nil {
			s.savedCopy, err = findCopy(ctx, db, session.Key, c.Target, session.Logger)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, s.session.Settle(ctx, s.at)
}

func (s *sink) Due() time.Time { return s.session.Due() }

// Flush notices between steps what has become of the copy.
func (s *sink) Flush(ctx context.Context) error {
	defer s.session.Verified()
	if s.layout == nil || s.db != nil {
		return nil
	}
	return s.Pool.with(ctx, false, func(db database) error { return s.verify(ctx, db) })
}

func (s *sink) Write(ctx context.Context, e change.Event) error {
	if s.db == nil || s.step.Start != e.Step.Start {
		// A reset can cut a step short.
		s.Close()
		if err := s.plan(ctx, e.Step); err != nil {
			return err
		}
	}
	err := s.write(ctx, e)
	if change.ReasonOf(err) == change.Unsupported && !s.session.Options.Net {
		err = fmt.Errorf("%w; with every_commit, then go past this commit with %s", err, s.session.Command("reset"))
	}
	if err != nil && e.Step.To().Valid {
		err = fmt.Errorf("snapshot %s: %w", e.Step.To(), err)
	}
	return err
}

// plan chooses the step's layout, or asks for a reset.
func (s *sink) plan(ctx context.Context, step *change.Step) error {
	key, err := keyed.Declared(ctx, s.session.Feed, step)
	if err != nil {
		return err
	}
	if s.next, err = s.layoutOf(key, step.Schema); err != nil {
		return err
	}
	if s.step = step; s.isWhole() {
		return nil
	}
	if cause := s.layout.resetCause(s.next); cause != "" {
		return s.session.AskReset(cause)
	}
	return nil
}

// isWhole reports whether the step has all the rows that the copy is to have.
func (s *sink) isWhole() bool { return s.layout == nil || s.step.Kind() == change.StepReset }

func (s *sink) write(ctx context.Context, e change.Event) error {
	if s.db == nil {
		if err := s.begin(ctx); err != nil {
			return err
		}
	}
	switch {
	case e.IsRows():
		return s.stage.add(ctx, e.Batch)
	case e.Op != change.OpCommit:
		return nil
	}
	whole := s.isWhole()
	if err := s.finish(ctx); err != nil {
		return err
	}
	if err := s.commit(ctx, s.db, s.next, e.Cursor()); err != nil {
		return err
	}
	s.db.release(true)
	s.db, s.stage = nil, nil
	return s.session.Done(ctx, e.Cursor(), whole)
}

// begin opens the step's transaction. The feed holds a step's first event back until its rows are known, so that is not idle during a long diff.
func (s *sink) begin(ctx context.Context) (err error) {
	if s.db, err = s.Pool.acquire(ctx, true); err != nil {
		return err
	}
	var isNew bool
	var unfit error
	if s.layout == nil {
		if isNew, unfit = s.checkExisting(ctx, s.db, s.next, s.Keyless); change.ReasonOf(unfit) == change.Unavailable {
			return unfit
		}
	}
	if err := s.db.begin(ctx, s.next.purpose()); err != nil {
		return err
	}
	// A table that is there may be the copy that another process has just made, which the claim shows, or another sink has.
	if err = s.claim(ctx, s.db); err == nil && s.layout == nil && !isNew {
		_, err = s.checkVacant(ctx, s.db)
	}
	if err := cmp.Or(err, unfit); err != nil {
		return err
	}
	if isNew {
		s.index, s.stage = newIndexName(), &stage{db: s.db, load: load{layout: s.next}}
		return s.db.create(ctx, s.next, s.index)
	}
	s.stage, err = newStage(ctx, s.db, s.next, s.step)
	return err
}

// checkExisting reports whether the sink has to make its table. One that is there already has to fit as it is.
func (r *savedCopy) checkExisting(ctx context.Context, db database, l *layout, keyless bool) (isNew bool, err error) {
	existing, err := db.describe(ctx, r.table)
	if existing == nil || err != nil {
		l.keyless = keyless || l.key.IsZero()
		return true, err
	}
	_, err = existing.fit(l)
	return false, err
}

// finish takes the step's rows to the copy. Columns change only now, since that locks readers out.
func (s *sink) finish(ctx context.Context) error {
	if !s.stage.load.staged {
		return s.db.finish(ctx, s.next, s.index)
	}
	if err := s.alter(ctx); err != nil {
		return err
	}
	target, err := s.fit(ctx, s.db, s.next)
	if err != nil {
		return err
	}
	derive := s.stage.changes
	if s.isWhole() {
		derive = s.stage.difference
	}
	changes, err := derive(ctx, target)
	if err != nil {
		return err
	}
	if c := changes.counts; s.layout == nil && c.Updates+c.Deletes > 0 && !s.session.MayTakeOver() {
		return s.session.Occupied(fmt.Sprintf("table %q has rows that feedd did not write, of which it would change %d and delete %d", s.table, c.Updates, c.Deletes), "target_table")
	}
	if err := changes.apply(ctx); err != nil {
		return err
	}
	return dropTemporaries(ctx, s.db)
}

func (s *sink) alter(ctx context.Context) error {
	sameTable := s.at.Table == s.step.Start.Table
	if s.layout == nil || sameTable && s.layout.schemaText == s.next.schemaText {
		return nil
	}
	existing, err := s.describe(ctx, s.db)
	if err != nil {
		return err
	}
	occupied := func(column string) error {
		if s.session.MayTakeOver() {
			return nil
		}
		return change.Errorf(change.Conflict, "the source has a new column %q, and table %q has one of that name with values of its own: rename that, or if they may be overwritten, run %s",
			column, s.table, s.session.Command("reset"))
	}
	return (&alteration{db: s.db, existing: existing, from: s.layout, to: s.next, whole: s.isWhole(), sameTable: sameTable, occupied: occupied}).run(ctx)
}

// Close rolls back a step that is not complete, and frees its connection.
func (s *sink) Close() {
	if s.db != nil {
		s.db.release(false)
		s.db, s.stage = nil, nil
	}
}
