package differ

import (
	"context"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/match"
	"github.com/feedd/feedd/differ/internal/project"
	"github.com/feedd/feedd/differ/internal/spool"
	"github.com/feedd/feedd/table/datafile"
)

// decoded is a batch of rows, or the sums of their keys, or both.
type decoded struct {
	batch arrow.RecordBatch
	keys  *[]fingerprint.Sum
}

func (p decoded) Size() (size int64) {
	if p.keys != nil {
		size = 16 * int64(len(*p.keys))
	}
	if p.batch != nil {
		size += column.Size(p.batch)
	}
	return size
}

func (p decoded) Release() {
	if p.keys != nil {
		fingerprint.Recycle(p.keys)
	}
	if p.batch != nil {
		p.batch.Release()
	}
}

// stream delivers a step that has only removed or only added rows, straight from their files.
func (d *Diff) stream(ctx context.Context, op change.Op, files iter.Seq2[opened, error], deliver func(change.Batch) error) error {
	keys := spool.NewSorter[[2]uint64](d.engine.shared.Spill)
	defer keys.Close()
	if ahead := d.engine.ahead; ahead.TryReserve(keys.BufferBytes()) {
		defer ahead.Release(keys.BufferBytes())
	} else {
		keys.Economize()
	}
	var total int64
	prepare := func(c *candidates, part datafile.Part, rows *roaring.Bitmap) partWork[decoded] {
		count := int64(rows.GetCardinality())
		skip := min(max(d.request.Skip-total, 0), count)
		if total += count; !d.wants(op) {
			skip = count
		}
		return d.streamPart(c, part, rows, skip)
	}
	for next, err := range readParts(ctx, d, files, prepare) {
		if err != nil {
			return err
		}
		if next.keys != nil {
			for _, key := range *next.keys {
				keys.Add([2]uint64{key.Hi, key.Lo})
			}
		}
		if err = keys.Err(); err == nil && next.batch != nil {
			err = deliver(uniform(op, next.batch))
		}
		if err != nil {
			return err
		}
	}
	d.count(op, total)
	var err error
	d.counts.DuplicateKeys, err = match.Duplicates(ctx, keys)
	return err
}

// streamPart reads no more of the rows to skip than their keys.
func (d *Diff) streamPart(c *candidates, part datafile.Part, rows *roaring.Bitmap, skip int64) partWork[decoded] {
	schema, ids := d.view.delivered, d.view.key.FieldIDs
	if skip == int64(rows.GetCardinality()) {
		if len(ids) == 0 {
			return partWork[decoded]{}
		}
		schema = project.Only(schema, ids)
	}
	paths, _ := project.Paths(schema, ids)
	run := func(ctx context.Context, emit func(decoded) error) error {
		for batch, err := range c.file.Read(ctx, schema, part, rows) {
			if err != nil {
				return err
			}
			var next decoded
			count := batch.NumRows()
			if len(paths) > 0 {
				next.keys = fingerprint.Scratch(int(count))
				identifyKeys(d.engine.shared.Hasher, *next.keys, column.Of(batch), paths)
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
		return nil
	}
	return partWork[decoded]{run: run}
}

// uniform returns a batch of inserts or of deletes.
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
