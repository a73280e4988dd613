package table

import (
	"bytes"
	"math"
	"path"

	"github.com/feedd/feedd/change"
)

// Format is the format of a data or delete file, in lower case.
type Format string

// The formats that Iceberg defines.
const (
	Parquet Format = "parquet"
	Avro    Format = "avro"
	ORC     Format = "orc"
	Puffin  Format = "puffin"
)

// Content says what a file's rows mean. The numbers are the spec's.
type Content uint8

// The kinds of content. A deletion vector is PositionDeletes in the [Puffin] format.
const (
	Data Content = iota
	PositionDeletes
	EqualityDeletes
)

// File is a live data or delete file. Its identity is its Path, Sequence and Offset.
type File struct {
	Path    string
	Format  Format
	Content Content
	// Sequence is the data sequence number, which decides what deletes apply.
	Sequence int64
	// Rows and Size are what the manifest states. Some writers misstate them.
	Rows, Size int64
	SpecID     int
	Partition  Partition
	// EqualityIDs are the fields by which an equality delete file matches rows.
	EqualityIDs []int
	// ReferencedFile, if set, is the only data file that these position deletes apply to.
	ReferencedFile string
	// Offset and Length place a deletion vector in its Puffin file.
	Offset, Length int64
	// FirstRowID is the row ID of position 0, or -1 in a file without row lineage.
	FirstRowID int64

	stats packedStats
}

// IsVector reports whether the file is a deletion vector.
func (f *File) IsVector() bool { return f.Content == PositionDeletes && f.Format == Puffin }

// FilePathID is the field ID of the paths in a position delete file.
const FilePathID = math.MaxInt32 - 101

// Target returns the only data file that position deletes apply to, or "" if they may apply to any of their partition.
func (f *File) Target() string {
	if f.Content != PositionDeletes {
		return ""
	}
	if f.ReferencedFile != "" {
		return f.ReferencedFile
	}
	if paths := f.Stats(FilePathID); bytes.Equal(paths.Lower, paths.Upper) {
		// Bounds that were cut short are equal too.
		switch target := string(paths.Lower); path.Ext(target) {
		case ".parquet", ".orc", ".avro":
			return target
		}
	}
	return ""
}

// CheckTarget refuses position deletes that are listed in another partition than their target, since readers disagree on them.
func (f *File) CheckTarget(target *File) error {
	if f.SpecID == target.SpecID && f.Partition.key == target.Partition.key {
		return nil
	}
	return change.Errorf(change.Damaged, "delete file %q names data file %q, but is listed in another partition: "+
		"rewrite the table's deletes, and start from a later snapshot", f.Path, target.Path)
}

// Partition is a file's partition tuple.
type Partition struct {
	// Values has an entry for each field of the file's spec, in Iceberg's single-value
	// binary form and in the type that the column had then. Nil is null.
	Values [][]byte

	key string
}

// Key is equal for two partitions of one spec exactly if their values are, even if a column was widened in between.
func (p Partition) Key() string { return p.key }
