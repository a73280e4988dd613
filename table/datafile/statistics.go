package datafile

import (
	"context"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile/stored"
)

// GroupStats is what a file itself says about one group of its rows, by field ID.
type GroupStats map[int]table.Stats

// Of returns the statistics of one field, which may be unknown.
func (g GroupStats) Of(fieldID int) table.Stats {
	if stats, ok := g[fieldID]; ok {
		return stats
	}
	return table.Stats{Nulls: -1, NaNs: -1, Values: -1}
}

// Stats returns the footer's statistics of the schema's fields, for groups that together hold every row. It decodes no row.
func (r *Reader) Stats(ctx context.Context, schema *change.Schema) (groups []GroupStats, err error) {
	summarized, ok := r.file.(stored.Summarized)
	if !ok || r.Rows() == 0 {
		return []GroupStats{nil}, nil
	}
	err = r.guard(func() error {
		targets, _, err := r.plan(schema)
		if err != nil {
			return err
		}
		ids, fields := unconverted(targets)
		found, err := summarized.Statistics(ctx, fields)
		for _, columns := range found {
			group := GroupStats{}
			for i, c := range columns {
				group[ids[i]] = statsOf(c)
			}
			groups = append(groups, group)
		}
		return err
	})
	return groups, err
}

func statsOf(s stored.Statistics) table.Stats {
	return table.Stats{Lower: s.Lower, Upper: s.Upper, Nulls: s.Nulls, NaNs: -1, Values: s.Values}
}

// PageStats is what a file itself says about one column of the rows of a page.
type PageStats struct {
	Rows Range
	table.Stats
}

// PageStats is [Reader.Stats] for the pages of a schema's one primitive, in the groups that overlap some rows. A file need not have any.
func (r *Reader) PageStats(ctx context.Context, schema *change.Schema, rows Range) (pages []PageStats, err error) {
	summarized, ok := r.file.(stored.Summarized)
	if !ok {
		return nil, nil
	}
	err = r.guard(func() error {
		targets, _, err := r.plan(schema)
		_, fields := unconverted(targets)
		if err != nil || len(fields) != 1 {
			return err
		}
		found, err := summarized.PageStatistics(ctx, fields[0], rows)
		for _, page := range found {
			pages = append(pages, PageStats{Range{First: page.First, Rows: page.Values}, statsOf(page.Statistics)})
		}
		return err
	})
	return pages, err
}

// unconverted returns the primitives outside lists and maps whose stored values are the table's, or were only widened.
func unconverted(targets []target) (ids []int, fields []*stored.Field) {
	for _, t := range targets {
		if t.stored == nil {
			continue
		}
		switch have, want := t.stored.Type, t.field.Type; {
		case want.Kind == change.Struct:
			innerIDs, inner := unconverted(t.children)
			ids, fields = append(ids, innerIDs...), append(fields, inner...)
		case want.IsNested() || want.Kind == change.Variant:
		case have.Kind == want.Kind, have.Kind == change.Int && want.Kind == change.Long, have.Kind == change.Float && want.Kind == change.Double:
			ids, fields = append(ids, t.field.ID), append(fields, t.stored)
		}
	}
	return ids, fields
}
