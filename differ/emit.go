package differ

import (
	"context"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/match"
	"github.com/feedd/feedd/differ/internal/rows"
	"github.com/feedd/feedd/differ/internal/spool"
	"github.com/feedd/feedd/table/datafile"
)

// gatherRows bounds a batch that is gathered from the store.
const gatherRows = 8192

// emit delivers the rows that are left, deletes first.
func (c *comparison) emit(ctx context.Context, deliver func(change.Batch) error) error {
	skip := c.request.Skip
	deleted := c.choose(&c.removed, change.OpDelete, 0, &skip)
	arrived := c.choose(&c.added, change.OpInsert, change.OpUpdate, &skip)
	if err := c.storeRest(ctx, deleted, arrived); err != nil {
		return err
	}
	for next, err := range c.chosenRows(ctx, &c.removed, deleted) {
		if err == nil {
			err = deliver(uniform(change.OpDelete, next.batch))
		}
		if err != nil {
			return err
		}
	}
	pairs := c.pairs.Sorted(ctx)
	for next, err := range c.chosenRows(ctx, &c.added, arrived) {
		if err == nil {
			err = c.emitAfters(next, pairs, deliver)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// gathers reports whether a group's rows are delivered from the store, and not straight from their file.
// That shapes the batches, so it does not depend on what happens to be stored already.
func (s *side) gathers(i int) bool {
	return s.groups[i].whole || s.groups[i].isSparse(s.Groups[i].Alone.Count()+s.Groups[i].Paired.Count())
}

// choose counts a side's changes, and returns the rows of each group that are to be delivered.
func (c *comparison) choose(s *side, alone, paired change.Op, skip *int64) []match.Bits {
	chosen := make([]match.Bits, len(s.Groups))
	for i, g := range s.Groups {
		if !c.wants(alone) {
			g.Alone = nil
		}
		if c.count(alone, g.Alone.Count()); paired == 0 || !c.wants(paired) {
			g.Paired = nil
		} else {
			c.count(paired, g.Paired.Count())
		}
		chosen[i] = match.Union(g.Alone, g.Paired)
		*skip -= chosen[i].DropFirst(*skip)
	}
	return chosen
}

// chosenBatch is some rows of one side, with their refs.
type chosenBatch struct {
	batch arrow.RecordBatch
	refs  []match.Ref
}

// chosenRows yields the chosen rows in order. Neighbouring groups that are gathered share batches.
func (c *comparison) chosenRows(ctx context.Context, s *side, chosen []match.Bits) iter.Seq2[chosenBatch, error] {
	return func(yield func(chosenBatch, error) bool) {
		more := true
		pass := func(next chosenBatch, err error) bool {
			more = yield(next, err) && err == nil
			return more
		}
		for from, to := 0, 0; more && from < len(chosen); from = to {
			gathers := s.gathers(from)
			for to++; to < len(chosen) && s.gathers(to) == gathers; {
				to++
			}
			if gathers {
				c.fromStore(ctx, s, match.NewWalk(chosen[:to], from), pass)
			} else {
				c.fromFiles(ctx, s, chosen, from, to, pass)
			}
		}
	}
}

func (c *comparison) fromStore(ctx context.Context, s *side, walk *match.Walk, yield func(chosenBatch, error) bool) {
	for refs := walk.Take(nil, gatherRows); len(refs) > 0; refs = walk.Take(refs, gatherRows) {
		if err := ctx.Err(); err != nil {
			yield(chosenBatch{}, err)
			return
		}
		numbers := make([]int64, len(refs))
		for i, ref := range refs {
			numbers[i] = s.groups[ref.Group()].number(ref.Row())
		}
		batch, err := c.store.Gather(c.view.delivered.Arrow(), numbers)
		if err != nil {
			yield(chosenBatch{}, err)
			return
		}
		count := int(batch.NumRows())
		more := yield(chosenBatch{batch, refs[:count]}, nil)
		if batch.Release(); !more {
			return
		}
		refs = slices.Delete(refs, 0, count)
	}
}

func (c *comparison) fromFiles(ctx context.Context, s *side, chosen []match.Bits, from, to int, yield func(chosenBatch, error) bool) {
	var list []*candidates
	for i := from; i < to; i++ {
		if chosen[i].Count() > 0 {
			list = append(list, s.groups[i].narrowed(chosen[i]))
		}
	}
	prepare := func(source *candidates, part datafile.Part, wanted *roaring.Bitmap) partWork[decoded] {
		run := func(ctx context.Context, emit func(decoded) error) error {
			for batch, err := range source.file.Read(ctx, c.view.delivered, part, wanted) {
				if err == nil {
					batch.Retain()
					err = emit(decoded{batch: batch})
				}
				if err != nil {
					return err
				}
			}
			return nil
		}
		return partWork[decoded]{run: run}
	}
	walk := match.NewWalk(chosen[:to], from)
	var refs []match.Ref
	for next, err := range readParts(ctx, c.Diff, c.openAhead(ctx, list), prepare) {
		if err == nil {
			refs = walk.Take(refs[:0], int(next.batch.NumRows()))
		}
		if !yield(chosenBatch{next.batch, refs}, err) {
			return
		}
	}
}

// encoded is rows on their way to the store.
type encoded struct{ rows.Block }

func (*encoded) Release() {}

// storeRest reads into the store what it lacks of the rows to gather. Those include the
// old rows of all updates, since they are wanted in the order of the new ones.
func (c *comparison) storeRest(ctx context.Context, deleted, arrived []match.Bits) error {
	var list []*candidates
	first := c.store.Len()
	need := func(s *side, i int, chosen, befores match.Bits) {
		g := &s.groups[i]
		if g.whole {
			return
		}
		if !s.gathers(i) {
			chosen = nil
		}
		if needed := match.Union(chosen, befores); !g.stored.Covers(needed) {
			list = append(list, g.narrowed(needed))
			g.stored, g.first, first = needed, first, first+needed.Count()
		}
		g.ranks = g.stored.Ranks()
	}
	for i, g := range c.removed.Groups {
		if !c.wants(change.OpUpdate) {
			g.Paired = nil
		}
		need(&c.removed, i, deleted[i], g.Paired)
	}
	for i := range c.added.Groups {
		need(&c.added, i, arrived[i], nil)
	}
	prepare := func(source *candidates, part datafile.Part, wanted *roaring.Bitmap) partWork[*encoded] {
		run := func(ctx context.Context, emit func(*encoded) error) error {
			for batch, err := range source.file.Read(ctx, c.view.delivered, part, wanted) {
				if err == nil {
					next := &encoded{}
					next.EncodeAll(column.Of(batch), int(batch.NumRows()))
					err = emit(next)
				}
				if err != nil {
					return err
				}
			}
			return nil
		}
		return partWork[*encoded]{run: run}
	}
	for next, err := range readParts(ctx, c.Diff, c.openAhead(ctx, list), prepare) {
		if err == nil {
			err = c.store.AddAll(&next.Block)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// emitAfters delivers added rows, each update with its old row.
func (c *comparison) emitAfters(afters chosenBatch, pairs *spool.Cursor[match.Pair], deliver func(change.Batch) error) error {
	ops, befores := make([]change.Op, len(afters.refs)), make([]int64, len(afters.refs))
	for i, ref := range afters.refs {
		ops[i], befores[i] = change.OpInsert, rows.None
		if !c.added.Groups[ref.Group()].Paired.Has(ref.Row()) {
			continue
		}
		for pairs.Valid() && match.Ref(pairs.Record()[0]) < ref {
			pairs.Next()
		}
		if err := pairs.Err(); err != nil {
			return err
		}
		before := match.Ref(pairs.Record()[1])
		ops[i], befores[i] = change.OpUpdate, c.removed.groups[before.Group()].number(before.Row())
	}
	for len(befores) > 0 {
		count, err := c.emitWithBefores(change.Batch{Ops: ops, After: afters.batch}, befores, deliver)
		if err != nil {
			return err
		}
		befores = befores[count:]
	}
	return nil
}

// emitWithBefores delivers the next rows of a batch, whose last rows have these befores, and returns how many it did.
func (c *comparison) emitWithBefores(afters change.Batch, befores []int64, deliver func(change.Batch) error) (count int, err error) {
	from, count := afters.Len()-len(befores), len(befores)
	var old arrow.RecordBatch
	if slices.Contains(afters.Ops[from:], change.OpUpdate) {
		if old, err = c.store.Gather(c.view.delivered.Arrow(), befores); err != nil {
			return 0, err
		}
		count = int(old.NumRows())
	}
	batch := afters.Slice(from, from+count)
	batch.Before = old
	defer batch.Release()
	return count, deliver(batch)
}
