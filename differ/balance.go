package differ

import (
	"context"
	"math"

	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/match"
	"github.com/feedd/feedd/differ/internal/pipeline"
	"github.com/feedd/feedd/differ/internal/spool"
)

// rowsPerBucket leaves about one row in twenty to sort, if one in a hundred has changed.
const rowsPerBucket = 4

// rowSums is a sum for each of some rows of one side.
type rowSums struct {
	sums    *[]fingerprint.Sum
	removed bool
}

func (a rowSums) Size() int64 { return sizeOf(a.sums) }

func (a rowSums) Release() { fingerprint.Recycle(a.sums) }

// balance drops most of the candidates that cancel, in whatever order a rewrite left them. See [match.Balance].
// It saves the batches as it reads them, so that the rows that are left need not be decoded again.
func (c *comparison) balance(ctx context.Context) error {
	left := c.rowsLeft()
	if !c.mayMostlyCancel(left) {
		return nil
	}
	var tasks []pipeline.Task[rowSums]
	for _, s := range c.sides() {
		for _, g := range s.groups {
			if !g.isEmpty() {
				tasks = append(tasks, c.addendsTask(g.candidates, s.isRemoved))
			}
		}
	}
	buckets := min(left/rowsPerBucket, c.engine.shared.SortBytes/match.BucketBytes, math.MaxInt32) + 1
	release, err := pipeline.Hold(ctx, c.runner, buckets*match.BucketBytes, tasks)
	if err != nil {
		return err
	}
	defer release()
	balance := match.NewBalance(c.space, uint32(buckets))
	defer balance.Close()
	err = runTasks(ctx, c.Diff, tasks, func(next rowSums) error {
		defer next.Release()
		return balance.Add(*next.sums, next.removed)
	})
	if err != nil {
		return err
	}
	for _, s := range c.sides() {
		for _, g := range s.groups {
			uneven, err := balance.Next(uint32(g.count()))
			if err != nil {
				return err
			}
			g.rows = g.positions(uneven)
		}
	}
	return ctx.Err()
}

// mayMostlyCancel reports whether both sides have enough rows that a rewrite may have carried over, of so many in all.
// Those do not include the rows that deletes picked, or that aligning has shown to differ.
func (c *comparison) mayMostlyCancel(all int64) bool {
	const leastShare = 8
	fewest := all
	for _, s := range c.sides() {
		var rewritten int64
		for _, g := range s.groups {
			if g.saved == nil && !g.scattered && !g.isSparse(g.count()) {
				rewritten += g.count()
			}
		}
		fewest = min(fewest, rewritten)
	}
	return !c.small && c.keyFiles == nil && fewest > all/leastShare
}

func (c *comparison) addendsTask(g *candidates, removed bool) pipeline.Task[rowSums] {
	return newTask(g, sumBytes, func(ctx context.Context, emit func(rowSums) error) error {
		var log *column.Log
		if g.saved == nil {
			log = column.NewLog(spool.Space{Disk: c.space.Disk, Group: c.space.Group})
		}
		err := c.hashRows(ctx, g, c.view.compared, removed, func(batch column.Batch, sums *[]fingerprint.Sum) error {
			if log != nil {
				log.Add(batch)
			}
			return emit(rowSums{sums, removed})
		})
		if log != nil && err == nil {
			g.saved = newSaved(g.rows, nil, log)
		}
		return err
	})
}
