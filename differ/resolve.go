package differ

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/feedd/feedd/differ/internal/files"
	"github.com/feedd/feedd/differ/internal/pipeline"
	"github.com/feedd/feedd/differ/internal/plan"
	"github.com/feedd/feedd/differ/internal/project"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile"
)

// A file's rows count as scattered up to one in scatteredShare.
const scatteredShare = 8

// resolve returns an entry's candidates. Either is nil if it has no rows.
func (d *Diff) resolve(ctx context.Context, entry plan.Entry, file *files.File) (removed, added *candidates, err error) {
	if skip, err := d.filterSkips(ctx, file); skip || err != nil {
		return nil, nil, err
	}
	switch {
	case entry.To == nil:
		removed, err = d.live(ctx, file, d.plan.Gone)
	case entry.From == nil:
		added, err = d.live(ctx, file, d.plan.New)
	default:
		return d.changedDeletes(ctx, entry, file)
	}
	return removed, added, err
}

// filterSkips reports whether both the manifest and the file's own footer say that the filter leaves none of its rows.
func (d *Diff) filterSkips(ctx context.Context, file *files.File) (bool, error) {
	if !d.plan.SaysNoMatch(file.Entry) {
		return false, nil
	}
	groups, err := file.Stats(ctx, d.view.filtered.Schema)
	return !slices.ContainsFunc(groups, func(group datafile.GroupStats) bool {
		return d.request.Filter.MayMatchStats(d.request.Schema, file.Entry.Format, group.Of)
	}), err
}

// fileOf returns the entry's file in To if it is there, and else in From.
func (d *Diff) fileOf(entry plan.Entry) *files.File {
	if entry.To != nil {
		return d.to.File(entry.To)
	}
	return d.from.File(entry.From)
}

// live returns the rows of a file that one snapshot has, given the deletes that only that snapshot has.
func (d *Diff) live(ctx context.Context, file *files.File, own *plan.Deletes) (*candidates, error) {
	data, common := file.Entry, d.plan.Common
	byPosition, err := file.DeletedByPosition(ctx, slices.Concat(common.Positions(data), own.Positions(data)))
	if err != nil {
		return nil, err
	}
	byEquality, err := file.DeletedByEquality(ctx, plan.Merge(common.Equalities(data), own.Equalities(data)))
	if err != nil {
		return nil, err
	}
	layout, err := file.Layout(ctx)
	if err != nil {
		return nil, err
	}
	rows := allRows(layout)
	rows.AndNot(byPosition)
	rows.AndNot(byEquality)
	return d.filter(ctx, &candidates{file: file, layout: layout, rows: rows})
}

func allRows(layout *files.Layout) *roaring.Bitmap {
	rows := roaring.New()
	rows.AddRange(0, uint64(layout.Rows))
	return rows
}

// changedDeletes returns the rows of a kept file that died, and those that came back.
func (d *Diff) changedDeletes(ctx context.Context, entry plan.Entry, file *files.File) (removed, added *candidates, err error) {
	p, data := d.plan, file.Entry
	before, err := file.Matching(ctx, p.Gone.Equalities(data))
	if err != nil {
		return nil, nil, err
	}
	after, err := file.Matching(ctx, p.New.Equalities(data))
	if err != nil {
		return nil, nil, err
	}
	gone, fresh := p.Gone.Positions(data), p.New.Positions(data)
	if before.Equals(after) && len(gone)+len(fresh) == 0 {
		return nil, nil, nil
	}
	byEquality := !before.Equals(after)
	common := p.Common.Equalities(data)
	always, err := file.DeletedByEquality(ctx, common)
	if err != nil {
		return nil, nil, err
	}
	if newer := p.New.Equalities(data); len(newer) > 0 {
		file.RememberDeleted(plan.Merge(common, newer), roaring.Or(always, after))
	}
	for _, side := range []struct {
		dead *roaring.Bitmap
		own  []*table.File
	}{{before, gone}, {after, fresh}} {
		byPosition, err := file.DeletedByPosition(ctx, slices.Concat(p.Common.Positions(data), side.own))
		if err != nil {
			return nil, nil, err
		}
		side.dead.Or(byPosition)
		side.dead.AndNot(always)
	}
	old := file
	if entry.From != entry.To {
		old = d.from.File(entry.From) // its row IDs may differ
	}
	if removed, err = d.picked(ctx, old, roaring.AndNot(after, before), byEquality); err != nil {
		return nil, nil, err
	}
	added, err = d.picked(ctx, file, roaring.AndNot(before, after), byEquality)
	return removed, added, err
}

func (d *Diff) picked(ctx context.Context, file *files.File, rows *roaring.Bitmap, byEquality bool) (*candidates, error) {
	if rows.IsEmpty() {
		return nil, nil
	}
	layout, err := file.Layout(ctx)
	if err != nil {
		return nil, err
	}
	rows.RemoveRange(uint64(layout.Rows), 1<<32)
	scattered := byEquality && int64(rows.GetCardinality()) <= layout.Rows/scatteredShare+1
	return d.filter(ctx, &candidates{file: file, layout: layout, rows: rows, scattered: scattered})
}

// filter reads the filter's columns alone, so that the others are decoded only for the rows that pass.
func (d *Diff) filter(ctx context.Context, c *candidates) (*candidates, error) {
	if d.request.Filter != nil {
		var parts []datafile.Part
		var rows []*roaring.Bitmap
		for part, share := range c.parts(d.view.filtered) {
			parts, rows = append(parts, part), append(rows, share)
		}
		cost := func(i int) int64 {
			return max(c.bytesToRead(parts[i], rows[i], false), scanBytes(d.view.filtered, parts[i]))
		}
		err := pipeline.Each(ctx, d.partLimits(), len(parts), cost, func(ctx context.Context, i int) (err error) {
			rows[i], err = d.passing(ctx, c, parts[i], rows[i])
			return err
		})
		if err != nil {
			return nil, err
		}
		c.rows = roaring.FastOr(rows...)
	}
	if c.rows.IsEmpty() {
		return nil, nil
	}
	return c, nil
}

func (d *Diff) passing(ctx context.Context, c *candidates, part datafile.Part, rows *roaring.Bitmap) (*roaring.Bitmap, error) {
	passed, positions := roaring.New(), rows.Iterator()
	for batch, err := range c.read(ctx, d.view.filtered, part, rows) {
		if err != nil {
			return nil, err
		}
		matches, err := d.request.Filter.Matches(d.view.filtered.Schema, batch)
		if err != nil {
			return nil, err
		}
		for _, matched := range matches {
			if position := positions.Next(); matched {
				passed.Add(position)
			}
		}
	}
	passed.RunOptimize()
	return passed, nil
}

// keyRows returns the rows of an equality delete file, as rows of the table that are null but for the key.
func (d *Diff) keyRows(ctx context.Context, file *files.File) (*candidates, error) {
	if !d.plan.MayMatch(file.Entry) {
		return nil, nil
	}
	layout, err := file.Layout(ctx)
	if err != nil || layout.Rows == 0 {
		return nil, err
	}
	key := d.view.key.FieldIDs
	c := &candidates{file: file, layout: layout, rows: allRows(layout), blanked: project.Blank(d.view.delivered, key)}
	if f := d.request.Filter; f != nil && !slices.ContainsFunc(f.FieldIDs(), func(id int) bool { return !slices.Contains(key, id) }) {
		return d.filter(ctx, c)
	}
	return c, nil
}

// resolveAll returns the candidates of both sides, in the step's order.
func (d *Diff) resolveAll(ctx context.Context, open *openFiles) (removed, added []*candidates, err error) {
	entries := d.plan.Entries
	total := len(entries) + len(d.keyFiles)
	removed, added = make([]*candidates, total), make([]*candidates, total)
	cost := func(i int) int64 {
		if i < len(entries) {
			return d.resolveBytes(entries[i])
		}
		return openBytes
	}
	err = pipeline.Each(ctx, d.fileLimits(), total, cost, func(ctx context.Context, i int) (err error) {
		if i >= len(entries) {
			removed[i], err = d.keyRows(ctx, d.to.File(d.keyFiles[i-len(entries)]))
			return err
		}
		file := d.fileOf(entries[i])
		file.Use()
		defer file.Leave()
		removed[i], added[i], err = d.resolve(ctx, entries[i], file)
		if removed[i] != nil || added[i] != nil {
			open.keep(file)
		}
		return err
	})
	isNil := func(c *candidates) bool { return c == nil }
	return slices.DeleteFunc(removed, isNil), slices.DeleteFunc(added, isNil), err
}
