package differ

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/files"
	"github.com/feedd/feedd/differ/internal/keyrange"
	"github.com/feedd/feedd/differ/internal/pipeline"
	"github.com/feedd/feedd/differ/internal/plan"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile"
)

// rangeFields returns the columns in which rows that cancel or pair are equal, and whose bounds are exact in every format.
func (d *Diff) rangeFields() (fields []change.Field) {
	if d.keyFiles != nil || d.view.key.Source == change.KeyFromRowLineage {
		return nil
	}
	for _, field := range d.view.delivered.Fields {
		ordered := slices.Contains([]change.Kind{change.Int, change.Long, change.Date, change.String}, field.Type.Kind)
		if key := d.view.key.FieldIDs; ordered && (len(key) == 0 || slices.Contains(key, field.ID)) {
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
			span := spanOf(field, entry.File().Stats(field.ID))
			span.Bytes = weightOf(entry.File())
			columns[i] = append(columns[i], span)
		}
	}
	return keyrange.Best(columns) >= 0
}

// splitByRanges returns no narrowing if no column's bounds separate the files.
func (d *Diff) splitByRanges(ctx context.Context) ([]plan.Entry, narrowing, error) {
	fields, entries := d.rangeFields(), d.plan.Entries
	if len(fields) == 0 {
		return nil, nil, nil
	}
	byEntry := make([][][]keyrange.Span, len(entries))
	err := pipeline.Each(ctx, d.filesAtOnce(), len(entries), func(ctx context.Context, i int) (err error) {
		byEntry[i], err = d.footerSpans(ctx, d.fileOf(entries[i]), fields)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	columns := make([][]keyrange.Span, len(fields))
	for _, spans := range byEntry {
		for i := range fields {
			columns[i] = append(columns[i], spans[i]...)
		}
	}
	best := keyrange.Best(columns)
	if best < 0 {
		return nil, nil, nil
	}
	share := keyrange.Cut(columns[best], d.request.Part.Index, d.request.Part.Count)
	var own []plan.Entry
	for i, entry := range entries {
		if slices.ContainsFunc(byEntry[i][best], share.Touches) {
			own = append(own, entry)
		}
	}
	return own, func(ctx context.Context, c *candidates) (*candidates, error) {
		return d.within(ctx, c, fields[best], share)
	}, nil
}

// footerSpans returns, for each field, spans that hold the file's rows in order: one for each row group, if the footer counts their rows.
func (d *Diff) footerSpans(ctx context.Context, file *files.File, fields []change.Field) ([][]keyrange.Span, error) {
	layout, err := file.Layout(ctx, d.view.compared)
	if err != nil {
		return nil, err
	}
	groups, err := file.Stats(ctx, &change.Schema{Fields: fields})
	columns := make([][]keyrange.Span, len(fields))
	for i, field := range fields {
		columns[i] = groupSpans(field, groups, layout.Rows)
		for j := range columns[i] {
			columns[i][j].Bytes = keyrange.Scale(weightOf(file.Entry), uint64(columns[i][j].Rows), uint64(max(layout.Rows, 1)))
		}
	}
	return columns, err
}

func groupSpans(field change.Field, groups []datafile.GroupStats, rows int64) []keyrange.Span {
	spans, left := make([]keyrange.Span, len(groups)), rows
	for i, group := range groups {
		stats := group.Of(field.ID)
		if spans[i] = spanOf(field, stats); stats.Values < 0 || stats.Values > left {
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

func spanOf(field change.Field, stats table.Stats) keyrange.Span {
	rank := func(bound []byte) (uint64, bool) {
		switch {
		case field.Type.Kind == change.String:
			return keyrange.OfText(bound), bound != nil
		case len(bound) == 4 || len(bound) == 8:
			return rankOfInteger(bound), true
		}
		return 0, false
	}
	least, hasLeast := rank(stats.Lower)
	most, hasMost := rank(stats.Upper)
	if !hasLeast || !hasMost || least > most {
		return keyrange.Unknown()
	}
	return keyrange.Span{Least: least, Most: most, Nulls: stats.Nulls != 0}
}

// rankOfInteger takes 4 or 8 bytes, as both Iceberg's bounds and Arrow's arrays have them.
func rankOfInteger(value []byte) uint64 {
	if len(value) == 4 {
		return keyrange.OfInteger(int64(int32(binary.LittleEndian.Uint32(value))))
	}
	return keyrange.OfInteger(int64(binary.LittleEndian.Uint64(value)))
}

// within returns the candidates in a range. It reads the field only in the row groups that the range cuts through.
func (d *Diff) within(ctx context.Context, c *candidates, field change.Field, share keyrange.Range) (*candidates, error) {
	spans, err := d.footerSpans(ctx, c.file, []change.Field{field})
	if err != nil {
		return nil, err
	}
	var group datafile.Part
	var cutThrough []keyrange.Span
	sure, unsure := roaring.New(), roaring.New()
	for _, span := range spans[0] {
		switch group = (datafile.Part{First: group.End(), Rows: span.Rows}); {
		case share.Holds(span):
			sure.Or(files.Within(c.rows, group))
		case share.Touches(span):
			unsure.Or(files.Within(c.rows, group))
			cutThrough = append(cutThrough, span)
		}
	}
	bounds := keyrange.Union(cutThrough)
	found, err := d.keep(ctx, c.with(unsure), files.ColumnsOf(&change.Schema{Fields: []change.Field{field}}), func(batch arrow.RecordBatch) ([]bool, error) {
		values, own := &column.Of(batch)[0], make([]bool, batch.NumRows())
		for row := range own {
			rank, null := rankAt(values, row)
			if null && !bounds.Nulls || !null && (rank < bounds.Least || rank > bounds.Most) {
				return nil, change.Errorf(change.Damaged,
					"data file %q has values outside the bounds in its own footer: rewrite it, or read the step without parts", c.file.Entry.Path)
			}
			own[row] = share.Has(rank)
		}
		return own, nil
	})
	if err != nil {
		return nil, err
	}
	sure.Or(found.rows)
	return c.with(sure), nil
}

func rankAt(values *column.View, row int) (rank uint64, null bool) {
	switch {
	case values.IsNull(row):
		return keyrange.Null, true
	case values.Shape == column.Bytes:
		return keyrange.OfText(values.Values[values.Offsets[row]:values.Offsets[row+1]]), false
	}
	return rankOfInteger(values.Values[row*values.Width:][:values.Width]), false
}
