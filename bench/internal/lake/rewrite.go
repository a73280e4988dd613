package lake

import (
	"fmt"
	"math/rand/v2"
	"slices"

	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// Merge updates 1% of the rows, deletes 0.5% and inserts 0.5%. As after a join, each new file has rows of all the old ones, in order.
const Merge = "merge"

// Rewrite describes a table of [Orders] with one branch, which is CopyOnWrite or Merge.
type Rewrite struct {
	Rows, FileRows int
	Branch         string
}

// Table returns the table from the cache folder, and writes it there if need be.
func (o Rewrite) Table(cache string) (Table, error) {
	return cached(cache, fmt.Sprintf("%s-%d-by-%d", o.Branch, o.Rows, o.FileRows), tw.Options{Columns: orderColumns}, func(r *recorder) {
		w := ordersWriter{Orders{Rows: o.Rows, FileRows: o.FileRows}, r, rand.New(rand.NewPCG(1, 1))}
		r.table.Base = r.describe(r.Commit(w.files(o.Rows, func(id int) order { return order{id, 0} })...), o.Rows)
		if o.Branch == CopyOnWrite {
			r.commit(CopyOnWrite, o.Rows/100, w.rewrite(onePercent)...)
			return
		}
		ids := w.random.Perm(o.Rows)
		for i, id := range ids {
			if id%200 == 11 {
				ids[i] = o.Rows + id/200
			}
		}
		for file := range slices.Chunk(ids, o.FileRows) {
			slices.Sort(file)
		}
		r.commit(Merge, o.Rows/50, w.rewrite(func(row int) order { return onePercent(ids[row]) })...)
	})
}
