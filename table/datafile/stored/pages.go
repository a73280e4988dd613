package stored

import "context"

// Paged is a [File] that knows the size and the place of its pages without decoding them.
type Paged interface {
	// Footprint estimates the memory of a scan of some columns.
	Footprint(columns []Column) Footprint
	// Pages returns, for each column, the pages that hold a range of rows.
	Pages(ctx context.Context, columns []Column, rows Range) ([]Pages, error)
}

// Footprint is an estimate of the memory that a scan takes, in bytes.
type Footprint struct {
	// Pages is for the pages and dictionaries that are open at once, and Row for each row of a batch.
	Pages, Row int64
}

// Pages is all that decides the values of one column in a range of rows.
// Two with the same layout, and the same bytes in their extents, hold the same values.
type Pages struct {
	// Layout describes the column's type and codec, and the size and the rows of each extent.
	Layout  string
	Extents []Extent
}

// Extent is a range of a file's bytes.
type Extent struct{ Offset, Size int64 }
