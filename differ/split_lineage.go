package differ

import (
	"context"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/feedd/feedd/differ/internal/files"
	"github.com/feedd/feedd/differ/internal/keyrange"
	"github.com/feedd/feedd/differ/internal/pipeline"
	"github.com/feedd/feedd/table/datafile"
)

var rowIDs = columnsOf(datafile.RowID)

// withSameRowIDs returns the portion of a step whose rows cancel by their values, and pair by their IDs.
//
// Equal rows lie in one range, but an update may have moved a row to another. So the part compares a wider
// range, which has every row with the ID of one of its own, and therefore the equals of those too.
func (r *rangeSplit) withSameRowIDs(ctx context.Context) (portion, error) {
	ids, outside, err := r.ownRowIDs(ctx)
	if err != nil {
		return portion{}, err
	}
	var mu sync.Mutex
	wider := r.own
	err = pipeline.Each(ctx, r.filesAtOnce(), len(outside), func(ctx context.Context, i int) error {
		moved, err := r.withRowIDs(ctx, outside[i], ids)
		if err != nil {
			return err
		}
		return r.visitRanks(ctx, moved, r.column, &mu, func(ranks []uint64) { wider = wider.With(slices.Min(ranks)).With(slices.Max(ranks)) })
	})
	p := r.portion(wider)
	if wider != r.own {
		p.delivered = r.portion(r.own).compared
	}
	return p, err
}

// ownRowIDs returns the ranks of the IDs of the rows in the part's range, and each file's other rows.
// It counts dead rows too, which spares reading every file's deletes and at worst widens the range.
func (r *rangeSplit) ownRowIDs(ctx context.Context) (ids *roaring64.Bitmap, outside []*candidates, err error) {
	var all []*files.File
	for _, entry := range r.plan.Entries {
		// The two snapshots may give the rows of one file different IDs.
		if all = append(all, r.fileOf(entry)); entry.Kept() && entry.From.FirstRowID != entry.To.FirstRowID {
			all = append(all, r.from.File(entry.From))
		}
	}
	var mu sync.Mutex
	ids, outside = roaring64.New(), make([]*candidates, len(all))
	err = pipeline.Each(ctx, r.filesAtOnce(), len(all), func(ctx context.Context, i int) error {
		c, err := newCandidates(ctx, all[i], r.view.compared)
		if err != nil {
			return err
		}
		inside, err := r.within(ctx, c, r.own)
		if err != nil {
			return err
		}
		outside[i] = c.with(roaring.AndNot(c.rows, inside.rows))
		return r.visitRanks(ctx, inside, rowIDs, &mu, ids.AddMany)
	})
	ids.Remove(keyrange.Null) // rows without an ID pair with none
	return ids, outside, err
}

// withRowIDs returns the candidates that have one of some IDs. It reads none if the file's bounds rule them out.
func (d *Diff) withRowIDs(ctx context.Context, c *candidates, ids *roaring64.Bitmap) (*candidates, error) {
	if c.isEmpty() || ids.IsEmpty() {
		return nil, nil
	}
	spans, err := c.file.RowIDSpans(ctx, c.layout.Rows)
	if err != nil || !slices.ContainsFunc(spans, func(s keyrange.Span) bool { return ids.Contains(s.Least) || ids.Rank(s.Most) != ids.Rank(s.Least) }) {
		return nil, err
	}
	least, most := ids.Minimum(), ids.Maximum()
	return d.keepByRank(ctx, c, rowIDs, func(_ []uint32, ranks []uint64, found []bool) error {
		for row, id := range ranks {
			found[row] = id >= least && id <= most && ids.Contains(id)
		}
		return nil
	})
}

// visitRanks reads one column of the candidates, and holds a lock while it visits the ranks of each batch.
func (d *Diff) visitRanks(ctx context.Context, c *candidates, one files.Columns, mu *sync.Mutex, visit func([]uint64)) error {
	_, err := d.keepByRank(ctx, c, one, func(_ []uint32, ranks []uint64, _ []bool) error {
		mu.Lock()
		defer mu.Unlock()
		visit(ranks)
		return nil
	})
	return err
}
