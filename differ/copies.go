package differ

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/pipeline"
	"github.com/feedd/feedd/differ/internal/project"
)

// fileCopy is an old file's candidates, and as many consecutive ones of a new file that start
// and end like them, as an update leaves them. A wrong guess costs time alone.
type fileCopy struct {
	old, fresh *candidates
	// offset is the number of the copy's first row among the new file's candidates.
	offset int64
}

// ends is what a file's first and last candidates are known by.
type ends struct {
	*candidates
	first, last fingerprint.Sum
	// longestSegment counts rows.
	longestSegment int64
}

// splitsLike reports whether a new file is cheap to read in the segments of an old one. A file has unusually
// long segments if a read must decode all that comes before it, which for many short reads takes quadratic time.
func (e ends) splitsLike(old ends) bool {
	const usualRows = 1 << 17
	return e.longestSegment <= max(usualRows, 2*old.longestSegment)
}

// findCopies returns them in the order of the new rows. An old file is in one at most.
func (c *comparison) findCopies(ctx context.Context, removed, added []*candidates) ([]fileCopy, error) {
	// Below this share of a small step, the pages that a look at a file's ends decodes are most of it.
	const leastShare = 4
	isSlight := func(file *candidates) bool {
		return file.scattered || file.isSparse(file.count()) || file.count() < c.engine.smallRows/leastShare
	}
	removed, added = slices.DeleteFunc(slices.Clone(removed), isSlight), slices.DeleteFunc(slices.Clone(added), isSlight)
	if len(removed) == 0 || len(added) == 0 || c.keyFiles != nil || c.small {
		return nil, nil
	}
	p := copyFinder{Diff: c.Diff, columns: c.view.identifying(), old: map[fingerprint.Sum][]ends{}}
	fresh, err := p.begin(ctx, removed, added)
	if err != nil {
		return nil, err
	}
	found := make([][]fileCopy, len(added))
	err = pipeline.Each(ctx, c.filesAtOnce(), len(added), func(ctx context.Context, i int) (err error) {
		found[i], err = p.follow(ctx, fresh[i])
		return err
	})
	taken := map[*candidates]bool{}
	return slices.DeleteFunc(slices.Concat(found...), func(next fileCopy) (again bool) {
		again, taken[next.old] = taken[next.old], true
		return again
	}), err
}

// identifying returns a few columns that are likely to tell rows apart.
func (v *view) identifying() *change.Schema {
	const keyless = 3
	fields := v.compared.Fields
	switch {
	case v.key.Source == change.KeyFromRowLineage:
		fields = fields[len(fields)-1:]
	case v.keyPaths != nil:
		return project.Only(v.compared.Schema, v.key.FieldIDs)
	}
	return &change.Schema{ID: v.compared.ID, Fields: fields[:min(len(fields), keyless)]}
}

// copyFinder reads only single rows.
type copyFinder struct {
	*Diff
	columns *change.Schema
	// old has the old files by their first row.
	old map[fingerprint.Sum][]ends
}

// begin notes the ends of the old files, and returns those of the new ones.
func (p *copyFinder) begin(ctx context.Context, removed, added []*candidates) ([]ends, error) {
	files := slices.Concat(removed, added)
	all := make([]ends, len(files))
	err := pipeline.Each(ctx, p.filesAtOnce(), len(files), func(ctx context.Context, i int) (err error) {
		all[i].candidates = files[i]
		for _, segment := range files[i].layout.Segments {
			all[i].longestSegment = max(all[i].longestSegment, segment.Rows)
		}
		all[i].first, all[i].last, err = p.hashTwo(ctx, files[i], 0, files[i].count()-1)
		return err
	})
	const mostTries = 2
	for _, file := range all[:len(removed)] {
		if alike := p.old[file.first]; len(alike) < mostTries {
			p.old[file.first] = append(alike, file)
		}
	}
	return all[len(removed):], err
}

// follow walks a new file for as long as it is one old file after another.
func (p *copyFinder) follow(ctx context.Context, fresh ends) (copies []fileCopy, err error) {
	for offset, tries := int64(0), p.old[fresh.first]; len(tries) > 0; {
		old := tries[0]
		if tries = tries[1:]; old.count() > fresh.count()-offset || !fresh.splitsLike(old) {
			continue
		}
		end := offset + old.count()
		last, next := fresh.last, fresh.last
		if end < fresh.count() {
			if last, next, err = p.hashTwo(ctx, fresh.candidates, end-1, end); err != nil {
				return nil, err
			}
		}
		if last == old.last {
			copies = append(copies, fileCopy{old.candidates, fresh.candidates, offset})
			offset, tries = end, p.old[next]
		}
	}
	return copies, nil
}

// hashTwo returns the sums of two candidates, which are in order or the same.
func (p *copyFinder) hashTwo(ctx context.Context, c *candidates, first, second int64) (a, b fingerprint.Sum, err error) {
	var sums []fingerprint.Sum
	for batch, err := range column.ScanOf(c.file.Scan(ctx, p.columns, roaring.BitmapOf(c.position(first), c.position(second)))) {
		if err != nil {
			return a, b, err
		}
		more := make([]fingerprint.Sum, batch.Len)
		p.engine.shared.Hasher.Rows(more, batch.Columns)
		sums = append(sums, more...)
	}
	return sums[0], sums[len(sums)-1], nil
}
