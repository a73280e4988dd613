package filter

import (
	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

// extent is what some rows can hold in one column. It may claim too much, never too little.
type extent struct {
	nulls, nans bool
	// values says that there may be others than nulls and NaNs, all of them in the span.
	values bool
	span   span
}

func (t *test) meets(e extent) bool {
	return e.nulls && t.null ||
		e.nans && t.family == floats && t.scaled[1].contains(nanRank) ||
		e.values && e.span.meets(t.values)
}

// mayMatch asks evidence about each test whose field the schema has, with a type that fits.
func (f *Filter) mayMatch(schema *change.Schema, evidence func(t *test, field *change.Field, nested bool) bool) bool {
	return f.root.holds(func(t *test) bool {
		field, indexes := locate(schema.Fields, t.fieldID)
		if field == nil || field.Type.Kind == change.Unknown {
			return t.null
		}
		if actual, _ := familyOf(field.Type.Kind); actual == opaque || t.family != opaque && !t.compares(field.Type) {
			return true
		}
		return evidence(t, field, len(indexes) > 1)
	})
}

// MayMatchPartition reports whether a row of a partition, read in the given schema, could match.
func (f *Filter) MayMatchPartition(spec table.Spec, schema *change.Schema, partition table.Partition) bool {
	return len(partition.Values) != len(spec.Fields) || f.mayMatch(schema, func(t *test, field *change.Field, _ bool) bool {
		for i, value := range partition.Values {
			if spec.Fields[i].SourceID == field.ID && !t.meetsPartition(field, spec.Fields[i].Transform, value) {
				return false
			}
		}
		return true
	})
}

// MayMatchStats reports whether a row could match, if the statistics of some rows of a data file are right.
func (f *Filter) MayMatchStats(schema *change.Schema, format table.Format, stats func(fieldID int) table.Stats) bool {
	return f.mayMatch(schema, func(t *test, field *change.Field, nested bool) bool {
		return t.meets(extentOfStats(field.Type.Kind, format, stats(field.ID), nested))
	})
}

func extentOfStats(kind change.Kind, format table.Format, stats table.Stats, nested bool) extent {
	// Some writers leave the rows whose enclosing struct is null out of a field's counts.
	e := extent{nulls: nested || stats.Nulls != 0, nans: stats.NaNs != 0, values: true, span: between(kind, stats.Lower, stats.Upper)}
	if stats.Values > 0 && stats.Nulls == stats.Values {
		e.nans, e.values = false, false
	}
	if f, unit := familyOf(kind); (f == instants || f == clocks) && unit != day {
		e.span = distrustTimes(e.span, format)
	}
	return e
}

// distrustTimes allows for the bounds that imported files and ORC files are known to have.
func distrustTimes(s span, format table.Format) span {
	if s.low == "" || s.high == "" {
		return span{}
	}
	low, high := numberOf(s.low), numberOf(s.high)
	// A Parquet footer's milliseconds, copied as if they were microseconds, all land within months of 1970.
	if months := times(200, day); low.CmpAbs(months) < 0 && high.CmpAbs(months) < 0 {
		return span{}
	}
	// ORC's statistics are rounded to milliseconds, and may be in the writer's time zone.
	if format == table.ORC {
		return span{numberKey(plus(low, -day)), numberKey(plus(high, day))}
	}
	return s
}
