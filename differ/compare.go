package differ

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/match"
	"github.com/feedd/feedd/differ/internal/rows"
	"github.com/feedd/feedd/differ/internal/spool"
	"github.com/feedd/feedd/table/datafile"
)

const (
	// A comparison of more than smallRows candidates, or smallBytes of them in their files, is large.
	// It sorts in buffers of its own, so one is admitted for each largeMemory of the budget.
	smallRows, smallBytes = 1 << 16, 16 << 20
	largeMemory           = 128 << 20
	// Rows that are at most one in sparseShare of their file cost about as much to read again as the whole of it.
	sparseShare = 4
)

// comparison is a step with rows on both sides.
type comparison struct {
	*Diff
	removed, added side
	// aligner is nil unless both sides have groups that are not held whole.
	aligner *match.Aligner
	store   *rows.Store
	pairs   *spool.Sorter[match.Pair]
}

// side has a group for each file, in the step's order.
type side struct {
	*match.Side
	groups []group
}

// group says where to find the values of a [match.Group]'s rows.
type group struct {
	*candidates
	// whole says that every row is in the store. Otherwise those in stored are. They start at the number first.
	whole  bool
	stored match.Bits
	first  int64
	ranks  *match.Ranks
	// seen counts the rows that have been hashed, and unaligned those of them that found no match in order.
	seen, unaligned uint32
}

func (g *group) number(row uint32) int64 {
	if !g.whole {
		row = g.ranks.Of(row)
	}
	return g.first + int64(row)
}

func (d *Diff) compare(ctx context.Context, removed, added []*candidates, deliver func(change.Batch) error) error {
	c, err := d.matchAll(ctx, removed, added)
	if err != nil {
		return err
	}
	defer c.close()
	return c.emit(ctx, deliver)
}

// matchAll sifts the twins, and matches what is left. The caller closes the result.
func (d *Diff) matchAll(ctx context.Context, removed, added []*candidates) (*comparison, error) {
	if !d.isSmall(removed, added) {
		if err := d.engine.large.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer d.engine.large.Release(1)
	}
	twins, err := d.findTwins(ctx, removed, added)
	if err != nil {
		return nil, err
	}
	if len(twins) == 0 {
		return d.match(ctx, removed, added, nil)
	}
	s := d.newSieve(twins)
	defer s.close()
	if err := s.sift(ctx); err != nil {
		return nil, err
	}
	if len(s.twins) == 0 {
		s.close()
		return d.match(ctx, removed, added, nil)
	}
	old, fresh := s.rest(removed, added)
	c, err := d.match(ctx, old, fresh, s.survive)
	if err != nil {
		return nil, err
	}
	widened, err := s.widen(ctx)
	if err == nil && !widened {
		return c, nil
	}
	if c.close(); err != nil {
		return nil, err
	}
	old, fresh = s.rest(removed, added)
	return d.match(ctx, old, fresh, nil)
}

// match decides what becomes of every candidate. Survive, if set, is told of those that are not cancelled.
func (d *Diff) match(ctx context.Context, removed, added []*candidates, survive func(row, key fingerprint.Sum)) (*comparison, error) {
	space := d.engine.shared.Spill
	small := d.isSmall(removed, added)
	c := &comparison{
		Diff: d, removed: d.newSide(removed, small), added: d.newSide(added, small),
		store: rows.NewStore(space), pairs: spool.NewSorter[match.Pair](space),
	}
	c.removed.Survive, c.added.Survive = survive, survive
	if old := c.removed.denseRows(); old > 0 && old <= match.MaxAligned && c.added.denseRows() > 0 {
		c.aligner = match.NewAligner(space, c.removed.Side, c.added.Side, uint32(old))
		defer c.aligner.Close()
	}
	if err := c.settle(ctx); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (d *Diff) isSmall(sides ...[]*candidates) bool {
	var rows, bytes float64
	for _, side := range sides {
		for _, c := range side {
			count := float64(c.rows.GetCardinality())
			rows, bytes = rows+count, bytes+count*float64(c.file.Entry.Size)/float64(c.layout.Rows)
		}
	}
	return rows <= float64(d.engine.smallRows) && bytes <= smallBytes
}

// newSide decides which files' rows are all stored as they are first read.
func (d *Diff) newSide(list []*candidates, small bool) side {
	byKey := d.view.keyIsInRow() && d.keyFiles == nil
	s := side{Side: match.NewSide(d.engine.shared.Spill, len(list), byKey), groups: make([]group, len(list))}
	for i, c := range list {
		count := int64(c.rows.GetCardinality())
		s.Groups[i].Rows = uint32(count)
		s.groups[i] = group{candidates: c, whole: small || c.isSparse(count) || c.scattered || c.blanked != nil || c.held != nil}
	}
	return s
}

func (c *candidates) isSparse(rows int64) bool { return rows <= c.layout.Rows/sparseShare }

func (s *side) denseRows() (rows int64) {
	for i, g := range s.groups {
		if !g.whole {
			rows += int64(s.Groups[i].Rows)
		}
	}
	return rows
}

func (c *comparison) close() {
	c.removed.Close()
	c.added.Close()
	c.store.Close()
	c.pairs.Close()
}

func (c *comparison) settle(ctx context.Context) (err error) {
	settle := match.Settle
	if c.keyFiles != nil {
		settle = match.SettleKeys
	}
	if err = c.record(ctx); err == nil && c.aligner != nil {
		err = c.aligner.Finish(ctx)
	}
	if err == nil {
		c.counts.DuplicateKeys, err = settle(ctx, c.removed.Side, c.added.Side, c.pairs)
	}
	return err
}

// place is a group of a side.
type place struct {
	side  *side
	group int
}

// hashed is the sums of some consecutive candidates of one file.
type hashed struct {
	place
	sums       *[]fingerprint.Sum
	rows, keys []fingerprint.Sum
	// The rows themselves are in block if the group is stored whole, and in batch if some of them may be.
	block rows.Block
	batch arrow.RecordBatch
}

func (h *hashed) Size() int64 {
	return 32*int64(len(h.rows)) + h.block.Size() + decoded{batch: h.batch}.Size()
}

func (h *hashed) Release() {
	fingerprint.Recycle(h.sums)
	decoded{batch: h.batch}.Release()
}

// record reads every candidate once, the removed ones first.
func (c *comparison) record(ctx context.Context) error {
	places := map[*candidates]place{}
	var list []*candidates
	for _, s := range []*side{&c.removed, &c.added} {
		for i, g := range s.groups {
			places[g.candidates], list = place{s, i}, append(list, g.candidates)
		}
	}
	prepare := func(source *candidates, part datafile.Part, wanted *roaring.Bitmap) partWork[*hashed] {
		at, columns := places[source], c.view.compared
		whole := at.side.groups[at.group].whole
		if source.blanked != nil {
			columns.Schema = source.blanked
		}
		run := func(ctx context.Context, emit func(*hashed) error) error {
			for batch, err := range source.read(ctx, columns, part, wanted) {
				if err == nil {
					err = emit(c.hash(at, batch, whole))
				}
				if err != nil {
					return err
				}
			}
			return nil
		}
		return partWork[*hashed]{run: run, sumsOnly: !whole && at.side == &c.removed}
	}
	for next, err := range readParts(ctx, c.Diff, c.openAhead(ctx, list), prepare) {
		if err == nil {
			err = c.add(next)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) hash(at place, batch arrow.RecordBatch, whole bool) *hashed {
	hasher, columns, count := c.engine.shared.Hasher, column.Of(batch), int(batch.NumRows())
	h := &hashed{place: at, sums: fingerprint.Scratch(2 * count)}
	h.rows, h.keys = (*h.sums)[:count], (*h.sums)[count:]
	hasher.Rows(h.rows, c.view.values(columns))
	c.view.hashKeys(hasher, h.keys, columns)
	if whole {
		h.block.EncodeAll(c.view.values(columns), count)
	} else if at.side == &c.added && c.aligner != nil {
		batch.Retain()
		h.batch = batch
	}
	return h
}

func (c *comparison) add(next *hashed) error {
	s, g := next.side, &next.side.groups[next.group]
	first := match.NewRef(next.group, g.seen)
	if g.seen == 0 {
		g.first = c.store.Len()
	}
	g.seen += uint32(len(next.rows))
	switch {
	case g.whole || c.aligner == nil:
		for i, row := range next.rows {
			s.Add(first+match.Ref(i), row, next.keys[i])
		}
		if err := c.store.AddAll(&next.block); err != nil {
			return err
		}
		return s.Err()
	case s == &c.removed:
		return c.aligner.Remove(first, next.rows, next.keys)
	default:
		return c.align(g, first, next)
	}
}

// align stores the added rows that find no match in order, which spares reading their file again.
// It gives up on a file that has many, as they may yet cancel, or be cheap to read in bulk.
func (c *comparison) align(g *group, first match.Ref, next *hashed) error {
	const slack = 1 << 15
	left, err := c.aligner.Add(first, next.rows, next.keys)
	if first.Row() == 0 {
		g.stored = match.NewBits(c.added.Groups[next.group].Rows)
	}
	if g.unaligned += uint32(len(left)); g.unaligned > g.seen/sparseShare+slack {
		g.stored = nil
	}
	if err != nil || g.stored == nil || len(left) == 0 {
		return err
	}
	for _, row := range left {
		g.stored.Add(first.Row() + row)
	}
	next.block.EncodeSome(c.view.values(column.Of(next.batch)), left)
	return c.store.AddAll(&next.block)
}
