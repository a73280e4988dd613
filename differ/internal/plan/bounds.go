package plan

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/format/literal"
	"github.com/feedd/feedd/table"
)

// MayShareKeys is false if the statistics show that an equality delete file matches no row of a data file.
func MayShareKeys(schema *change.Schema, data, deletes *table.File) bool {
	for _, id := range deletes.EqualityIDs {
		a, b := data.Stats(id), deletes.Stats(id)
		// Some writers leave the rows whose enclosing struct is null out of a field's counts.
		if a.Nulls != 0 && b.Nulls != 0 || !slices.ContainsFunc(schema.Fields, func(top change.Field) bool { return top.ID == id }) {
			continue
		}
		kind := kindOf(schema.Fields, id)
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
	switch kind {
	case change.Time, change.Timestamp, change.TimestampTZ, change.TimestampNano, change.TimestampTZNano:
		lower, _ := literal.Integer(stats.Lower)
		upper, _ := literal.Integer(stats.Upper)
		return file.Format != table.ORC && (lower <= -months || upper >= months)
	default:
		return true
	}
}

// IntegerBounds returns the bounds of an int or long column, if the manifest has them.
func IntegerBounds(file *table.File, id int) (least, most int64, ok bool) {
	stats := file.Stats(id)
	least, leastOK := literal.Integer(stats.Lower)
	most, mostOK := literal.Integer(stats.Upper)
	return least, most, leastOK && mostOK && least <= most
}

func kindOf(fields []change.Field, id int) change.Kind {
	for i := range fields {
		if fields[i].ID == id {
			return fields[i].Type.Kind
		}
		if kind := kindOf(fields[i].Type.Fields, id); kind != "" {
			return kind
		}
	}
	return ""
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

// scope is the partitions of some files.
type scope struct {
	plan       *Plan
	partitions map[int][]table.Partition
	// everywhere says that one of the files is an equality delete for all partitions.
	everywhere bool
}

func (p *Plan) scopeOf(files []*table.File) scope {
	s, seen := scope{plan: p, partitions: map[int][]table.Partition{}}, map[partitionID]bool{}
	for _, file := range files {
		s.everywhere = s.everywhere || file.Content == table.EqualityDeletes && p.Unpartitioned(file.SpecID)
		if id := partitionOf(file); !seen[id] {
			seen[id] = true
			s.partitions[file.SpecID] = append(s.partitions[file.SpecID], file.Partition)
		}
	}
	return s
}

// meets reports whether a manifest may have a file in one of the partitions.
func (s scope) meets(manifest *table.Manifest) bool {
	fields := s.plan.Spec(manifest.SpecID).Fields
	return slices.ContainsFunc(s.partitions[manifest.SpecID], func(partition table.Partition) bool {
		if len(manifest.Partitions) != len(fields) || len(partition.Values) != len(fields) {
			return true
		}
		for i, summary := range manifest.Partitions {
			kind, value := s.resultKind(fields[i]), partition.Values[i]
			if (below(kind, value, summary.Lower) || below(kind, summary.Upper, value)) && !below(kind, summary.Upper, summary.Lower) {
				return false
			}
		}
		return true
	})
}

func (s scope) resultKind(field table.SpecField) change.Kind {
	switch name, _, _ := strings.Cut(field.Transform, "["); name {
	case "identity", "truncate":
		return kindOf(s.plan.Schema.Fields, field.SourceID)
	case "bucket", "year", "month", "day", "hour":
		return change.Int
	default:
		return ""
	}
}
