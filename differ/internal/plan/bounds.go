package plan

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/format/literal"
	"github.com/feedd/feedd/table"
)

// MayShareKeys is false if the statistics show that an equality delete file matches no row of a data file.
// Iceberg's Java reader skips those deletes too. Every step must ask, even with both files open, or steps would disagree.
func MayShareKeys(schema *change.Schema, data, deletes *table.File) bool {
	for _, id := range deletes.EqualityIDs {
		a, b := data.Stats(id), deletes.Stats(id)
		// Some writers leave the rows whose enclosing struct is null out of a field's counts.
		top := slices.IndexFunc(schema.Fields, func(field change.Field) bool { return field.ID == id })
		if a.Nulls != 0 && b.Nulls != 0 || top < 0 {
			continue
		}
		kind := schema.Fields[top].Type.Kind
		if !hasExactBounds(kind, data, a) || !hasExactBounds(kind, deletes, b) {
			continue
		}
		if below(kind, a.Upper, b.Lower) || below(kind, b.Upper, a.Lower) {
			// Bounds that contradict themselves prove nothing.
			if !below(kind, a.Upper, a.Lower) && !below(kind, b.Upper, b.Lower) {
				return false
			}
		}
	}
	return true
}

// hasExactBounds is false for the times that writers are known to misstate: ORC's, which may be rounded or in the writer's
// zone, and an imported Parquet file's milliseconds copied as microseconds, which all land within months of 1970.
func hasExactBounds(kind change.Kind, file *table.File, stats table.Stats) bool {
	const months = int64(200 * 24 * time.Hour / time.Microsecond)
	//exhaustive:ignore
	switch kind {
	case change.Time, change.Timestamp, change.TimestampTZ, change.TimestampNano, change.TimestampTZNano:
		lower, _ := literal.Integer(stats.Lower)
		upper, _ := literal.Integer(stats.Upper)
		return file.Format != table.ORC && (lower <= -months || upper >= months)
	default:
		return true
	}
}

// below reports whether one single value is surely less than another.
func below(kind change.Kind, a, b []byte) bool {
	order, known := compareValues(kind, a, b)
	return known && order < 0
}

// compareValues knows only the types whose order every writer agrees on.
func compareValues(kind change.Kind, a, b []byte) (order int, known bool) {
	if a == nil || b == nil {
		return 0, false
	}
	//exhaustive:ignore
	switch kind {
	case change.String, change.Binary, change.Fixed:
		return bytes.Compare(a, b), true
	case change.Date, change.Time, change.Timestamp, change.TimestampTZ, change.TimestampNano, change.TimestampTZNano:
		if len(a) != len(b) { // a date, and the timestamp that it was widened to
			return 0, false
		}
	case change.Int, change.Long:
	default:
		return 0, false
	}
	first, firstOK := literal.Integer(a)
	second, secondOK := literal.Integer(b)
	return cmp.Compare(first, second), firstOK && secondOK
}
