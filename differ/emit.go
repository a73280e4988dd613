package differ

import (
	"context"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/match"
	"github.com/feedd/feedd/differ/internal/pipeline"
	"github.com/feedd/feedd/differ/internal/rows"
	"github.com/feedd/feedd/differ/internal/spool"
)

// gatherRows bounds a batch that is gathered from the store.
const gatherRows = 8192

// choose counts the changes, and picks the rows that are to be delivered.
func (c *comparison) choose(ctx context.Context) error {
	skip := c.request.Skip
	for _, s := range c.sides() {
		var pairs int64
		for i, g := range s.Groups {
			s.groups[i].paired, s.groups[i].firstPair, pairs = g.Paired.Ranks(), pairs, pairs+g.Paired.Count()
			alone := change.OpInsert
			if s.isRemoved {
				alone = change.OpDelete
			}
			if !c.wants(alone) {
				g.Alone = nil
			}
			if s.isRemoved || !c.wants(change.OpUpdate) {
				g.Paired = nil
			}
			if err := c.keepDelivered(ctx, s.groups[i].candidates, &g); err != nil {
				return err
			}
			c.count(alone, g.Alone.Count())
			c.count(change.OpUpdate, g.Paired.Count())
			s.chosen = append(s.chosen, match.Union(g.Alone, g.Paired))
			skip -= s.chosen[i].DropFirst(skip)
		}
	}
	return nil
}

// keepDelivered takes the rows that other parts deliver out of a group's changes. An update goes with its new row.
func (c *comparison) keepDelivered(ctx context.Context, all *candidates, changes *match.Group) error {
	if c.portion.delivered == nil {
		return nil
	}
	for _, rows := range []*match.Bits{&changes.Alone, &changes.Paired} {
		if rows.Count() == 0 {
			continue
		}
		own, err := c.portion.delivered(ctx, all.with(all.positions(*rows)))
		if err != nil {
			return err
		}
		*rows = all.numbers(own.rows)
	}
	return nil
}

// gathers reports whether a group's rows are delivered from the store, and not straight from their file.
// That shapes the batches, so it holds for every group that is stored whole, whatever the short cuts left of it.
func (s *side) gathers(i int) bool {
	return s.groups[i].whole || s.groups[i].isSparse(s.Groups[i].Alone.Count()+s.Groups[i].Paired.Count())
}

// encoded is rows on their way to the store.
type encoded struct{ rows.Block }

func (*encoded) Release() {}

// storeRest adds to the store what it lacks of the rows to gather. Those include the
// old rows of all updates, since they are wanted in the order of the new ones.
func (c *comparison) storeRest(ctx context.Context) error {
	var tasks []pipeline.Task[*encoded]
	first := c.store.Len()
	for _, s := range c.sides() {
		for i := range s.groups {
			g := &s.groups[i]
			defer g.saved.close()
			var needed match.Bits
			if s.gathers(i) {
				needed = s.chosen[i]
			}
			if s.isRemoved && c.wants(change.OpUpdate) {
				needed = match.Union(needed, s.Groups[i].Paired)
			}
			if !g.whole && needed.Count() > 0 {
				g.stored, g.first, first = needed.Ranks(), first, first+needed.Count()
				tasks = append(tasks, c.encodeTask(g.with(g.positions(needed))))
			}
		}
	}
	return runTasks(ctx, c.Diff, tasks, func(next *encoded) error { return c.store.AddAll(&next.Block) })
}

func (c *comparison) encodeTask(g *candidates) pipeline.Task[*encoded] {
	return newTask(g, g.rowBytes(), func(ctx context.Context, emit func(*encoded) error) error {
		for batch, err := range g.scan(ctx, c.view.delivered) {
			if err == nil {
				next := &encoded{}
				next.EncodeAll(c.view.values(batch.Columns), batch.Len)
				err = emit(next)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// changes is a batch on its way to the consumer.
type changes struct{ change.Batch }

func (b changes) Size() int64 { return column.Size(b.Before) + column.Size(b.After) }

// emit delivers the chosen rows, deletes first.
func (c *comparison) emit(ctx context.Context, deliver func(change.Batch) error) error {
	tasks := slices.Concat(c.emitTasks(&c.removed), c.emitTasks(&c.added))
	return runTasks(ctx, c.Diff, tasks, func(next changes) error { return deliver(next.Batch) })
}

// emitTasks lets neighbouring groups that are gathered share batches.
func (c *comparison) emitTasks(s *side) (tasks []pipeline.Task[changes]) {
	var first match.Ref
	var count int64
	endBatch := func() {
		if count > 0 {
			tasks, count = append(tasks, c.gatherTask(s, first, count)), 0
		}
	}
	for i, chosen := range s.chosen {
		total := chosen.Count()
		if total > 0 && !s.gathers(i) {
			endBatch()
			tasks = append(tasks, c.readTask(s, i))
			continue
		}
		for done := int64(0); done < total; {
			if count == 0 {
				first = match.NewRef(i, chosen.Nth(done))
			}
			more := min(total-done, gatherRows-count)
			if done, count = done+more, count+more; count == gatherRows {
				endBatch()
			}
		}
	}
	endBatch()
	return tasks
}

// gatherTask delivers so many chosen rows from the store.
func (c *comparison) gatherTask(s *side, first match.Ref, count int64) pipeline.Task[changes] {
	bytes := 2 * c.store.GatherBytes(count) // with the old rows of updates
	return pipeline.Task[changes]{Bytes: bytes, Output: bytes, Run: func(_ context.Context, emit func(changes) error) error {
		refs, numbers := match.NewWalk(s.chosen, first).Take(nil, int(count)), make([]int64, count)
		for i, ref := range refs {
			numbers[i] = s.groups[ref.Group()].number(ref.Row())
		}
		for len(refs) > 0 {
			batch, err := c.store.Gather(c.view.delivered.Arrow(), numbers)
			if err != nil {
				return err
			}
			done := batch.NumRows()
			err = c.emitRows(s, batch, refs[:done], emit)
			if batch.Release(); err != nil {
				return err
			}
			refs, numbers = refs[done:], numbers[done:]
		}
		return nil
	}}
}

// readTask delivers a group's chosen rows from their file.
func (c *comparison) readTask(s *side, i int) pipeline.Task[changes] {
	g := s.groups[i].with(s.groups[i].positions(s.chosen[i]))
	task := newTask(g, 2*g.rowBytes(), func(ctx context.Context, emit func(changes) error) error {
		var refs []match.Ref
		walk := match.NewWalk(s.chosen, match.NewRef(i, s.chosen[i].Nth(0)))
		for batch, err := range g.batches(ctx, c.view.delivered.Schema) {
			if err == nil {
				refs = walk.Take(refs[:0], int(batch.NumRows()))
				err = c.emitRows(s, batch, refs, emit)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	task.Bytes += c.store.GatherBytes(min(g.count(), gatherRows))
	return task
}

// emitRows emits the rows of some consecutive chosen refs, each update with its old row.
func (c *comparison) emitRows(s *side, values arrow.RecordBatch, refs []match.Ref, emit func(changes) error) error {
	if s.isRemoved {
		values.Retain()
		return emit(changes{uniform(change.OpDelete, values)})
	}
	ops, befores, err := c.beforesOf(refs)
	afters := change.Batch{Ops: ops, After: values}
	for from := 0; from < len(ops) && err == nil; {
		var old arrow.RecordBatch
		to := len(ops)
		if slices.Contains(ops[from:], change.OpUpdate) {
			if old, err = c.store.Gather(c.view.delivered.Arrow(), befores[from:]); err != nil {
				return err
			}
			to = from + int(old.NumRows())
		}
		batch := afters.Slice(from, to)
		batch.Before = old
		from, err = to, emit(changes{batch})
	}
	return err
}

// beforesOf returns the change of each added row, and the number of its old row in the store.
func (c *comparison) beforesOf(refs []match.Ref) (ops []change.Op, befores []int64, err error) {
	ops, befores = slices.Repeat([]change.Op{change.OpInsert}, len(refs)), slices.Repeat([]int64{rows.None}, len(refs))
	var updates []int
	for i, ref := range refs {
		if c.added.Groups[ref.Group()].Paired.Has(ref.Row()) {
			ops[i], updates = change.OpUpdate, append(updates, i)
		}
	}
	pairOf := func(update int) int64 {
		ref := refs[updates[update]]
		g := &c.added.groups[ref.Group()]
		return g.firstPair + int64(g.paired.Of(ref.Row()))
	}
	olds := make([]match.Ref, len(updates))
	// The pairs are consecutive, and so one read, unless other parts deliver some of them.
	for from := 0; from < len(olds); {
		first := pairOf(from)
		count := sort.Search(len(olds)-from, func(i int) bool { return pairOf(from+i) > first+int64(i) })
		if err := c.befores.ReadAt(spool.Bytes(olds[from:][:count]), 8*first); err != nil {
			return nil, nil, err
		}
		from += count
	}
	for i, old := range olds {
		befores[updates[i]] = c.removed.groups[old.Group()].number(old.Row())
	}
	return ops, befores, nil
}
