package files

import (
	"context"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/cache"
	"github.com/feedd/feedd/differ/internal/keyrange"
	"github.com/feedd/feedd/table/datafile"
)

// Weight returns a size within bounds that keep the sum of any step's files from overflowing.
func Weight(size int64) uint64 { return uint64(min(max(size, 1), 1<<36)) }

type columnSpans struct {
	cache.Heap
	columns [][]keyrange.Span
}

func (s *columnSpans) Memory() (size int64) {
	for _, spans := range s.columns {
		size += 24 + 40*int64(len(spans))
	}
	return size
}

// Spans returns, for each column, spans that hold the file's rows in order: one for each row group, if the footer counts their rows.
// The result must not be changed.
func (f *File) Spans(ctx context.Context, columns Columns) ([][]keyrange.Span, error) {
	found, err := fromFooter(ctx, f, cache.Facet{Kind: "spans", Columns: columns.Digest}, func(reader *datafile.Reader) (*columnSpans, error) {
		groups, err := reader.Stats(ctx, columns.Schema)
		found := &columnSpans{}
		for _, field := range columns.Fields {
			spans := groupSpans(field, groups, reader.Rows())
			for i := range spans {
				spans[i].Bytes = keyrange.Scale(Weight(f.Entry.Size), uint64(spans[i].Rows), uint64(max(reader.Rows(), 1)))
			}
			found.columns = append(found.columns, spans)
		}
		return found, err
	})
	if err != nil {
		return nil, err
	}
	return found.columns, nil
}

// PageSpans divides the span of one column of a row group into those of its pages, if the file gives their bounds. None reaches beyond the group's.
func (f *File) PageSpans(ctx context.Context, one Columns, rows datafile.Range, group keyrange.Span) ([]keyrange.Span, error) {
	reader, leave, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	pages, err := reader.PageStats(ctx, one.Schema, rows)
	spans, left := make([]keyrange.Span, len(pages)), rows.Rows
	for i, page := range pages {
		span := keyrange.SpanOf(one.Fields[0].Type.Kind, page.Stats)
		if span.Least < group.Least || span.Most > group.Most { // a part that goes by the group's bounds would miss its rows
			span = group
		}
		span.Nulls, span.Rows = span.Nulls && group.Nulls, page.Rows.Rows
		spans[i], left = span, left-span.Rows
	}
	if left != 0 {
		return []keyrange.Span{group}, err
	}
	return spans, err
}

func groupSpans(field change.Field, groups []datafile.GroupStats, rows int64) []keyrange.Span {
	spans, left := make([]keyrange.Span, len(groups)), rows
	for i, group := range groups {
		stats := group.Of(field.ID)
		if spans[i] = keyrange.SpanOf(field.Type.Kind, stats); stats.Values < 0 || stats.Values > left {
			left = -1
		} else {
			spans[i].Rows, left = stats.Values, left-stats.Values
		}
	}
	if left == 0 {
		return spans
	}
	whole := keyrange.Union(spans)
	whole.Rows = rows
	return []keyrange.Span{whole}
}

// RowIDSpans returns bounds that together hold the IDs of all rows of a file with so many: those that it stores, and those that it inherits.
func (f *File) RowIDSpans(ctx context.Context, rows int64) (spans []keyrange.Span, _ error) {
	groups, err := f.Stats(ctx, &change.Schema{Fields: []change.Field{datafile.RowID}})
	inherits := false
	for _, group := range groups {
		// A format without statistics has a nil group, which does not say whether the column is there.
		stats, stored := group[datafile.RowID.ID]
		if stored || group == nil {
			spans = append(spans, keyrange.SpanOf(change.Long, stats))
		}
		inherits = inherits || !stored || stats.Nulls != 0
	}
	if first := f.Entry.FirstRowID; inherits && first >= 0 {
		spans = append(spans, keyrange.Span{Least: keyrange.OfInteger(first), Most: keyrange.OfInteger(first + rows - 1)})
	}
	return spans, err
}
