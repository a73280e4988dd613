package differ

import (
	"context"
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/match"
	"github.com/feedd/feedd/differ/internal/pipeline"
)

// alignedSegment is a segment of an old file and its copy in a new one. Rows that are equal at the same place in both are carried over.
type alignedSegment struct {
	// old and fresh are the groups, which are narrowed to the rows that differ, and all is both as they were before.
	old, fresh *candidates
	all        [2]candidates
	changed    match.Bits
	// first is where its rows start in the list of carried rows.
	first int64
}

// align makes the groups of both sides. It reads the segments that a rewrite copied in order
// side by side with their copies, and leaves only the rows that differ as candidates.
func (c *comparison) align(ctx context.Context, removed, added []*candidates) error {
	copies, err := c.findCopies(ctx, removed, added)
	if err != nil {
		return err
	}
	c.preload(removed)
	c.preload(added)
	if c.group(removed, added, copies); len(c.aligned) == 0 {
		return nil
	}
	c.carried = match.NewCarried(c.space)
	tasks := make([]pipeline.Task[rowSums], len(c.aligned))
	for i, a := range c.aligned {
		tasks[i] = newTask(a.old, sumBytes, func(ctx context.Context, emit func(rowSums) error) error { return c.compareSegment(ctx, a, emit) })
		tasks[i].Bytes += a.fresh.scanBytes()
	}
	return runTasks(ctx, c.Diff, tasks, func(next rowSums) error {
		defer next.Release()
		return c.carried.Add(*next.sums)
	})
}

// group cuts the files into segments. A copy is cut where its original is.
func (c *comparison) group(removed, added []*candidates, copies []fileCopy) {
	segmentsOf := map[*candidates][]*candidates{}
	for _, file := range removed {
		segmentsOf[file] = segments(c.view.compared, file)
		c.removed.add(segmentsOf[file]...)
	}
	var carried int64
	for _, file := range added {
		var done int64
		for ; len(copies) > 0 && copies[0].fresh == file; copies = copies[1:] {
			c.added.add(segments(c.view.compared, file.slice(done, copies[0].offset-done))...)
			done = copies[0].offset
			for _, old := range segmentsOf[copies[0].old] {
				fresh := file.slice(done, old.count())
				c.added.add(fresh)
				c.aligned = append(c.aligned, &alignedSegment{old: old, fresh: fresh, all: [2]candidates{*old, *fresh}, first: carried})
				done, carried = done+old.count(), carried+old.count()
			}
		}
		c.added.add(segments(c.view.compared, file.slice(done, file.count()-done))...)
	}
}

// alignedColumns sorts the compared columns, by their indexes, for one [alignedSegment].
type alignedColumns struct {
	// differing are read on both sides. The others are stored alike in both, so those that identify a
	// row are read on one side, and the rest on one side for the rows that differ.
	differing, identifying, rest []int
}

func (c *comparison) sortColumns(ctx context.Context, a *alignedSegment) (sorted alignedColumns, err error) {
	schema, count := c.view.compared.Schema, a.old.count()
	same := make([]bool, len(schema.Fields))
	if old := a.old.slice(0, count); old.extent.Rows == count && a.fresh.extent.Rows == count {
		same, err = old.file.SameColumns(ctx, schema, old.extent, a.fresh.file, a.fresh.extent)
	}
	for i := range same {
		switch {
		case !same[i]:
			sorted.differing = append(sorted.differing, i)
		case !c.view.keyIsInRow() || slices.ContainsFunc(c.view.keyPaths, func(path []int) bool { return path[0] == i }):
			sorted.identifying = append(sorted.identifying, i)
		default:
			sorted.rest = append(sorted.rest, i)
		}
	}
	return sorted, err
}

// places returns where each compared column is among some lists of them. The last place of a column counts.
func places(count int, lists ...[]int) []int {
	found := make([]int, count)
	for place, index := range slices.Concat(lists...) {
		found[index] = place
	}
	return found
}

// compareSegment narrows both groups to the rows that differ, and saves those. For every row it emits the sum that [comparison.survive] takes.
func (c *comparison) compareSegment(ctx context.Context, a *alignedSegment, emit func(rowSums) error) error {
	columns, err := c.sortColumns(ctx, a)
	if err != nil {
		return err
	}
	hasher, fields := c.engine.shared.Hasher, c.view.compared.Fields
	schemaOf := func(indexes []int) *change.Schema { return &change.Schema{Fields: elements(fields, indexes)} }
	// Both of a pair of scans have the differing columns first. A row ID is last among them, and is not compared.
	read, values := slices.Concat(columns.differing, columns.identifying), sort.SearchInts(columns.differing, len(c.view.delivered.Fields))
	oldOrder := places(len(fields), read, columns.differing, columns.rest)
	freshOrder := slices.Clone(oldOrder)
	for place, index := range columns.differing {
		freshOrder[index] = place
	}
	logs, first := []*column.Log{column.NewLog(c.space)}, uint32(0)
	marks, differing, views := []bool(nil), []uint32(nil), make([]column.View, len(fields))
	a.changed = match.NewBits(uint32(a.old.count()))
	for batch, err := range column.Zip(a.fresh.read(ctx, schemaOf(read)), a.old.read(ctx, schemaOf(columns.differing))) {
		if err != nil {
			return err
		}
		marks, differing = slices.Grow(marks[:0], batch.Len)[:batch.Len], differing[:0]
		hasher.Unequal(marks, batch.Columns[:values], batch.Columns[len(read):][:values])
		for row, differs := range marks {
			if differs {
				differing = append(differing, uint32(row))
				a.changed.Add(first + uint32(row))
			}
		}
		if first += uint32(batch.Len); len(differing) > 0 {
			logs[0].Add(batch.Take(differing))
		}
		for place, index := range read {
			views[index] = batch.Columns[place]
		}
		if err := emit(rowSums{sums: c.identify(views, batch.Len)}); err != nil {
			return err
		}
	}
	a.old.rows, a.fresh.rows = a.old.positions(a.changed), a.fresh.positions(a.changed)
	if len(columns.rest) > 0 {
		logs = append(logs, column.NewLog(c.space))
		for batch, err := range a.fresh.read(ctx, schemaOf(columns.rest)) {
			if err != nil {
				return err
			}
			logs[1].Add(batch)
		}
	}
	if a.fresh.saved = newSaved(a.fresh.rows, freshOrder, logs...); a.fresh.saved != nil {
		a.old.saved = &saved{rows: a.old.rows, logs: logs, order: oldOrder}
	}
	return nil
}

// identify returns sums that equal rows share: those of their keys, which are cheaper, if the keys are among their values.
func (c *comparison) identify(columns []column.View, count int) *[]fingerprint.Sum {
	sums := fingerprint.Scratch(count)
	if hasher := c.engine.shared.Hasher; c.view.keyIsInRow() {
		c.view.hashKeys(hasher, *sums, columns)
	} else {
		hasher.Addends(*sums, c.view.values(columns))
	}
	return sums
}

// survive notes a row that was not cancelled, by its sum from [comparison.identify].
func (c *comparison) survive(row, key fingerprint.Sum) {
	if c.view.keyIsInRow() {
		row = key
	}
	c.carried.Survive(row)
}

// restoreCarried makes candidates again of the carried rows that may equal a survivor, since their
// order decides which of them survives. It reports whether there were any, and does so once.
func (c *comparison) restoreCarried(ctx context.Context) (found bool, err error) {
	if c.carried == nil {
		return false, nil
	}
	taken := map[*alignedSegment]match.Bits{}
	err = c.carried.MayEqualSurvivors(ctx, func(at int64) {
		a := c.aligned[sort.Search(len(c.aligned), func(i int) bool { return c.aligned[i].first > at })-1]
		if row := uint32(at - a.first); !a.changed.Has(row) {
			if taken[a] == nil {
				taken[a] = make(match.Bits, len(a.changed))
			}
			taken[a].Add(row)
		}
	})
	for a, rows := range taken {
		for side, g := range [2]*candidates{a.old, a.fresh} {
			g.saved.close()
			g.rows, g.saved = roaring.Or(g.rows, a.all[side].positions(rows)), nil
		}
	}
	c.carried.Close()
	c.carried, c.aligned = nil, nil
	return len(taken) > 0, err
}
