// Package orctest holds the ORC reader against an Arrow file with the same rows.
package orctest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/internal/storage/storagetest"
	"github.com/feedd/feedd/table/datafile/orc"
	"github.com/feedd/feedd/table/datafile/stored"
)

// Expected returns the rows of an Arrow stream, as text.
func Expected(t *testing.T, path string) (rows []string) {
	t.Helper()
	file, err := os.Open(path)
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	reader, err := ipc.NewReader(file)
	require.NoError(t, err)
	defer reader.Release()
	for reader.Next() {
		rows = appendRows(rows, reader.RecordBatch().Columns())
	}
	require.NoError(t, reader.Err())
	return rows
}

// Check reads a file whole, part by part and at scattered rows, from a near and a distant store.
func Check(t *testing.T, path string, expected []string) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	for _, distant := range []bool{false, true} {
		store := storagetest.NewFaulty(storage.Local())
		store.Distant = distant
		source, err := store.Open(t.Context(), path, 0)
		require.NoError(t, err)
		t.Cleanup(func() { _ = source.Close() })
		file, err := orc.Open(t.Context(), source)
		require.NoError(t, err)
		require.EqualValues(t, len(expected), file.Rows())

		selections := []stored.Selection{{From: file.Rows() / 3, To: file.Rows()/3 + file.Rows()/20}}
		if distant {
			selections = append(selections, stored.Selection{To: file.Rows()})
		} else {
			for _, part := range file.Segments() {
				selections = append(selections, stored.Selection{From: part.First, To: part.End()})
			}
		}
		for _, count := range []int{1, 7, 300} {
			rows := roaring.New()
			for range count {
				rows.Add(random.Uint32N(uint32(max(file.Rows(), 1))))
			}
			selections = append(selections, stored.Selection{To: file.Rows(), Rows: rows})
		}
		for _, selection := range selections {
			checkSelection(t, file, selection, 1+random.IntN(len(expected)/2+1), expected)
		}
	}
}

func checkSelection(t *testing.T, file stored.File, selection stored.Selection, batchRows int, expected []string) {
	t.Helper()
	allocator := memory.NewCheckedAllocator(memory.NewGoAllocator())
	var rows []string
	request := stored.Request{Columns: Everything(file.Fields()), Rows: selection, BatchRows: batchRows, Allocator: allocator}
	for batch, err := range file.Read(t.Context(), request) {
		require.NoError(t, err)
		require.LessOrEqual(t, batch.Rows, batchRows)
		columns := make([]arrow.Array, len(batch.Columns))
		for i, data := range batch.Columns {
			columns[i] = array.MakeFromData(data)
		}
		rows = appendRows(rows, columns)
		for _, column := range columns {
			column.Release()
		}
	}
	allocator.AssertSize(t, 0)
	require.EqualValues(t, selection.Count(), len(rows))
	for run := range selection.Runs() {
		for position := run.First; position < run.End(); position, rows = position+1, rows[1:] {
			if rows[0] != expected[position] {
				require.Equal(t, expected[position], rows[0], "row %d", position)
			}
		}
	}
}

// Everything asks for each field that has an Iceberg type, with timestamps in nanoseconds.
func Everything(fields []*stored.Field) (columns []stored.Column) {
	for _, field := range fields {
		column := stored.Column{Field: field, Want: field.Type, Children: Everything(field.Children)}
		switch kind := field.Type.Kind; {
		case kind == "", kind != change.Struct && len(column.Children) < len(field.Children):
			continue
		case kind == change.Timestamp || kind == change.TimestampTZ:
			column.Want.Kind = change.TimestampNano
		}
		columns = append(columns, column)
	}
	return columns
}

func appendRows(rows []string, columns []arrow.Array) []string {
	for i := range columns[0].Len() {
		rows = append(rows, join(len(columns), func(c int) string { return text(columns[c], i) }))
	}
	return rows
}

func join(n int, part func(int) string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = part(i)
	}
	return "(" + strings.Join(parts, " ") + ")"
}

// text spells a value in the same way whatever its width and the names of its fields.
func text(column arrow.Array, i int) string {
	if column.IsNull(i) {
		return "null"
	}
	switch column := column.(type) {
	case *array.Struct:
		return join(column.NumField(), func(field int) string { return text(column.Field(field), i) })
	case array.ListLike:
		start, end := column.ValueOffsets(i)
		return join(int(end-start), func(item int) string { return text(column.ListValues(), int(start)+item) })
	case *array.Timestamp:
		return fmt.Sprint(int64(column.Value(i)))
	case *array.Decimal128:
		return fmt.Sprint(column.Value(i), column.DataType().(*arrow.Decimal128Type).Scale)
	case *array.String:
		return strconv.Quote(column.Value(i))
	default:
		return column.ValueStr(i)
	}
}
