package differ

import (
	"context"
	"slices"

	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/files"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/pipeline"
	"github.com/feedd/feedd/table/datafile"
)

const (
	// remoteFiles and remoteSegments are how many files to open and segments to read at once where each costs a round trip.
	remoteFiles, remoteSegments = 32, 16
	// maxOutput is the most that a task may make ahead of its turn.
	maxOutput = 16 << 20
	// sumBytes is the size of a [fingerprint.Sum].
	sumBytes = 16
)

func (d *Diff) filesAtOnce() int {
	if d.to.Remote() {
		return max(d.engine.threads, remoteFiles)
	}
	return d.engine.threads
}

func (d *Diff) segmentsAtOnce() int {
	if d.to.Remote() {
		return max(d.engine.threads, remoteSegments)
	}
	return 2*d.engine.threads - 1
}

// runTasks is [pipeline.Run] for one pass over some files.
func runTasks[T pipeline.Item](ctx context.Context, d *Diff, tasks []pipeline.Task[T], use func(T) error) error {
	defer d.from.Unload()
	defer d.to.Unload()
	return pipeline.Run(ctx, d.runner, tasks, use)
}

// newTask returns a task that scans the candidates, and emits about so many bytes for each.
func newTask[T pipeline.Item](c *candidates, rowBytes int64, run func(ctx context.Context, emit func(T) error) error) pipeline.Task[T] {
	return pipeline.Task[T]{Bytes: c.scanBytes(), Output: min(rowBytes*c.count(), maxOutput), Run: run}
}

// scanBytes returns the memory that scanning the candidates takes.
func (c *candidates) scanBytes() int64 {
	footprint := c.layout.Footprint
	if c.cached {
		footprint.Pages = 0
	}
	return footprint.Scan(c.count())
}

// rowBytes is about what one decoded row takes, with the room that buffers leave.
func (c *candidates) rowBytes() int64 { return c.layout.Footprint.Row * 5 / 4 }

// preload has each remote file of which nearly every page is about to be read fetched whole, in few requests.
func (d *Diff) preload(list []*candidates) {
	const pickedShare = 1000 // one row in so many leaves hardly a page unread
	if !d.to.Remote() || d.request.Skip > 0 || len(d.view.delivered.Fields) < len(d.request.Schema.Fields) {
		return
	}
	for _, c := range list {
		isLeftOut := func(segment datafile.Range) bool {
			return int64(c.rows.CardinalityInRange(uint64(segment.First), uint64(segment.End()))) <= segment.Rows/pickedShare
		}
		size, all := c.file.Entry.Size, c.layout.Segments
		if len(all) > 1 && size > 0 && size <= files.MaxPreloadBytes && !c.scattered && c.blanked == nil && !slices.ContainsFunc(all, isLeftOut) {
			c.file = c.file.Preloading()
		}
	}
}

// hashRows scans the candidates, and visits each batch with the addends of its rows, which visit recycles.
func (d *Diff) hashRows(ctx context.Context, c *candidates, columns files.Columns, removed bool, visit func(column.Batch, *[]fingerprint.Sum) error) error {
	var total fingerprint.Sum
	for batch, err := range c.scan(ctx, columns) {
		if err != nil {
			return err
		}
		sums := fingerprint.Scratch(batch.Len)
		total = total.Plus(d.engine.shared.Hasher.Addends(*sums, d.view.values(batch.Columns)))
		if err := visit(batch, sums); err != nil {
			return err
		}
	}
	d.remember(c, removed, total)
	return nil
}

// remember keeps a file's total up to date for the check of its compaction, given the total of the candidates.
func (d *Diff) remember(c *candidates, removed bool, total fingerprint.Sum) {
	switch {
	case !d.engine.shared.Following || c.blanked != nil:
	case removed:
		c.file.TakeFromTotal(d.view.delivered, c.rows, total)
	default:
		c.file.AddToTotal(d.view.delivered, c.rows, total)
	}
}
