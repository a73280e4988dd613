package sqlcopy

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/sinks/internal/keyed"
)

// The temporary tables, and their own columns.
const (
	stageTable, changesTable = ownPrefix + "stage", ownPrefix + "changes"
	// opColumn holds a [change.Op], oldColumn the fingerprint of the row to remove, and atColumn where that row is.
	opColumn, oldColumn, atColumn = ownPrefix + "op", ownPrefix + "old", ownPrefix + "at"
)

// load is rows for the stage, or for a copy that is new.
type load struct {
	*layout
	staged bool
	rows   []loadedRow
}

type loadedRow struct {
	image arrow.RecordBatch
	at    int
	op    change.Op
	// The fingerprints are set only in a copy that goes by them.
	fingerprint, old fingerprint
}

// into spells the table and its columns: the layout's, then the operation, then the old fingerprint.
func (l *load) into() (text string, columns int) {
	table, names := quote(l.table), l.names()
	if l.staged {
		table, names = stageTable, append(names, opColumn)
	}
	if l.staged && l.keyless {
		names = append(names, oldColumn)
	}
	return fmt.Sprintf("%s (%s)", table, list(names, ", ", quote)), len(names)
}

// stage holds a step's rows in a temporary table, so that the database can apply them in three statements.
type stage struct {
	db   database
	load load
	// paired says that the step's updates go by the copy's key.
	paired bool
	counts change.Counts
}

func newStage(ctx context.Context, db database, l *layout, step *change.Step) (*stage, error) {
	s := &stage{db: db, load: load{layout: l, staged: true}, paired: keyed.IsPaired(step) && !l.key.IsZero()}
	return s, execf(ctx, db, "CREATE TEMP TABLE %s (%s, %s integer, %s %s)",
		stageTable, l.definitions(db, false), opColumn, oldColumn, db.typeOf(change.Type{Kind: change.Binary}))
}

func (s *stage) add(ctx context.Context, batch change.Batch) error {
	l := &s.load
	l.rows = slices.Grow(l.rows[:0], batch.Len())
	defer func() { clear(l.rows) }()
	for at, op := range batch.Ops {
		row := loadedRow{image: batch.After, at: at, op: op}
		if l.keyless && op != change.OpInsert {
			row.old = l.fingerprint(batch.Before, at)
		}
		if l.keyless && op != change.OpDelete {
			row.fingerprint = l.fingerprint(batch.After, at)
		}
		switch {
		case op == change.OpDelete:
			row.image = batch.Before
		case op == change.OpUpdate && !s.paired && !l.keyless:
			s.push(loadedRow{image: batch.Before, at: at, op: change.OpDelete})
			row.op = change.OpInsert
		}
		// SQLite would make up a number for a key that is null.
		for i := 0; i < len(l.key.Columns) && !l.staged && !l.keyless; i++ {
			if _, err := l.key.Cell(row.image, i, at); err != nil {
				return err
			}
		}
		s.push(row)
	}
	return s.db.load(ctx, l)
}

func (s *stage) push(row loadedRow) {
	s.load.rows = append(s.load.rows, row)
	count(&s.counts, row.op, 1)
}

func count(counts *change.Counts, op change.Op, rows int64) {
	switch op {
	case change.OpInsert:
		counts.Inserts += rows
	case change.OpUpdate:
		counts.Updates += rows
	default:
		counts.Deletes += rows
	}
}

// changes returns what a step's rows do to the copy.
func (s *stage) changes(ctx context.Context, t target) (*changes, error) {
	c := &changes{db: s.db, target: t, source: stageTable, counts: s.counts}
	switch {
	case t.keyless && c.counts.Rows() > c.counts.Inserts:
		if err := c.derive(ctx, c.locate()); err != nil {
			return nil, err
		}
		lost, err := queryRow(ctx, s.db, fmt.Sprintf("SELECT 1 FROM %s WHERE %s <> %d AND %s IS NULL LIMIT 1", c.source, opColumn, change.OpInsert, atColumn), nil, new(int))
		if lost {
			err = change.Errorf(change.Damaged, "table %q lacks a row that the step removes, so something else has changed it: mend it with `feedd sink repair`", t.table)
		}
		return c, err
	case t.keyless || c.counts.Inserts == 0:
		return c, nil
	}
	if err := c.checkKeys(ctx, fmt.Sprintf("%s <> %d", opColumn, change.OpDelete)); err != nil {
		return nil, err
	}
	if !s.paired && c.counts.Deletes > 0 {
		if err := c.derive(ctx, c.pair()); err != nil {
			return nil, err
		}
	}
	return c, c.checkNew(ctx)
}

// difference returns what makes the copy equal to the staged rows.
func (s *stage) difference(ctx context.Context, t target) (*changes, error) {
	c := &changes{db: s.db, target: t, source: stageTable}
	if t.keyless {
		return c, c.derive(ctx, c.bagDifference())
	}
	if err := execf(ctx, s.db, "CREATE INDEX %[1]s_key ON %[1]s (%s)", stageTable, columnsOf("", t.keyColumns)); err != nil {
		return nil, err
	}
	if err := c.checkKeys(ctx, "true"); err != nil {
		return nil, err
	}
	return c, c.derive(ctx, c.keyDifference())
}

func dropTemporaries(ctx context.Context, db database) error {
	return execf(ctx, db, "DROP TABLE IF EXISTS %s; DROP TABLE IF EXISTS %s", stageTable, changesTable)
}
