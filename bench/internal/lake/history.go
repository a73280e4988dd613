package lake

import (
	"fmt"

	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// SmallAppends is the one branch of a history table.
const SmallAppends = "small_appends"

const (
	smallAppends, smallAppendRows = 20, 100
	// bulkFiles is the most files that one commit adds, and so the size of most manifests.
	bulkFiles = 1000
)

// History describes a table that has so many snapshots and files at its base, and small appends after it.
type History struct{ Snapshots, Files int }

// Table returns the table from the cache folder, and writes it there if need be.
func (h History) Table(cache string) (Table, error) {
	// The limit on manifests lies beyond the small appends, since a commit that merges them is not small.
	options := tw.Options{Columns: "id long key, note string", MaxManifests: h.Files/bulkFiles + 2*smallAppends}
	return cached(cache, fmt.Sprint("history-", h.Snapshots), options, func(r *recorder) {
		id := 0
		appendRows := func(count int) tw.Op {
			rows := make([]tw.Row, count)
			for i := range rows {
				id++
				rows[i] = tw.Row{"id": id, "note": fmt.Sprint("note ", id)}
			}
			return tw.Append(rows...)
		}
		// The writer's cost for a commit follows the number of live files, so most files come last.
		bulk := (h.Files - h.Snapshots + bulkFiles - 2) / (bulkFiles - 1)
		r.Transaction(func() {
			for range h.Snapshots - bulk - 1 {
				r.Commit(appendRows(1))
			}
			r.Commit(appendRows(1), tw.MergeManifests())
			for range bulk {
				ops := make([]tw.Op, min(bulkFiles, h.Files-id))
				for i := range ops {
					ops[i] = appendRows(1)
				}
				r.Commit(ops...)
			}
		})
		r.table.Base = r.describe(r.Head(), h.Files)
		for range smallAppends {
			r.commit(SmallAppends, smallAppendRows, appendRows(smallAppendRows))
		}
	})
}
