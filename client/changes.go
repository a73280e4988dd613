package client

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client/internal/decode"
)

// Change is one row change, or a truncate, schema or commit event. It may be kept.
type Change[Row any] struct {
	Op change.Op
	// Before is the old row of an update or a delete, and After the new row of an insert or an update.
	Before, After *Row
	Step          *change.Step
	// Cursor is the place after this change.
	Cursor change.Cursor
	// Counts and Author are set in a commit.
	Counts change.Counts
	Author *change.Author
	// Rewound is as in a [change.Event].
	Rewound bool
}

// Changes decodes each row of the events into a Row, which is a struct or a map[string]any.
// A consumer that keeps rows must handle [change.OpTruncate] too, by dropping them all.
//
// A struct's field takes the column named by its feedd tag, else by its json tag in any letter case, else by its
// own name without regard to letter case and underscores. A null, or a column that the step lacks,
// leaves the zero value: use a pointer to tell, or tag it `feedd:"name,required"` to refuse a missing column.
//
//	boolean, int, long, float, double   bool, any integer type that the value fits, float32, float64
//	date, timestamps                    time.Time, in UTC
//	time                                time.Duration since midnight
//	decimal                             string, float64
//	binary, fixed, uuid, geometry       []byte, or an array of the right length
//	struct, list, map                   struct, slice, map
//	every type                          string, any, json.RawMessage, a sql.Scanner, an encoding.TextUnmarshaler
func Changes[Row any](events iter.Seq2[change.Event, error]) iter.Seq2[Change[Row], error] {
	return func(yield func(Change[Row], error) bool) {
		var decoder decode.Rows[Row]
		for e, err := range events {
			if err != nil {
				yield(Change[Row]{}, err)
				return
			}
			for row := range e.Len() {
				ch, err := changeAt(&decoder, e, row)
				if !yield(ch, err) || err != nil {
					return
				}
			}
		}
	}
}

func changeAt[Row any](decoder *decode.Rows[Row], e change.Event, row int) (ch Change[Row], err error) {
	ch = Change[Row]{Op: e.Op, Step: e.Step, Cursor: e.CursorAfter(row), Counts: e.Counts, Author: e.Author, Rewound: e.Rewound && row == 0}
	if !e.IsRows() {
		return ch, nil
	}
	if ch.Op = e.Batch.Ops[row]; ch.Op != change.OpInsert {
		ch.Before, err = decoder.Decode(e.Step.Schema, e.Batch.Before, row)
	}
	if err == nil && ch.Op != change.OpDelete {
		ch.After, err = decoder.Decode(e.Step.Schema, e.Batch.After, row)
	}
	if err != nil {
		return Change[Row]{}, fmt.Errorf("table %s, snapshot %s: %w", e.Step.Table, e.Step.To(), err)
	}
	return ch, nil
}

// Step is all of one step. Once it is applied, the consumer holds exactly the rows of the snapshot To.
type Step[Row any] struct {
	*change.Step
	// Truncate says to drop every row before applying the changes.
	Truncate bool
	// Changes holds only inserts, updates and deletes.
	Changes []Change[Row]
	Counts  change.Counts
	// Author is nil if the snapshot To does not say who wrote it.
	Author *change.Author
	// Cursor is the place after the step.
	Cursor change.Cursor
}

// Steps gathers [Changes] into whole steps. It holds a step in memory, and a backfill is the whole table.
//
// The steps of one transaction come as one, with their changes in order. It has the kind and From of the first, and all else of the last.
// Only a feed that ends within a transaction yields a step whose Continues is set.
// The tables of a pattern and the shards of a worker are gathered apart.
func Steps[Row any](events iter.Seq2[change.Event, error]) iter.Seq2[Step[Row], error] {
	return func(yield func(Step[Row], error) bool) {
		open := map[splitID]*partialStep[Row]{}
		var id splitID
		var own *partialStep[Row]
		for ch, err := range Changes[Row](events) {
			if err != nil {
				yield(Step[Row]{}, err)
				return
			}
			if next := (splitID{ch.Step.Table, int32(ch.Step.Shard.Number)}); next != id || own == nil {
				id, own = next, open[next]
			}
			if own == nil || ch.Rewound || ch.Op == change.OpTruncate {
				own = &partialStep[Row]{Step: Step[Row]{Truncate: ch.Op == change.OpTruncate}, sharded: ch.Step.Shard.Of > 0}
				open[id] = own
			}
			if own.add(ch) {
				step := own.Step
				own = nil
				if delete(open, id); !yield(step, nil) {
					return
				}
			}
		}
		for _, id := range slices.SortedFunc(maps.Keys(open), func(a, b splitID) int { return cmp.Compare(a.table, b.table) }) {
			switch rest := open[id]; {
			case rest.sharded: // The shard may have passed to another worker, and comes again if it has not.
			case rest.unfinished:
				yield(Step[Row]{}, fmt.Errorf("the feed ended in the middle of a step: %w", io.ErrUnexpectedEOF))
				return
			case rest.Step.Step != nil && !yield(rest.Step, nil):
				return
			}
		}
	}
}

// partialStep is a step, or a transaction, that is not whole yet.
type partialStep[Row any] struct {
	Step[Row]
	sharded, unfinished bool
}

// add reports whether the change makes it whole.
func (g *partialStep[Row]) add(ch Change[Row]) bool {
	switch {
	case ch.Op == change.OpCommit:
		g.end(ch)
		g.unfinished = false
		return !g.Continues
	case ch.Op.IsRow():
		g.Changes = append(g.Changes, ch)
	}
	g.unfinished = g.unfinished || ch.Op != change.OpSchema
	return false
}

// end takes the commit event of the step, or of a later one in its transaction.
func (s *Step[Row]) end(commit Change[Row]) {
	last := *commit.Step
	if s.Step != nil {
		last.Start.Kind, last.Start.From = s.Kind(), s.From()
	}
	s.Step, s.Cursor, s.Author = &last, commit.Cursor, commit.Author
	s.Counts.Inserts += commit.Counts.Inserts
	s.Counts.Updates += commit.Counts.Updates
	s.Counts.Deletes += commit.Counts.Deletes
	s.Counts.DuplicateKeys += commit.Counts.DuplicateKeys
}
