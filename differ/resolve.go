package differ

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/differ/internal/files"
	"github.com/feedd/feedd/differ/internal/pipeline"
	"github.com/feedd/feedd/differ/internal/plan"
	"github.com/feedd/feedd/differ/internal/project"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile"
)

// A file's rows count as scattered up to one in scatteredShare.
const scatteredShare = 8

// resolve returns an entry's candidates. Either may be nil or empty.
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
	byEquality, err := file.DeletedByEquality(ctx, slices.Concat(common.Equalities(data), own.Equalities(data)))
	if err != nil {
		return nil, err
	}
	c, err := newCandidates(ctx, file, d.view.compared)
	if err != nil {
		return nil, err
	}
	c.rows.AndNot(byPosition)
	c.rows.AndNot(byEquality)
	return d.filter(ctx, c)
}

// changedDeletes returns the rows of a kept file that died, and those that came back.
func (d *Diff) changedDeletes(ctx context.Context, entry plan.Entry, file *files.File) (removed, added *candidates, err error) {
	p, data := d.plan, file.Entry
	before, err := file.Matching(ctx, p.Gone.Equalities(data))
	if err != nil {
		return nil, nil, err
	}
	common, newer := p.Common.Equalities(data), p.New.Equalities(data)
	after, err := file.Matching(ctx, newer)
	if err != nil {
		return nil, nil, err
	}
	gone, fresh := p.Gone.Positions(data), p.New.Positions(data)
	byEquality := !before.Equals(after)
	unchanged := !byEquality && len(gone)+len(fresh) == 0
	// Even if nothing changed, what is remembered of the dead rows moves on to this commit, where that takes no reading.
	always, unknown := file.KnownDeleted(common)
	if len(unknown) > 0 {
		if unchanged {
			return nil, nil, nil
		}
		if always, err = file.DeletedByEquality(ctx, common); err != nil {
			return nil, nil, err
		}
	}
	if dead := always; len(newer) > 0 {
		if !after.IsEmpty() {
			dead = roaring.Or(always, after)
		}
		file.RememberDeleted(slices.Concat(common, newer), dead)
	}
	if unchanged {
		return nil, nil, nil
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
	c, err := newCandidates(ctx, file, d.view.compared)
	if err != nil {
		return nil, err
	}
	rows.RemoveRange(uint64(c.layout.Rows), 1<<32)
	c.rows, c.scattered = rows, byEquality && int64(rows.GetCardinality()) <= c.layout.Rows/scatteredShare+1
	return d.filter(ctx, c)
}

// shareDecoding has candidates that no filter has narrowed yet decoded once for all diffs of the step. Scattered ones have a cache of their own.
func (d *Diff) shareDecoding(ctx context.Context, c *candidates) (err error) {
	if d.request.Beside == nil || c.scattered || c.blanked != nil {
		return nil
	}
	c.layout, err = c.file.Layout(ctx, d.view.ofAllViews)
	c.views = &files.Views{Columns: d.view.ofAllViews, Layout: c.layout, Rows: c.rows}
	return err
}

// inPart returns the candidates that the request's part compares. They count as dense if they fill a stretch of their file.
func (d *Diff) inPart(ctx context.Context, c *candidates) (*candidates, error) {
	if d.portion.compared == nil || c.isEmpty() {
		return c, nil
	}
	c, err := d.portion.compared(ctx, c)
	if err != nil {
		return nil, err
	}
	return c.slice(0, c.count()), nil
}

// filter returns the candidates of the request's part that pass its filter.
func (d *Diff) filter(ctx context.Context, c *candidates) (*candidates, error) {
	c, err := d.inPart(ctx, c)
	if err != nil || c.isEmpty() {
		return c, err
	}
	if err := d.shareDecoding(ctx, c); err != nil || d.request.Filter == nil {
		return c, err
	}
	return d.keep(ctx, c, d.view.filtered, func(_ []uint32, batch arrow.RecordBatch) ([]bool, error) {
		return d.request.Filter.Matches(d.view.filtered.Schema, batch)
	})
}

// rowTest says of each row of a batch whether it passes. It is given their positions too, and is called concurrently.
type rowTest func(positions []uint32, batch arrow.RecordBatch) ([]bool, error)

// keep reads the tested columns alone, so that the others are decoded only for the rows that pass.
func (d *Diff) keep(ctx context.Context, c *candidates, tested files.Columns, test rowTest) (*candidates, error) {
	if c.isEmpty() {
		return c, nil
	}
	columns := tested
	if c.views != nil {
		columns = c.views.Columns
	}
	layout, err := c.file.Layout(ctx, columns)
	if err != nil {
		return nil, err
	}
	list := segments(tested, c)
	passed := make([]*roaring.Bitmap, len(list))
	err = pipeline.Each(ctx, d.segmentsAtOnce(), len(list), func(ctx context.Context, i int) (err error) {
		list[i].layout = layout
		passed[i], err = d.passing(ctx, list[i], tested, test)
		return err
	})
	if err != nil {
		return nil, err
	}
	return c.with(roaring.FastOr(passed...)), nil
}

func (d *Diff) passing(ctx context.Context, c *candidates, tested files.Columns, test rowTest) (*roaring.Bitmap, error) {
	lease, err := d.engine.shared.Work.Reserve(ctx, c.scanBytes())
	if err != nil {
		return nil, err
	}
	defer lease.Release()
	batches := c.batches(ctx, tested.Schema)
	if c.scattered {
		batches = c.file.Pick(ctx, tested, c.layout, c.rows)
	}
	var positions []uint32
	passed, all := roaring.New(), c.rows.ManyIterator()
	for batch, err := range batches {
		if err != nil {
			return nil, err
		}
		positions = slices.Grow(positions[:0], int(batch.NumRows()))[:batch.NumRows()]
		all.NextMany(positions)
		matches, err := test(positions, batch)
		if err != nil {
			return nil, err
		}
		kept := positions[:0]
		for row, matched := range matches {
			if matched {
				kept = append(kept, positions[row])
			}
		}
		passed.AddMany(kept)
	}
	passed.RunOptimize()
	return passed, nil
}

// keyRows returns the rows of an equality delete file, as rows of the table that are null but for the key.
func (d *Diff) keyRows(ctx context.Context, file *files.File) (*candidates, error) {
	if !d.plan.MayMatch(file.Entry) {
		return nil, nil
	}
	c, err := newCandidates(ctx, file, d.view.compared)
	if err != nil {
		return nil, err
	}
	key := d.view.key.FieldIDs
	c.blanked = project.Blank(d.view.delivered.Schema, key)
	if f := d.request.Filter; f != nil && !slices.ContainsFunc(f.FieldIDs(), func(id int) bool { return !slices.Contains(key, id) }) {
		return d.filter(ctx, c)
	}
	return d.inPart(ctx, c)
}

// resolveAll returns the candidates of some entries and of the equality deletes that stand for rows, in the step's order.
func (d *Diff) resolveAll(ctx context.Context, entries []plan.Entry, keyFiles []*table.File) (removed, added []*candidates, err error) {
	total := len(entries) + len(keyFiles)
	removed, added = make([]*candidates, total), make([]*candidates, total)
	err = pipeline.Each(ctx, d.filesAtOnce(), total, func(ctx context.Context, i int) (err error) {
		if i < len(entries) {
			removed[i], added[i], err = d.resolve(ctx, entries[i], d.fileOf(entries[i]))
		} else {
			removed[i], err = d.keyRows(ctx, d.to.File(keyFiles[i-len(entries)]))
		}
		return err
	})
	return slices.DeleteFunc(removed, (*candidates).isEmpty), slices.DeleteFunc(added, (*candidates).isEmpty), err
}
