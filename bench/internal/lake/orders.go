package lake

import (
	"fmt"
	"math/rand/v2"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// The branches of an orders table. Each has one commit, but for Upserts.
const (
	// CopyOnWrite updates 1% of the rows, and rewrites every file.
	CopyOnWrite = "copy_on_write"
	// PositionDeletes makes the same update with delete files.
	PositionDeletes = "position_deletes"
	// EveryRow updates all rows.
	EveryRow = "every_row"
	// Shuffled makes the update of CopyOnWrite, and deals the rows out to the new files at random.
	Shuffled = "shuffled"
	// Append adds as many rows as the base has, and ShortAppend an eighth of that.
	Append      = "append"
	ShortAppend = "short_append"
	// Upserts has commits of scattered equality upserts, and compactions at even distances between them.
	Upserts = "upserts"
)

// Orders describes a table of ten mixed columns.
type Orders struct {
	// Rows is a multiple of FileRows, which is a multiple of 100.
	Rows, FileRows                   int
	Upserts, UpsertRows, Compactions int
	// Lean leaves out the branches CopyOnWrite, Append and ShortAppend, which take long to write.
	Lean bool
	// OnlyUpserts leaves out every other branch.
	OnlyUpserts bool
}

// Table returns the table from the cache folder, and writes it there if need be.
func (o Orders) Table(cache string) (Table, error) {
	name := fmt.Sprint("orders-", o.Rows)
	if o.OnlyUpserts {
		name += "-upserts"
	}
	return cached(cache, name, tw.Options{Columns: orderColumns}, func(r *recorder) {
		w := ordersWriter{o, r, rand.New(rand.NewPCG(1, 1))}
		r.table.Base = r.describe(r.Commit(w.files(o.Rows, func(id int) order { return order{id, 0} })...), o.Rows)
		if !o.OnlyUpserts {
			w.rewrites()
			w.positionDeletes()
		}
		if !o.Lean && !o.OnlyUpserts {
			r.commit(CopyOnWrite, o.Rows/100, w.rewrite(onePercent)...)
			later := func(row int) order { return order{o.Rows + row, 0} }
			r.commit(Append, o.Rows, w.files(o.Rows, later)...)
			r.commit(ShortAppend, o.Rows/8, w.files(o.Rows/8, later)...)
		}
		w.upserts()
	})
}

type ordersWriter struct {
	Orders
	*recorder
	random *rand.Rand
}

// files returns ops that add so many rows, in files of the usual size.
func (w ordersWriter) files(rows int, at func(row int) order) (ops []tw.Op) {
	for first := 0; first < rows; first += w.FileRows {
		ops = append(ops, tw.Lazy(func() tw.Op {
			return tw.AppendBatch(orderBatch(w.Schema().Arrow(), min(w.FileRows, rows-first), func(row int) order { return at(first + row) }))
		}))
	}
	return ops
}

// rewrite returns ops that replace all of the table's files.
func (w ordersWriter) rewrite(at func(row int) order) []tw.Op {
	return append([]tw.Op{tw.Truncate()}, w.files(w.Rows, at)...)
}

const updatedOfHundred = 37

func onePercent(id int) order {
	if id%100 == updatedOfHundred {
		return order{id, 1}
	}
	return order{id, 0}
}

func (w ordersWriter) rewrites() {
	w.commit(EveryRow, w.Rows, w.rewrite(func(id int) order { return order{id, 1} })...)
	ids := w.random.Perm(w.Rows)
	w.commit(Shuffled, w.Rows/100, w.rewrite(func(row int) order { return onePercent(ids[row]) })...)
}

func (w ordersWriter) positionDeletes() {
	var positions []uint64
	for position := updatedOfHundred; position < w.FileRows; position += 100 {
		positions = append(positions, uint64(position))
	}
	ops := w.files(w.Rows/100, func(row int) order { return onePercent(100*row + updatedOfHundred) })
	for _, file := range w.Files(tw.Data) {
		ops = append(ops, tw.DeleteAt(file, positions...))
	}
	w.commit(PositionDeletes, w.Rows/100, ops...)
}

func (w ordersWriter) upserts() {
	revisions, stride := make([]int, w.Rows), w.Rows/w.UpsertRows
	compactEvery := w.Upserts/(w.Compactions+1) + 1
	for n := 1; n <= w.Upserts; n++ {
		batch := orderBatch(w.Schema().Arrow(), w.UpsertRows, func(row int) order {
			id := row*stride + w.random.IntN(stride)
			revisions[id]++
			return order{id, revisions[id]}
		})
		keys := array.NewRecordBatch(arrow.NewSchema(batch.Schema().Fields()[:1], nil), batch.Columns()[:1], batch.NumRows())
		w.commit(Upserts, w.UpsertRows, tw.DeleteKeyBatch(nil, keys), tw.AppendBatch(batch))
		if n%compactEvery == 0 {
			compacted := w.rewrite(func(id int) order { return order{id, revisions[id]} })
			w.commit(Upserts, 0, append(compacted, tw.Summary("operation", "replace"))...)
		}
	}
}
