package differ

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/files"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/pipeline"
	"github.com/feedd/feedd/table"
)

// compactionCheck subtracts the total of the removed rows' hashes from that of the added ones.
type compactionCheck struct {
	*Diff
	tasks      []pipeline.Task[subtotal]
	difference fingerprint.Sum
}

// subtotal is one batch's share of the difference, and its keys if its file is being indexed.
type subtotal struct {
	sum     fingerprint.Sum
	keys    *[]fingerprint.Sum
	indexer *files.Indexer
}

func (s subtotal) Size() int64 { return sizeOf(s.keys) }

func (s subtotal) Release() { fingerprint.Recycle(s.keys) }

// changesNothing reports whether a commit that calls itself a compaction has the same rows on both sides.
// It neither sorts nor spills rows, and reads none whose total is remembered.
func (d *Diff) changesNothing(ctx context.Context, removed, added []*candidates) (bool, error) {
	if !d.plan.IsCompaction() || d.keyFiles != nil || countOf(removed) != countOf(added) {
		return false, nil
	}
	var like *table.File
	if d.engine.shared.Following && !d.request.Upsert {
		like, _ = d.engine.latestEqualityDelete(ctx, d.request.To) // without it, the cache is only colder
	}
	k := compactionCheck{Diff: d}
	for _, c := range removed {
		k.addFile(c, true, nil)
	}
	for _, c := range added {
		k.addFile(c, false, like)
	}
	err := runTasks(ctx, d, k.tasks, func(next subtotal) error {
		defer next.Release()
		if k.difference = k.difference.Plus(next.sum); next.indexer != nil {
			next.indexer.Add(ctx, *next.keys)
		}
		return nil
	})
	return k.difference == fingerprint.Sum{}, err
}

// addFile starts from the file's remembered total, if fewer rows have to be read to correct that than the file has.
// Like, if set, is an equality delete file for whose successors the file should be indexed.
func (k *compactionCheck) addFile(c *candidates, removed bool, like *table.File) {
	known := c.file.Total(k.view.delivered)
	missing, extra := c.with(roaring.AndNot(c.rows, known.Rows)), c.with(roaring.AndNot(known.Rows, c.rows))
	if missing.count()+extra.count() < c.count() {
		k.difference = k.difference.Plus(signed(known.Sum, removed))
		k.addRows(missing, removed, false, nil)
		k.addRows(extra, !removed, true, nil)
		return
	}
	var indexer *files.Indexer
	if like != nil && c.count() == c.layout.Rows {
		indexer = c.file.Indexer(like, k.view.delivered.Schema, c.layout.Rows, k.space)
	}
	k.addRows(c.with(c.rows), removed, false, indexer)
}

// addRows adds the tasks that read some rows. Dead says that they are no longer among the file's candidates.
func (k *compactionCheck) addRows(c *candidates, subtract, dead bool, indexer *files.Indexer) {
	c.scattered = c.scattered || c.file.IsCached(k.view.delivered, c.layout, c.rows)
	k.preload([]*candidates{c})
	for _, c := range segments(k.view.delivered, c) {
		k.tasks = append(k.tasks, newTask(c, sumBytes, func(ctx context.Context, emit func(subtotal) error) error {
			return k.hashRows(ctx, c, k.view.delivered, dead, func(batch column.Batch, sums *[]fingerprint.Sum) error {
				var total fingerprint.Sum
				for _, sum := range *sums {
					total = total.Plus(sum)
				}
				if indexer == nil {
					fingerprint.Recycle(sums)
					return emit(subtotal{sum: signed(total, subtract)})
				}
				k.engine.shared.Hasher.Keys(*sums, batch.Columns, indexer.Paths)
				return emit(subtotal{signed(total, subtract), sums, indexer})
			})
		}))
	}
}

func signed(sum fingerprint.Sum, negative bool) fingerprint.Sum {
	if negative {
		return fingerprint.Sum{}.Minus(sum)
	}
	return sum
}
