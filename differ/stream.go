package differ

import (
	"context"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/files"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/match"
	"github.com/feedd/feedd/differ/internal/pipeline"
	"github.com/feedd/feedd/differ/internal/plan"
	"github.com/feedd/feedd/differ/internal/project"
	"github.com/feedd/feedd/differ/internal/spool"
	"github.com/feedd/feedd/internal/panics"
)

// A step with one side is resolved windowFiles files or windowBytes at a time, whichever is less.
const windowFiles, windowBytes = 32, 256 << 20

// resolveAhead yields the candidates of a step with one side, a window at a time, while it resolves the next window.
func (d *Diff) resolveAhead(ctx context.Context, entries []plan.Entry) iter.Seq2[[]*candidates, error] {
	return func(yield func([]*candidates, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		var ahead errgroup.Group
		defer func() {
			cancel()
			_ = ahead.Wait() // nobody wants that window
		}()
		var next []*candidates
		resolveNext := func() error {
			size := windowSize(entries)
			removed, added, err := d.resolveAll(ctx, entries[:size], nil)
			next, entries = append(removed, added...), entries[size:]
			return err
		}
		for err := resolveNext(); ; err = ahead.Wait() {
			window, last := next, len(entries) == 0 || err != nil
			if !last {
				ahead.Go(panics.Task(resolveNext))
			}
			if !yield(window, err) || last {
				return
			}
		}
	}
}

func windowSize(entries []plan.Entry) (size int) {
	for bytes := int64(0); size < min(len(entries), windowFiles) && bytes < windowBytes; size++ {
		bytes += min(max(entries[size].File().Size, 0), windowBytes)
	}
	return size
}

func oneWindow(list []*candidates) iter.Seq2[[]*candidates, error] {
	return func(yield func([]*candidates, error) bool) { yield(list, nil) }
}

// decoded is a batch of rows, or the sums of their keys, or both.
type decoded struct {
	batch arrow.RecordBatch
	keys  *[]fingerprint.Sum
}

func (p decoded) Size() int64 { return sizeOf(p.keys) + column.Size(p.batch) }

func (p decoded) Release() {
	if fingerprint.Recycle(p.keys); p.batch != nil {
		p.batch.Release()
	}
}

func sizeOf(sums *[]fingerprint.Sum) int64 {
	if sums == nil {
		return 0
	}
	return sumBytes * int64(len(*sums))
}

// stream delivers a step that has only removed or only added rows, straight from their files.
func (d *Diff) stream(ctx context.Context, op change.Op, windows iter.Seq2[[]*candidates, error], deliver func(change.Batch) error) error {
	sortBytes := d.engine.shared.SortBytes
	keys := spool.NewSorter[[2]uint64](d.space, sortBytes/files.SmallSortShare)
	use := func(next decoded) error {
		if next.keys != nil {
			for _, key := range *next.keys {
				keys.Add([2]uint64{key.Hi, key.Lo})
			}
		}
		if err := keys.Err(); err != nil || next.batch == nil {
			next.Release()
			return err
		}
		fingerprint.Recycle(next.keys)
		return deliver(uniform(op, next.batch))
	}
	var total int64
	for window, err := range windows {
		if err != nil {
			return err
		}
		d.preload(window)
		var tasks []pipeline.Task[decoded]
		for _, c := range segments(d.view.delivered, window...) {
			skip := min(max(d.request.Skip-d.counts.Rows()-total, 0), c.count())
			if total += c.count(); !d.wants(op) {
				skip = c.count()
			}
			if skip < c.count() || len(d.view.key.FieldIDs) > 0 {
				tasks = append(tasks, d.streamTask(c, op, skip))
			}
		}
		if len(d.view.key.FieldIDs) > 0 {
			if total > d.engine.smallRows {
				keys.Borrow(sortBytes / 4)
			}
			keys.Expect(total)
		}
		if err := runTasks(ctx, d, tasks, use); err != nil {
			return err
		}
	}
	d.count(op, total)
	var err error
	d.counts.DuplicateKeys, err = match.Duplicates(ctx, keys)
	return err
}

// streamUnpaired delivers the candidates of both sides as they are.
func (d *Diff) streamUnpaired(ctx context.Context, removed, added []*candidates, deliver func(change.Batch) error) error {
	for _, c := range slices.Concat(removed, added) {
		c.scattered = false // or the cache would decide where batches are cut
	}
	if err := d.stream(ctx, change.OpDelete, oneWindow(removed), deliver); err != nil {
		return err
	}
	return d.stream(ctx, change.OpInsert, oneWindow(added), deliver)
}

// streamTask reads no more than the keys if all rows are skipped.
func (d *Diff) streamTask(c *candidates, op change.Op, skipped int64) pipeline.Task[decoded] {
	schema, ids, hasher := d.view.delivered.Schema, d.view.key.FieldIDs, d.engine.shared.Hasher
	if skipped == c.count() {
		schema, c.views = project.Only(schema, ids), nil
	}
	paths, _ := project.Paths(schema, ids)
	remembers := d.engine.shared.Following && skipped < c.count()
	return newTask(c, c.rowBytes()+sumBytes, func(ctx context.Context, emit func(decoded) error) error {
		var total fingerprint.Sum
		skip := skipped
		for batch, err := range c.batches(ctx, schema) {
			if err != nil {
				return err
			}
			var next decoded
			count := batch.NumRows()
			if len(paths) > 0 {
				next.keys = fingerprint.Scratch(int(count))
				identifyKeys(hasher, *next.keys, column.Of(batch), paths)
			}
			if remembers {
				total = total.Plus(hasher.Total(column.BatchOf(batch)))
			}
			if skip == 0 {
				batch.Retain()
				next.batch = batch
			} else if skip < count {
				next.batch = batch.NewSlice(skip, count)
			}
			skip = max(skip-count, 0)
			if err := emit(next); err != nil {
				return err
			}
		}
		if remembers {
			d.remember(c, op == change.OpDelete, total)
		}
		return nil
	})
}

// uniform returns a batch of inserts or of deletes, which takes over the rows.
func uniform(op change.Op, rows arrow.RecordBatch) change.Batch {
	batch := change.Batch{Ops: slices.Repeat([]change.Op{op}, int(rows.NumRows()))}
	if op == change.OpDelete {
		batch.Before = rows
	} else {
		batch.After = rows
	}
	return batch
}

func (d *Diff) count(op change.Op, rows int64) {
	switch {
	case !d.wants(op):
	case op == change.OpInsert:
		d.counts.Inserts += rows
	case op == change.OpUpdate:
		d.counts.Updates += rows
	default:
		d.counts.Deletes += rows
	}
}
