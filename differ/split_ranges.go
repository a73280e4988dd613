package differ

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/files"
	"github.com/feedd/feedd/differ/internal/keyrange"
	"github.com/feedd/feedd/differ/internal/pipeline"
	"github.com/feedd/feedd/table/datafile"
	"github.com/feedd/feedd/table/datafile/buffer"
)

// rangeFields returns the columns that have ranks and in which equal rows agree, as do those with one key if that is among their values.
func (d *Diff) rangeFields() (fields []change.Field) {
	if d.keyFiles != nil {
		return nil
	}
	for _, field := range d.view.delivered.Fields {
		if key := d.view.key.FieldIDs; keyrange.HasRanks(field.Type.Kind) && (len(key) == 0 || slices.Contains(key, field.ID)) {
			fields = append(fields, field)
		}
	}
	return fields
}

// hasSeparateBounds reports whether the manifests' bounds would do to split the step by ranges.
func (d *Diff) hasSeparateBounds() bool {
	fields := d.rangeFields()
	columns := make([][]keyrange.Span, len(fields))
	for i, field := range fields {
		for _, entry := range d.plan.Entries {
			span := keyrange.SpanOf(field.Type.Kind, entry.File().Stats(field.ID))
			span.Bytes = files.Weight(entry.File().Size)
			columns[i] = append(columns[i], span)
		}
	}
	return keyrange.Best(columns) >= 0
}

// rangeSplit divides a step by the values of one column.
type rangeSplit struct {
	*Diff
	// column is the one of the eligible columns that separates the files best, and has that index among them.
	eligible, column files.Columns
	index            int
	// spans has the eligible columns' spans for each entry of the plan.
	spans [][][]keyrange.Span
	// own is the range of the request's part.
	own keyrange.Range
}

// findRanges reads every footer. It returns nil if no column's bounds separate the files.
func (d *Diff) findRanges(ctx context.Context) (*rangeSplit, error) {
	fields, entries := d.rangeFields(), d.plan.Entries
	if len(fields) == 0 {
		return nil, nil
	}
	r := &rangeSplit{Diff: d, eligible: columnsOf(fields...), spans: make([][][]keyrange.Span, len(entries))}
	err := pipeline.Each(ctx, d.filesAtOnce(), len(entries), func(ctx context.Context, i int) (err error) {
		r.spans[i], err = d.fileOf(entries[i]).Spans(ctx, r.eligible)
		return err
	})
	if err != nil {
		return nil, err
	}
	columns := make([][]keyrange.Span, len(fields))
	for _, spans := range r.spans {
		for i := range fields {
			columns[i] = append(columns[i], spans[i]...)
		}
	}
	if r.index = keyrange.Best(columns); r.index < 0 {
		return nil, nil
	}
	r.column, r.own = columnsOf(fields[r.index]), keyrange.Cut(columns[r.index], d.request.Part.Index, d.request.Part.Count)
	return r, nil
}

func columnsOf(fields ...change.Field) files.Columns {
	return files.ColumnsOf(&change.Schema{Fields: fields})
}

// portion returns the one that compares and delivers the rows in a range.
func (r *rangeSplit) portion(wanted keyrange.Range) (p portion) {
	for i, entry := range r.plan.Entries {
		if slices.ContainsFunc(r.spans[i][r.index], wanted.Touches) {
			p.entries = append(p.entries, entry)
		}
	}
	p.compared = func(ctx context.Context, c *candidates) (*candidates, error) { return r.within(ctx, c, wanted) }
	return p
}

// within returns the candidates in a range. It reads the column only in the row groups that the range cuts through, or in those pages if the file gives their bounds.
func (r *rangeSplit) within(ctx context.Context, c *candidates, wanted keyrange.Range) (*candidates, error) {
	spans, err := r.finerSpans(ctx, c, wanted)
	if err != nil {
		return nil, err
	}
	var rows datafile.Range
	sure, unsure, ends := roaring.New(), roaring.New(), make([]int64, len(spans))
	for i, span := range spans {
		rows = datafile.Range{First: rows.End(), Rows: span.Rows}
		switch ends[i] = rows.End(); {
		case wanted.Holds(span):
			sure.AddRange(uint64(rows.First), uint64(rows.End()))
		case wanted.Touches(span):
			unsure.AddRange(uint64(rows.First), uint64(rows.End()))
		}
	}
	sure.And(c.rows)
	unsure.And(c.rows)
	found, err := r.keepByRank(ctx, c.with(unsure), r.column, func(positions []uint32, ranks []uint64, inside []bool) error {
		at, _ := slices.BinarySearch(ends, int64(positions[0]))
		for row, rank := range ranks {
			for ends[at] <= int64(positions[row]) {
				at++
			}
			// The part that has this rank may go by the same bounds, and pass over the row.
			if !spans[at].Has(rank) {
				return change.Errorf(change.Damaged,
					"data file %q has values outside the bounds in its own footer or column index: rewrite it, or read the step without parts", c.file.Entry.Path)
			}
			inside[row] = wanted.Has(rank)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	sure.Or(found.rows)
	return c.with(sure), nil
}

// finerSpans returns spans that hold a file's rows in order: its row groups, with pages in place of those in which a range cuts through candidates.
func (r *rangeSplit) finerSpans(ctx context.Context, c *candidates, wanted keyrange.Range) (spans []keyrange.Span, _ error) {
	groups, err := c.file.Spans(ctx, r.eligible)
	if err != nil {
		return nil, err
	}
	var rows datafile.Range
	for _, group := range groups[r.index] {
		rows = datafile.Range{First: rows.End(), Rows: group.Rows}
		if wanted.Holds(group) || !wanted.Touches(group) || c.in(rows).isEmpty() {
			spans = append(spans, group)
			continue
		}
		pages, err := c.file.PageSpans(ctx, r.column, rows, group)
		if err != nil {
			return nil, err
		}
		spans = append(spans, pages...)
	}
	return spans, nil
}

// keepByRank is [Diff.keep] for a test of the ranks of one column's values, which marks those that pass.
func (d *Diff) keepByRank(ctx context.Context, c *candidates, one files.Columns, test func(positions []uint32, ranks []uint64, passes []bool) error,
) (*candidates, error) {
	return d.keep(ctx, c, one, func(positions []uint32, batch arrow.RecordBatch) ([]bool, error) {
		scratch, passes := buffer.Get(8*int(batch.NumRows())), make([]bool, batch.NumRows())
		defer buffer.Put(scratch)
		ranks := buffer.As[uint64](scratch)
		keyrange.OfRows(ranks, &column.Of(batch)[0])
		return passes, test(positions, ranks, passes)
	})
}
