package datafile

import (
	"math"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

// The reserved fields that a scan's schema may hold, with their IDs from the spec.
var (
	// RowID is a row's lineage: the stored value, else the file's first row ID plus its position, else null.
	RowID = change.Field{ID: math.MaxInt32 - 107, Name: "_row_id", Type: change.Type{Kind: change.Long}}
	// FilePath and Pos are the columns of a position delete file. They are never null.
	FilePath = change.Field{ID: table.FilePathID, Name: "file_path", Required: true, Type: change.Type{Kind: change.String}}
	Pos      = change.Field{ID: math.MaxInt32 - 102, Name: "pos", Required: true, Type: change.Type{Kind: change.Long}}
)
