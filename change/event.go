package change

import "github.com/apache/arrow-go/v18/arrow"

// Batch is a run of row changes. Before and After have the step's schema and a
// row for each op; the row is all null where the op has no such image. Either
// is nil when no op in the batch has that image.
//
// Whoever yields a batch releases it when the loop body returns. Call
// [Batch.Retain] to keep it longer, and never write to it.
type Batch struct {
	Ops           []Op
	Before, After arrow.RecordBatch
}

// Len returns the number of row changes.
func (b Batch) Len() int { return len(b.Ops) }

// Retain keeps the batch alive until a matching [Batch.Release].
func (b Batch) Retain() {
	if b.Before != nil {
		b.Before.Retain()
	}
	if b.After != nil {
		b.After.Retain()
	}
}

// Release gives up one hold on the batch.
func (b Batch) Release() {
	if b.Before != nil {
		b.Before.Release()
	}
	if b.After != nil {
		b.After.Release()
	}
}

// Slice returns rows [from, to) without copying. The caller releases the result.
func (b Batch) Slice(from, to int) Batch {
	part := Batch{Ops: b.Ops[from:to]}
	if b.Before != nil {
		part.Before = b.Before.NewSlice(int64(from), int64(to))
	}
	if b.After != nil {
		part.After = b.After.NewSlice(int64(from), int64(to))
	}
	return part
}

// Event is one piece of a step: a truncate, a schema, a batch of rows or the commit.
type Event struct {
	Step *Step
	// Op is OpTruncate, OpSchema or OpCommit. It is zero for a batch, whose rows have their own.
	Op Op
	// Index is the number of the step's events before this one. Each row counts as one.
	Index int64
	Batch Batch
	// Counts is set in the commit event. So is Author, if the snapshot at which the step ends tells of its writer.
	Counts Counts
	Author *Author
	// Rewound says that the table or shard goes on from its acknowledged position, and not from its last event in this
	// stream, as after a takeover or a seek. What was gathered of it and not yet applied must be dropped.
	Rewound bool
}

// IsRows reports whether the event is a batch of row changes.
func (e Event) IsRows() bool { return e.Op == 0 }

// Len returns how many of the step's events this one stands for.
func (e Event) Len() int {
	if e.IsRows() {
		return e.Batch.Len()
	}
	return 1
}

// Cursor returns the place after the whole event.
func (e Event) Cursor() Cursor { return e.CursorAfter(e.Len() - 1) }

// CursorAfter returns the place after the given row of the batch.
func (e Event) CursorAfter(row int) Cursor {
	cursor := e.Step.Start
	cursor.Delivered = e.Index + int64(row) + 1
	cursor.Done = e.Op == OpCommit
	return cursor
}

// Slice returns the event for rows [from, to) of a batch. The caller releases the result's batch.
func (e Event) Slice(from, to int) Event {
	return Event{Step: e.Step, Index: e.Index + int64(from), Batch: e.Batch.Slice(from, to)}
}
