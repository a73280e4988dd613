package table

import "encoding/binary"

// Stats is what a manifest says about one column of one file.
type Stats struct {
	// Lower and Upper are bounds in Iceberg's single-value binary form, or nil. They may be
	// truncated, and have the type that the column had when the file was written.
	Lower, Upper []byte
	// The counts are -1 where unknown. Values includes nulls and NaNs.
	Nulls, NaNs, Values int64
}

// packedStats holds a file's statistics in about as many bytes as its manifest did. Each item is
// a varint of the field ID and statKind, then a varint: a count, or the length of the bound that follows.
type packedStats []byte

type statKind int64

const (
	statValues statKind = iota
	statNulls
	statNaNs
	statLower
	statUpper

	statKindBits = 3
)

func (p packedStats) appendCount(kind statKind, fieldID, count int64) packedStats {
	return binary.AppendVarint(binary.AppendVarint(p, fieldID<<statKindBits|int64(kind)), count)
}

func (p packedStats) appendBound(kind statKind, fieldID int64, bound []byte) packedStats {
	return append(p.appendCount(kind, fieldID, int64(len(bound))), bound...)
}

// Stats returns the statistics of a column. It costs a scan of those of all the file's columns.
func (f *File) Stats(fieldID int) Stats {
	stats := Stats{Nulls: -1, NaNs: -1, Values: -1}
	for rest := f.stats; len(rest) > 0; {
		tag, tagSize := binary.Varint(rest)
		number, numberSize := binary.Varint(rest[tagSize:])
		rest = rest[tagSize+numberSize:]
		kind := statKind(tag & (1<<statKindBits - 1))
		var bound []byte
		if kind >= statLower {
			bound, rest = rest[:number:number], rest[number:]
		}
		if tag>>statKindBits != int64(fieldID) {
			continue
		}
		switch kind {
		case statValues:
			stats.Values = number
		case statNulls:
			stats.Nulls = number
		case statNaNs:
			stats.NaNs = number
		case statLower:
			stats.Lower = bound
		case statUpper:
			stats.Upper = bound
		}
	}
	return stats
}

// StatsLeaveOut reports whether the file has statistics, but none of a column.
func (f *File) StatsLeaveOut(fieldID int) bool {
	stats := f.Stats(fieldID)
	return len(f.stats) > 0 && max(stats.Values, stats.Nulls, stats.NaNs) < 0 && stats.Lower == nil && stats.Upper == nil
}
