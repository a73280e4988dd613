package parquet

import (
	"cmp"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
)

// WriteTable writes some of a batch's rows as a whole Iceberg data file: the schema's columns and no others.
func WriteTable(out io.Writer, schema *change.Schema, batch arrow.RecordBatch, rows []int, groupRows int) error {
	fields := newNode(change.Type{Kind: change.Struct, Fields: schema.Fields}, false, 0, 0).children
	w, err := newWriter(out, "table", structNode(schema.Fields), fields)
	if err != nil {
		return err
	}
	for group := range slices.Chunk(rows, groupRows) {
		err := w.addRows(0, len(group), func(field, from, to int) {
			for _, row := range group[from:to] {
				fields[field].add(batch.Column(field), row, row+1, 0)
			}
		})
		if err = cmp.Or(err, w.endGroup()); err != nil {
			return err
		}
	}
	return w.close()
}
