package parquet

import (
	"context"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table/datafile/stored"
)

// Statistics implements [stored.Summarized]. Few scans need them, so it parses the footer again.
func (f *file) Statistics(ctx context.Context, fields []*stored.Field) (groups [][]stored.Statistics, err error) {
	data, err := f.footerBytes(ctx)
	if err != nil {
		return nil, err
	}
	t := newThrift(data)
	for id := range t.fields() {
		if id != 4 {
			continue
		}
		for range t.items() {
			chunks := parseGroupStatistics(t)
			if len(chunks) != len(f.leaves) {
				continue // Open allows that only in a group without rows
			}
			group := make([]stored.Statistics, len(fields))
			for i, field := range fields {
				leaf := field.Handle.(shape).leaf
				group[i] = chunks[leaf.column]
				group[i].Lower, group[i].Upper = leaf.singleValue(group[i].Lower), leaf.singleValue(group[i].Upper)
			}
			groups = append(groups, group)
		}
	}
	if t.failed {
		return nil, stored.Damaged("its footer cannot be parsed")
	}
	return groups, nil
}

func parseGroupStatistics(t *thrift) (chunks []stored.Statistics) {
	for id := range t.fields() {
		if id != 1 {
			continue
		}
		for range t.items() {
			chunk := stored.Statistics{Nulls: -1}
			for id := range t.fields() {
				if id == 3 {
					parseChunkStatistics(t, &chunk)
				}
			}
			chunks = append(chunks, chunk)
		}
	}
	return chunks
}

// parseChunkStatistics passes over the deprecated min and max, which were ordered as signed bytes.
func parseChunkStatistics(t *thrift, into *stored.Statistics) {
	for id := range t.fields() {
		switch id {
		case 5:
			into.Values = t.int64()
		case 12:
			for id := range t.fields() {
				switch id {
				case 3:
					into.Nulls = t.int64()
				case 5:
					into.Upper = t.binary()
				case 6:
					into.Lower = t.binary()
				}
			}
		}
	}
}

// singleValue returns a bound in Iceberg's binary form, or nil for a type that is not stored in that form or order.
func (e *element) singleValue(plain []byte) []byte {
	switch {
	case len(plain) == 0, e.width() != 0 && len(plain) != e.width(), e.unknownOrder, e.unsigned, e.physical == typeInt96, e.unit == millis:
		return nil
	case e.kind() == change.Time && e.unit != micros:
		return nil
	case e.logical == logicalDecimal && (e.physical == typeInt32 || e.physical == typeInt64):
		plain = slices.Clone(plain)
		slices.Reverse(plain)
	case e.logical == logicalDecimal && e.physical != typeFixed:
		return nil // writers have ordered these as unsigned bytes
	}
	return plain
}
