// Package stored is the contract between package datafile and the reader of one file format.
//
// A reader describes the columns that its file holds, and decodes those it is
// asked for. It knows nothing of the table: datafile matches columns to the
// table's fields, fills in the missing ones, widens types, names the file in
// errors and turns a panic into an error.
package stored

import (
	"context"
	"iter"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/change"
)

// The limits that every format keeps.
const (
	// MaxRows is the most rows that a file may hold.
	MaxRows = math.MaxUint32
	// MaxRowBytes is the most that one column of one row may take once decoded.
	MaxRowBytes = 256 << 20
	// MaxBlockBytes is the most that a page or block may take, compressed or not.
	MaxBlockBytes = 512 << 20
	// BatchBytes is the size past which a batch ends early. A single row may exceed it.
	BatchBytes = 16 << 20
)

// NoID is the ID of a field for which the file records none.
const NoID = math.MinInt

// File is an open file of one format. It is safe for concurrent use, and does not own its storage.
type File interface {
	// Rows is the true count.
	Rows() int64
	// Segments cuts the rows into ranges that are cheap to read on their own. It depends on the file's bytes alone.
	Segments() []Range
	// Fields lists the top-level columns.
	Fields() []*Field
	// Read yields exactly the selected rows, in order, in batches of at least one row.
	Read(ctx context.Context, request Request) iter.Seq2[Batch, error]
}

// Summarized is a [File] whose footer has statistics.
type Summarized interface {
	// Statistics returns those of some primitives outside lists and maps, for each group of rows.
	Statistics(ctx context.Context, fields []*Field) ([][]Statistics, error)
	// PageStatistics returns those of one such primitive's pages, in the groups that overlap some rows and have any.
	PageStatistics(ctx context.Context, field *Field, rows Range) ([]PageStatistics, error)
}

// PageStatistics describes one column of as many rows as it has values, from the first on.
type PageStatistics struct {
	First int64
	Statistics
}

// Statistics describes one column of one group of rows.
type Statistics struct {
	// Lower and Upper are in Iceberg's single-value form of the field's type, or nil.
	Lower, Upper []byte
	// Nulls is -1 where unknown. Values includes them.
	Nulls, Values int64
}

// Field is a column of the file, or a part of one.
type Field struct {
	ID   int
	Name string
	// Type is the nearest Iceberg type, without Fields. Its Kind is "" where there is none.
	// A decimal's Precision is 0 where the file leaves precision and scale to the reader.
	Type change.Type
	// Children holds a struct's fields, a list's element, or a map's key and value.
	// A variant stored as a plain struct of "metadata" and "value" may be described as that struct.
	Children []*Field
	// Handle is for the format's own use.
	Handle any
}

// Column asks for one field.
type Column struct {
	Field *Field
	// Want is the table's type. A reader may ignore it and yield Field.Type; it matters
	// where the file leaves a choice, such as the unit of a timestamp.
	Want change.Type
	// Children holds the chosen fields of a struct, in any order and perhaps none.
	// A list always has its one, and a map its two.
	Children []Column
}

// Request says what to read.
type Request struct {
	// Columns has at least one column, and no field twice.
	Columns []Column
	// Rows lies within the file and is not empty.
	Rows Selection
	// BatchRows is the most rows in a batch.
	BatchRows int
	Allocator memory.Allocator
}

// Batch holds an array for each column of the request. The reader releases them when the loop body returns.
//
// An array has offset 0. A primitive's type is Field.Type.Arrow() or Want.Arrow(). A struct, list or map is an
// Arrow struct, list or map of its Column's Children, whose names and metadata do not matter. A field of a null
// struct is null, and a null list or map is empty. A variant is a struct of binary metadata and value.
type Batch struct {
	Rows    int
	Columns []arrow.ArrayData
}

// Release releases every column that is there.
func (b Batch) Release() {
	for _, column := range b.Columns {
		if column != nil {
			column.Release()
		}
	}
}

// Damaged returns the error for a file that breaks its format.
func Damaged(format string, args ...any) error {
	return change.Errorf(change.Damaged, format, args...)
}

// Unsupported returns the error for a file that is past a limit, or uses a feature that feedd refuses.
func Unsupported(format string, args ...any) error {
	return change.Errorf(change.Unsupported, format, args...)
}

// RowTooLarge returns the error for a row that is past [MaxRowBytes].
func RowTooLarge() error {
	return Unsupported("one row holds more than the limit of %d MiB in a column; leave that column out", MaxRowBytes>>20)
}

// Encrypted returns the error for a file that is encrypted.
func Encrypted() error {
	return Unsupported("it is encrypted, and feedd does not read encrypted files")
}
