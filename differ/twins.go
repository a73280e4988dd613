package differ

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/match"
	"github.com/feedd/feedd/differ/internal/pipeline"
	"github.com/feedd/feedd/differ/internal/project"
	"github.com/feedd/feedd/table/datafile"
)

// twin is an old file's candidates, and as many consecutive ones of a new file that seem to be
// their copy, as an update leaves them. A wrong guess costs time alone.
type twin struct {
	old, fresh *candidates
	// offset is the number of the first copy among the new file's candidates.
	offset uint32

	// unlike is set once so many rows differ that the two are better compared like any others.
	unlike atomic.Bool
	// changed has the rows that are left to compare, numbered as the old file's candidates.
	changed match.Bits
	// The twin's rows start at firstCarried in the list of all, and its changed ones at firstHeld in the stores.
	firstCarried, firstHeld int64
	// widened says that changed has rows that the stores lack.
	widened bool
}

// ends is what a file's first and last candidates are known by.
type ends struct {
	*candidates
	first, last fingerprint.Sum
	// longestPart counts rows.
	longestPart int64
}

// splitsLike reports whether a new file is cheap to read in the parts of an old one. A file has unusually
// long parts if a read must decode all that comes before it, which for many short reads takes quadratic time.
func (e ends) splitsLike(old ends) bool {
	const usualRows = 1 << 17
	return e.longestPart <= max(usualRows, 2*old.longestPart)
}

// findTwins returns them in the order of the new rows. An old file is in one at most.
func (d *Diff) findTwins(ctx context.Context, removed, added []*candidates) ([]*twin, error) {
	// Below this share of a small step, the pages that a look at a file's ends decodes are most of it.
	const leastShare = 4
	isSlight := func(c *candidates) bool {
		return c.scattered || c.isSparse(int64(c.count())) || int64(c.count()) < d.engine.smallRows/leastShare
	}
	removed, added = slices.DeleteFunc(slices.Clone(removed), isSlight), slices.DeleteFunc(slices.Clone(added), isSlight)
	if len(removed) == 0 || len(added) == 0 || d.keyFiles != nil || d.isSmall(removed, added) {
		return nil, nil
	}
	p := prober{Diff: d, columns: d.view.telling(), old: map[fingerprint.Sum][]ends{}}
	fresh, err := p.begin(ctx, removed, added)
	if err != nil {
		return nil, err
	}
	found := make([][]*twin, len(added))
	err = pipeline.Each(ctx, d.fileLimits(), len(added), probeBytes, func(ctx context.Context, i int) (err error) {
		found[i], err = p.follow(ctx, fresh[i])
		return err
	})
	taken := map[*candidates]bool{}
	return slices.DeleteFunc(slices.Concat(found...), func(t *twin) (again bool) {
		again, taken[t.old] = taken[t.old], true
		return again
	}), err
}

func probeBytes(int) int64 { return 2 << 20 }

// telling returns a few columns that are likely to tell rows apart.
func (v *view) telling() *change.Schema {
	const keyless = 3
	fields := v.compared.Schema.Fields
	switch {
	case v.key.Source == change.KeyFromRowLineage:
		fields = fields[len(fields)-1:]
	case v.keyPaths != nil:
		return project.Only(v.compared.Schema, v.key.FieldIDs)
	}
	return &change.Schema{ID: v.compared.Schema.ID, Fields: fields[:min(len(fields), keyless)]}
}

// prober looks at single rows.
type prober struct {
	*Diff
	columns *change.Schema
	// old has the old files by their first row.
	old map[fingerprint.Sum][]ends
}

// begin notes the ends of the old files, and returns those of the new ones.
func (p *prober) begin(ctx context.Context, removed, added []*candidates) ([]ends, error) {
	files := slices.Concat(removed, added)
	all := make([]ends, len(files))
	err := pipeline.Each(ctx, p.fileLimits(), len(files), probeBytes, func(ctx context.Context, i int) (err error) {
		all[i].candidates = files[i]
		for _, part := range files[i].layout.Parts {
			all[i].longestPart = max(all[i].longestPart, part.Rows)
		}
		all[i].first, all[i].last, err = p.look(ctx, files[i], 0, files[i].count()-1)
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
func (p *prober) follow(ctx context.Context, fresh ends) (twins []*twin, err error) {
	fresh.file.Use()
	defer fresh.file.Leave()
	for offset, tries := uint32(0), p.old[fresh.first]; len(tries) > 0; {
		old := tries[0]
		if tries = tries[1:]; old.count() > fresh.count()-offset || !fresh.splitsLike(old) {
			continue
		}
		end := offset + old.count()
		last, next := fresh.last, fresh.last
		if end < fresh.count() {
			if last, next, err = p.look(ctx, fresh.candidates, end-1, end); err != nil {
				return nil, err
			}
		}
		if last == old.last {
			twins = append(twins, &twin{old: old.candidates, fresh: fresh.candidates, offset: offset})
			offset, tries = end, p.old[next]
		}
	}
	return twins, nil
}

// look returns the sums of two candidates, which are in order or the same.
func (p *prober) look(ctx context.Context, c *candidates, first, second uint32) (a, b fingerprint.Sum, err error) {
	var sums []fingerprint.Sum
	for batch, err := range c.file.Read(ctx, p.columns, datafile.Part{}, roaring.BitmapOf(c.position(first), c.position(second))) {
		if err != nil {
			return a, b, err
		}
		more := make([]fingerprint.Sum, batch.NumRows())
		p.engine.shared.Hasher.Rows(more, column.Of(batch))
		sums = append(sums, more...)
	}
	return sums[0], sums[len(sums)-1], nil
}
