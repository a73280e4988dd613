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
	spans, err := c.file.Spans(ctx, r.eligible)
	if err != nil {
		return nil, err
	}
	var group datafile.Part
	var cutThrough []keyrange.Span
	sure, unsure := roaring.New(), roaring.New()
	for _, span := range spans[r.index] {
		switch group = (datafile.Part{First: group.End(), Rows: span.Rows}); {
		case wanted.Holds(span):
			sure.Or(files.Within(c.rows, group))
		case wanted.Touches(span):
			in, out, err := r.sortPages(ctx, c.in(group), span, wanted)
			if err != nil {
				return nil, err
			}
			sure.Or(in)
			unsure.Or(roaring.AndNot(files.Within(c.rows, group), roaring.Or(in, out)))
			cutThrough = append(cutThrough, span)
		}
	}
	bounds := keyrange.Union(cutThrough)
	found, err := r.keepByRank(ctx, c.with(unsure), r.column, func(ranks []uint64, inside []bool) error {
		for row, rank := range ranks {
			if (rank < bounds.Least || rank > bounds.Most) && (rank != keyrange.Null || !bounds.Nulls) {
				return change.Errorf(change.Damaged,
					"data file %q has values outside the bounds in its own footer: rewrite it, or read the step without parts", c.file.Entry.Path)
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

// sortPages returns the candidates of a row group that their pages' bounds put inside a range, and outside it.
func (r *rangeSplit) sortPages(ctx context.Context, c *candidates, group keyrange.Span, wanted keyrange.Range) (in, out *roaring.Bitmap, _ error) {
	if in, out = roaring.New(), roaring.New(); c.isEmpty() {
		return in, out, nil
	}
	pages, err := c.file.PageStats(ctx, r.column.Schema, c.extent)
	for _, page := range pages {
		span := keyrange.SpanOf(r.column.Fields[0].Type.Kind, page.Stats)
		span.Nulls = span.Nulls && group.Nulls
		switch {
		case span.Least < group.Least || span.Most > group.Most: // a part that goes by the group's bounds would miss its rows
		case wanted.Holds(span):
			in.Or(files.Within(c.rows, page.Rows))
		case !wanted.Touches(span):
			out.Or(files.Within(c.rows, page.Rows))
		}
	}
	return in, out, err
}

// keepByRank is [Diff.keep] for a test of the ranks of one column's values, which marks those that pass.
func (d *Diff) keepByRank(ctx context.Context, c *candidates, one files.Columns, test func(ranks []uint64, passes []bool) error) (*candidates, error) {
	return d.keep(ctx, c, one, func(batch arrow.RecordBatch) ([]bool, error) {
		scratch, passes := buffer.Get(8*int(batch.NumRows())), make([]bool, batch.NumRows())
		defer buffer.Put(scratch)
		ranks := buffer.As[uint64](scratch)
		keyrange.OfRows(ranks, &column.Of(batch)[0])
		return passes, test(ranks, passes)
	})
}
