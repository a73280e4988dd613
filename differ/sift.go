package differ

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/files"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/match"
	"github.com/feedd/feedd/differ/internal/pipeline"
	"github.com/feedd/feedd/differ/internal/rows"
	"github.com/feedd/feedd/table/datafile"
)

// sieve reads twins side by side, once, and keeps the rows that differ. The others need no comparing.
type sieve struct {
	*Diff
	twins      []*twin
	old, fresh *rows.Store
	carried    *match.Carried
	turns      chan struct{}
}

func (d *Diff) newSieve(twins []*twin) *sieve {
	space := d.engine.shared.Spill
	return &sieve{Diff: d, twins: twins, old: rows.NewStore(space), fresh: rows.NewStore(space), carried: match.NewCarried(space), turns: make(chan struct{}, d.engine.threads)}
}

// close may be called again.
func (s *sieve) close() {
	s.old.Close()
	s.fresh.Close()
	s.carried.Close()
}

// sifted is some consecutive rows of a twin.
type sifted struct {
	twin *twin
	sums *[]fingerprint.Sum
	// changed has the indexes of the rows that differ, and old and fresh their values.
	changed    []uint32
	old, fresh rows.Block
}

func (s *sifted) Size() int64 { return 16*int64(len(*s.sums)) + s.old.Size() + s.fresh.Size() }

func (s *sifted) Release() { fingerprint.Recycle(s.sums) }

// sift reads the twins, and forgets those that prove unlike.
func (s *sieve) sift(ctx context.Context) error {
	for next, err := range pipeline.Ordered(ctx, s.partLimits(), s.tasks(ctx)) {
		if err == nil && !next.twin.unlike.Load() {
			err = s.keep(next)
		}
		if err != nil {
			return err
		}
	}
	var alike []*twin
	for _, t := range s.twins {
		if !t.unlike.Load() {
			alike = append(alike, t)
		}
	}
	s.twins = alike
	return nil
}

func (s *sieve) keep(next *sifted) error {
	t := next.twin
	if t.changed == nil {
		t.changed, t.firstCarried, t.firstHeld = match.NewBits(t.old.count()), s.carried.Len(), s.old.Len()
	}
	first := uint32(s.carried.Len() - t.firstCarried)
	for _, row := range next.changed {
		t.changed.Add(first + row)
	}
	return cmp.Or(s.carried.Add(*next.sums), s.old.AddAll(&next.old), s.fresh.AddAll(&next.fresh))
}

// tasks yields one for each part of each old file.
func (s *sieve) tasks(ctx context.Context) iter.Seq2[pipeline.Task[*sifted], error] {
	return func(yield func(pipeline.Task[*sifted], error) bool) {
		var fresh *source
		defer func() { fresh.leave() }()
		for _, t := range s.twins {
			if fresh == nil || fresh.candidates != t.fresh {
				fresh.leave()
				fresh = s.sourceOf(t.fresh)
			}
			if ctx.Err() != nil {
				yield(pipeline.Task[*sifted]{}, ctx.Err())
				return
			}
			if !s.startParts(t, fresh, yield) {
				return
			}
		}
	}
}

func (s *sieve) startParts(t *twin, fresh *source, yield func(pipeline.Task[*sifted], error) bool) bool {
	old, first := s.sourceOf(t.old), t.offset
	defer old.leave()
	for part, wanted := range t.old.parts(s.view.compared) {
		if t.unlike.Load() {
			break
		}
		count := uint32(wanted.GetCardinality())
		copyPart := t.fresh.span(first, count)
		copies := files.Within(t.fresh.rows, copyPart)
		first += count
		old.use(false)
		fresh.use(false)
		run := func(ctx context.Context, emit func(*sifted) error) error {
			defer old.leave()
			defer fresh.leave()
			if err := await(ctx, old, fresh); err != nil || t.unlike.Load() {
				return err
			}
			schema, pages := s.view.compared.Schema, new(datafile.SharedPages)
			before := t.old.file.ReadSharing(ctx, schema, part, wanted, pages)
			return s.siftPart(t, before, t.fresh.file.ReadSharing(ctx, schema, copyPart, copies, pages), emit)
		}
		bytes := min(t.old.bytesToRead(part, wanted, false)+t.fresh.bytesToRead(copyPart, copies, false), maxTwinBytes)
		if !yield(pipeline.Task[*sifted]{Bytes: max(bytes, 2*scanBytes(s.view.compared, part)), Run: run}, nil) {
			return false
		}
	}
	return true
}

// siftPart fetches its pages with the first batch, and then waits for a turn at the cores. If all parts
// under way shared them instead, they would end together, and the cores idle while the next are fetched.
func (s *sieve) siftPart(t *twin, old, fresh iter.Seq2[arrow.RecordBatch, error], emit func(*sifted) error) (err error) {
	var seen, changed int64
	var marks []bool
	out := outbox{emit: emit}
	if s.to.Remote() {
		out.turns = s.turns
	}
	defer func() { err = cmp.Or(err, out.flush()) }()
	for pair, err := range sideBySide(old, fresh) {
		if err != nil {
			return err
		}
		out.takeTurn()
		marks = append(marks[:0], make([]bool, pair[0].NumRows())...)
		before, after := column.Of(pair[0]), column.Of(pair[1])
		s.engine.shared.Hasher.Unequal(marks, before, after)
		next := s.siftedOf(t, marks, before, after)
		seen, changed = seen+int64(len(marks)), changed+int64(len(next.changed))
		if changed > (seen+s.engine.smallRows)/sparseShare {
			t.unlike.Store(true)
		}
		if err := out.add(next); err != nil || t.unlike.Load() {
			return err
		}
	}
	return nil
}

// outbox holds what a part sifts during one turn. Emitting may wait for an earlier part, so the turn ends first.
type outbox struct {
	emit func(*sifted) error
	// turns is nil if parts need none.
	turns   chan struct{}
	hasTurn bool
	items   []*sifted
	bytes   int64
}

func (o *outbox) takeTurn() {
	if o.turns != nil && !o.hasTurn {
		o.turns <- struct{}{}
		o.hasTurn = true
	}
}

func (o *outbox) add(item *sifted) error {
	// An ordinary part fits. The changed rows of a wide one may take any amount of memory.
	const mostBytes = 4 << 20
	if o.items, o.bytes = append(o.items, item), o.bytes+item.Size(); o.bytes < mostBytes {
		return nil
	}
	return o.flush()
}

func (o *outbox) flush() (err error) {
	if o.hasTurn {
		<-o.turns
	}
	for _, item := range o.items {
		err = cmp.Or(err, o.emit(item))
	}
	o.hasTurn, o.items, o.bytes = false, nil, 0
	return err
}

func (s *sieve) siftedOf(t *twin, marks []bool, before, after []column.View) *sifted {
	next := &sifted{twin: t, sums: fingerprint.Scratch(len(marks))}
	if hasher := s.engine.shared.Hasher; s.view.keyIsInRow() {
		s.view.hashKeys(hasher, *next.sums, before)
	} else {
		hasher.Rows(*next.sums, s.view.values(before))
	}
	for row, differs := range marks {
		if differs {
			next.changed = append(next.changed, uint32(row))
		}
	}
	next.old.EncodeSome(before, next.changed)
	next.fresh.EncodeSome(after, next.changed)
	return next
}

// survive notes a row by the sum that [sieve.siftedOf] takes: its key's, which is cheaper, if equal rows share that.
func (s *sieve) survive(row, key fingerprint.Sum) {
	if s.view.keyIsInRow() {
		row = key
	}
	s.carried.Survive(row)
}

// sideBySide yields the rows of two scans of one length, in batches of one length.
func sideBySide(left, right iter.Seq2[arrow.RecordBatch, error]) iter.Seq2[[2]arrow.RecordBatch, error] {
	return func(yield func([2]arrow.RecordBatch, error) bool) {
		nextRight, stop := iter.Pull2(right)
		defer stop()
		var b arrow.RecordBatch
		var doneB int64
		for a, err := range left {
			for doneA := int64(0); err == nil && doneA < a.NumRows(); {
				if b == nil || doneB == b.NumRows() {
					var more bool
					if b, err, more = nextRight(); !more {
						err = errors.New("two scans of as many rows differ in length, which is a bug to report")
					}
					doneB = 0
					continue
				}
				count := min(a.NumRows()-doneA, b.NumRows()-doneB)
				pair := [2]arrow.RecordBatch{a.NewSlice(doneA, doneA+count), b.NewSlice(doneB, doneB+count)}
				more := yield(pair, nil)
				pair[0].Release()
				if pair[1].Release(); !more {
					return
				}
				doneA, doneB = doneA+count, doneB+count
			}
			if err != nil {
				yield([2]arrow.RecordBatch{}, err)
				return
			}
		}
	}
}

// widen takes back the carried rows that may equal a survivor, and reports whether there were any.
func (s *sieve) widen(ctx context.Context) (widened bool, err error) {
	err = s.carried.Suspects(ctx, func(at int64) {
		i := sort.Search(len(s.twins), func(i int) bool { return s.twins[i].firstCarried > at }) - 1
		if i < 0 {
			return
		}
		// An unlike twin leaves rows in the list that are no twin's.
		t := s.twins[i]
		if row := at - t.firstCarried; row < int64(t.old.count()) && !t.changed.Has(uint32(row)) {
			t.changed.Add(uint32(row))
			t.widened, widened = true, true
		}
	})
	return widened, err
}

// rest returns the candidates without the rows that twins carry over, in the same order.
func (s *sieve) rest(removed, added []*candidates) (restRemoved, restAdded []*candidates) {
	ofOld, twins := map[*candidates]*twin{}, s.twins
	for _, t := range twins {
		ofOld[t.old] = t
	}
	for _, c := range removed {
		if t := ofOld[c]; t != nil {
			c = t.changedOf(c, s.old)
		}
		restRemoved = appendUnlessEmpty(restRemoved, c)
	}
	for _, c := range added {
		done := uint32(0)
		for ; len(twins) > 0 && twins[0].fresh == c; twins = twins[1:] {
			t := twins[0]
			restAdded = appendUnlessEmpty(restAdded, c.slice(done, t.offset-done))
			restAdded = appendUnlessEmpty(restAdded, t.changedOf(c.slice(t.offset, t.old.count()), s.fresh))
			done = t.offset + t.old.count()
		}
		restAdded = appendUnlessEmpty(restAdded, c.slice(done, c.count()-done))
	}
	return restRemoved, restAdded
}

func (t *twin) changedOf(c *candidates, store *rows.Store) *candidates {
	changed := c.narrowed(t.changed)
	if !t.widened {
		changed.held, changed.firstHeld = store, t.firstHeld
	}
	return changed
}

func appendUnlessEmpty(list []*candidates, c *candidates) []*candidates {
	if c.rows.IsEmpty() {
		return list
	}
	return append(list, c)
}
