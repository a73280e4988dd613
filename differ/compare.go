package differ

import (
	"cmp"
	"context"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/match"
	"github.com/feedd/feedd/differ/internal/pipeline"
	"github.com/feedd/feedd/differ/internal/rows"
	"github.com/feedd/feedd/differ/internal/spool"
)

const (
	// A comparison of more than smallRows candidates, or smallBytes of them in their files, is large.
	// It holds memory for long, so one is admitted for each largeMemory of the budget.
	smallRows, smallBytes = 1 << 16, 16 << 20
	largeMemory           = 128 << 20
	// sortRowBytes is the most that sorting takes for one row.
	sortRowBytes = 256
)

// comparison is a step with rows on both sides.
//
// Aligning and balancing narrow the candidates down to those that may not cancel, and matching sorts what is left.
// The first two are short cuts: the result is that of matching all the candidates.
type comparison struct {
	*Diff
	small          bool
	removed, added side
	// aligned has the segments that were read side by side, and carried a word for each of their rows.
	aligned []*alignedSegment
	carried *match.Carried

	// store has the values of the rows that are not delivered straight from their files.
	store *rows.Store
	// befores has the ref of each update's old row, in the order of the new rows.
	befores *spool.Blob
}

// side has a group for each segment of each file, in the step's order.
type side struct {
	*match.Side
	groups    []group
	isRemoved bool
	// chosen has the rows of each group that are to be delivered.
	chosen []match.Bits
}

// group says where to find the values of a [match.Group]'s rows.
type group struct {
	*candidates
	// whole says that every row is in the store. Otherwise those in stored are. They start at the number first.
	whole  bool
	stored *match.Ranks
	first  int64
	// paired numbers the rows that are in updates, which start at firstPair among those of the side.
	paired    *match.Ranks
	firstPair int64
}

func (g *group) number(row uint32) int64 {
	if !g.whole {
		row = g.stored.Of(row)
	}
	return g.first + int64(row)
}

func (s *side) add(groups ...*candidates) {
	for _, c := range groups {
		s.groups = append(s.groups, group{candidates: c})
	}
}

func (c *comparison) sides() [2]*side { return [2]*side{&c.removed, &c.added} }

// rowsLeft returns how many candidates are left on both sides.
func (c *comparison) rowsLeft() (rows int64) {
	for _, s := range c.sides() {
		for _, g := range s.groups {
			rows += g.count()
		}
	}
	return rows
}

func (d *Diff) compare(ctx context.Context, removed, added []*candidates, deliver func(change.Batch) error) error {
	c := d.newComparison(removed, added)
	if err := c.decide(ctx, removed, added); err != nil {
		return err
	}
	return c.emit(ctx, deliver)
}

func (d *Diff) newComparison(removed, added []*candidates) *comparison {
	var bytes float64
	for _, side := range [][]*candidates{removed, added} {
		for _, c := range side {
			bytes += float64(c.count()) * float64(c.file.Entry.Size) / float64(c.layout.Rows)
		}
	}
	small := countOf(removed)+countOf(added) <= d.engine.smallRows && bytes <= smallBytes
	return &comparison{Diff: d, small: small, removed: side{isRemoved: true}}
}

// decide works out what becomes of every candidate. It never waits for the consumer.
func (c *comparison) decide(ctx context.Context, removed, added []*candidates) error {
	if large := c.engine.large; !c.small {
		if !large.TryAcquire(1) {
			c.idle()
			if err := large.Acquire(ctx, 1); err != nil {
				return err
			}
		}
		defer large.Release(1)
	}
	if err := c.align(ctx, removed, added); err != nil {
		return err
	}
	if err := c.balance(ctx); err != nil {
		return err
	}
	again, err := c.match(ctx)
	if again && err == nil {
		_, err = c.match(ctx)
	}
	if err != nil {
		return err
	}
	if err := c.choose(ctx); err != nil {
		return err
	}
	return c.storeRest(ctx)
}

// match sorts the candidates by their hashes, cancels equal ones and pairs the rest.
// It reports whether it has to be run again, with rows that aligning should not have set aside.
func (c *comparison) match(ctx context.Context) (again bool, err error) {
	var tasks []pipeline.Task[*hashed]
	memory, left := c.engine.shared.SortBytes, c.rowsLeft()
	for _, s := range c.sides() {
		s.Side = match.NewSide(c.space, memory/5*2, len(s.groups), c.view.keyIsInRow() && c.keyFiles == nil)
		defer s.Close()
		for i := range s.groups {
			g := &s.groups[i]
			g.whole, s.Groups[i].Rows = c.small || g.isSparse(g.count()) || g.scattered || g.blanked != nil, uint32(g.count())
			if !g.isEmpty() {
				tasks = append(tasks, c.hashTask(s, i))
			}
		}
	}
	release, err := pipeline.Hold(ctx, c.runner, min(memory, left*sortRowBytes), tasks)
	if err != nil {
		return false, err
	}
	defer release()
	if c.store != nil {
		c.store.Close()
		c.befores.Close()
	}
	c.store, c.befores = rows.NewStore(c.space), c.space.NewBlob()
	if c.carried != nil {
		c.carried.Expect(left, memory/5)
		c.removed.Survive, c.added.Survive = c.survive, c.survive
	}
	if err := runTasks(ctx, c.Diff, tasks, c.record); err != nil {
		return false, err
	}
	if err := c.pair(ctx, memory/10); err != nil {
		return false, err
	}
	return c.restoreCarried(ctx)
}

// hashed is the sums of some consecutive rows of a group, and the rows themselves if the group is stored whole.
type hashed struct {
	side       *side
	first      match.Ref
	rows, keys *[]fingerprint.Sum
	block      rows.Block
}

func (h *hashed) Size() int64 { return sizeOf(h.rows) + sizeOf(h.keys) + h.block.Size() }

func (h *hashed) Release() {
	fingerprint.Recycle(h.rows)
	fingerprint.Recycle(h.keys)
}

func (c *comparison) hashTask(s *side, i int) pipeline.Task[*hashed] {
	g, rowBytes := &s.groups[i], int64(2*sumBytes)
	if g.whole {
		rowBytes += g.rowBytes()
	}
	return newTask(g.candidates, rowBytes, func(ctx context.Context, emit func(*hashed) error) error {
		first := match.NewRef(i, 0)
		return c.hashRows(ctx, g.candidates, c.view.compared, s.isRemoved, func(batch column.Batch, sums *[]fingerprint.Sum) error {
			next := &hashed{side: s, first: first, rows: sums, keys: fingerprint.Scratch(batch.Len)}
			if c.view.hashKeys(c.engine.shared.Hasher, *next.keys, batch.Columns); g.whole {
				next.block.EncodeAll(c.view.values(batch.Columns), batch.Len)
			}
			first += match.Ref(batch.Len)
			return emit(next)
		})
	})
}

func (c *comparison) record(next *hashed) error {
	defer next.Release()
	if next.first.Row() == 0 {
		next.side.groups[next.first.Group()].first = c.store.Len()
	}
	for i, row := range *next.rows {
		next.side.Add(next.first+match.Ref(i), row, (*next.keys)[i])
	}
	return cmp.Or(c.store.AddAll(&next.block), next.side.Err())
}

// pair marks what became of each row, and lists the old rows of the updates.
func (c *comparison) pair(ctx context.Context, memory int64) (err error) {
	pairs, matchAll := spool.NewSorter[match.Pair](c.space, memory), match.Rows
	defer pairs.Close()
	if c.keyFiles != nil {
		matchAll = match.Keys
	}
	if c.counts.DuplicateKeys, err = matchAll(ctx, c.removed.Side, c.added.Side, pairs); err != nil {
		return err
	}
	var refs []uint64
	cursor := pairs.Sorted(ctx)
	for chunk := range cursor.Chunks {
		refs = refs[:0]
		for _, pair := range chunk {
			refs = append(refs, pair[1])
		}
		if err := c.befores.Append(spool.Bytes(refs)); err != nil {
			return err
		}
	}
	return cursor.Err()
}
