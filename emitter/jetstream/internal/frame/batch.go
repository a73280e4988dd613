package frame

import (
	"bytes"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/rowcopy"
)

// batch gathers the neighbouring rows that share a subject, whichever events they came in.
type batch struct {
	step              *change.Step
	scale             scale
	maxRows, maxBytes int

	ops    []change.Op
	route  []byte
	index  int64
	weight int
	// Rows [from, to) of source belong to the batch, and are not yet in the piles.
	source        change.Batch
	from, to      int
	before, after *rowcopy.Builder
}

func newBatch(layout Layout, step *change.Step) *batch {
	return &batch{
		step: step, scale: newScale(layout.Format, step.Schema), maxRows: layout.BatchRows, maxBytes: layout.BatchBytes,
		before: rowcopy.NewBuilder(step.Schema.Arrow()), after: rowcopy.NewBuilder(step.Schema.Arrow()),
	}
}

func (b *batch) takes(op change.Op, route []byte, weight int) bool {
	return len(b.ops) == 0 || op == b.ops[0] && len(b.ops) < b.maxRows && b.weight+weight <= b.maxBytes && bytes.Equal(route, b.route)
}

// add takes the row after the last one added. The event must live until keep or take.
func (b *batch) add(e change.Event, row int, route []byte, weight int) {
	if len(b.ops) == 0 {
		b.route, b.index, b.weight = append(b.route[:0], route...), e.Index+int64(row), 0
	}
	if b.from == b.to {
		b.source, b.from = e.Batch, row
	}
	b.ops, b.weight, b.to = append(b.ops, e.Batch.Ops[row]), b.weight+weight, row+1
}

// keep copies the rows that are still in their event.
func (b *batch) keep() {
	if b.from < b.to && b.ops[0] != change.OpInsert {
		b.before.Add(b.source.Before, b.from, b.to)
	}
	if b.from < b.to && b.ops[0] != change.OpDelete {
		b.after.Add(b.source.After, b.from, b.to)
	}
	b.source, b.from, b.to = change.Batch{}, 0, 0
}

// take empties the batch. What it returns is good until the next add, and needs no release.
func (b *batch) take() (_ change.Event, route []byte) {
	b.keep()
	rows := change.Batch{Ops: b.ops, Before: b.before.Take(), After: b.after.Take()}
	b.ops = b.ops[:0]
	return change.Event{Step: b.step, Index: b.index, Batch: rows}, b.route
}

func latestImage(rows change.Batch, row int) arrow.RecordBatch {
	if rows.Ops[row] == change.OpDelete {
		return rows.Before
	}
	return rows.After
}
