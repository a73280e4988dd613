package lake

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// Wide describes a table of events, in four files, with many columns that are nearly always null. Its one branch is [CopyOnWrite].
type Wide struct{ Rows, Columns int }

// Table returns the table from the cache folder, and writes it there if need be.
func (w Wide) Table(cache string) (Table, error) {
	columns := []string{"id long key", "revision long"}
	for i := len(columns); i < w.Columns; i++ {
		columns = append(columns, fmt.Sprintf("c%d long", i))
	}
	name, options := fmt.Sprintf("wide-%dx%d", w.Rows, w.Columns), tw.Options{Columns: strings.Join(columns, ", ")}
	return cached(cache, name, options, func(r *recorder) {
		files := func(at func(row int) order) (ops []tw.Op) {
			for first := 0; first < w.Rows; first += w.Rows / 4 {
				ops = append(ops, tw.Lazy(func() tw.Op {
					return tw.AppendBatch(eventBatch(r.Schema().Arrow(), w.Rows/4, func(row int) order { return at(first + row) }))
				}))
			}
			return ops
		}
		r.table.Base = r.describe(r.Commit(files(func(id int) order { return order{id, 0} })...), w.Rows)
		r.commit(CopyOnWrite, w.Rows/100, append([]tw.Op{tw.Truncate()}, files(onePercent)...)...)
	})
}

// eventBatch gives each row a value in one of its columns.
func eventBatch(schema *arrow.Schema, rows int, at func(row int) order) arrow.RecordBatch {
	b := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	b.Reserve(rows)
	set := func(column, value int) { b.Field(column).(*array.Int64Builder).Append(int64(value)) }
	for row := range rows {
		o := at(row)
		set(0, o.id)
		set(1, o.revision)
		filled := 2 + int(scramble(o.id, 2)%uint64(schema.NumFields()-2))
		for column := 2; column < schema.NumFields(); column++ {
			if column == filled {
				set(column, o.id%1000)
			} else {
				b.Field(column).AppendNull()
			}
		}
	}
	return b.NewRecordBatch()
}
