package feed

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed/internal/plan"
	"github.com/feedd/feedd/feed/internal/share"
	"github.com/feedd/feedd/feed/internal/view"
)

// askAgainEvery is how soon a pause takes hold within a step.
const askAgainEvery = 250 * time.Millisecond

// deliver yields what the reader lacks of one step, unless the gate has it plan again.
func (r *Reader) deliver(ctx context.Context, s *plan.Step, yield func(change.Event) bool) error {
	r.openIterators(ctx)
	key, estimate, err := r.iterators[share.KeyOf(s)].Plan(ctx)
	if err != nil {
		return err
	}
	if proceed, err := r.askGate(ctx, s, estimate); !proceed {
		return err
	}
	r.update(func(status *ReaderStatus) {
		status.Step = StepProgress{Start: s.Start, Began: time.Now(), Resumed: r.rowsDelivered(s), Estimate: estimate}
	})
	described, asked := s.Describe(r.feed.name, key), time.Now()
	if was := r.options.Repeat; was != nil {
		described.Continues, described.Operation = was.Continues, cmp.Or(was.Operation, described.Operation)
	}
	emit := func(event change.Event) error {
		if r.delivered(s) > 0 && event.IsRows() && time.Since(asked) > askAgainEvery {
			if err := r.askAgain(ctx, s, estimate); err != nil {
				return err
			}
			asked = time.Now()
		}
		event.Step = described
		r.backoff.Reset()
		r.advance(event.Cursor(), described.Continues)
		r.noteEvent(event)
		if !yield(event) {
			return errStopped
		}
		return nil
	}
	counts, err := r.emitRows(ctx, s, emit)
	if err != nil {
		return err
	}
	commit := change.Event{Op: change.OpCommit, Index: int64(len(s.Preamble())) + counts.Rows(), Counts: counts}
	if s.To != nil {
		commit.Author = authorOf(s.To, r.options.View)
	}
	if had := r.delivered(s); had != commit.Index {
		return change.Errorf(change.BadCursor, "the cursor is at event %d of a step that has %d: start from a snapshot ID", had, commit.Index)
	}
	if s.IsCompaction() && !r.planner.Bounded {
		r.feed.engine.Warm(context.WithoutCancel(ctx), s.To, s.Request(0))
	}
	// Whoever confirms the step stores the digest with it.
	if r.atLastStep() {
		r.noteDigest(ctx, s.To)
	}
	return emit(commit)
}

// askAgain lets the catalog end a long step, and the gate pause it.
func (r *Reader) askAgain(ctx context.Context, s *plan.Step, estimate differ.Estimate) error {
	if _, err := r.feed.source.Current(ctx); readForbidden(err) != nil {
		return err
	}
	_, err := r.askGate(ctx, s, estimate)
	return err
}

// emitRows holds the preamble back until there are rows to follow it, so that a step that cannot be read truncates nothing.
func (r *Reader) emitRows(ctx context.Context, s *plan.Step, emit func(change.Event) error) (change.Counts, error) {
	for {
		iterator := r.iterators[share.KeyOf(s)]
		batch, err := iterator.Next(ctx)
		if errors.Is(err, share.ErrOvertaken) {
			r.rejoin(ctx, s)
			continue
		}
		if err != nil {
			return change.Counts{}, err
		}
		err = r.emitPreamble(s, emit)
		if batch.Len() == 0 {
			return iterator.Counts(), err
		}
		if err == nil {
			err = emit(change.Event{Index: r.delivered(s), Batch: batch})
		}
		batch.Release()
		if err != nil {
			return change.Counts{}, err
		}
	}
}

func (r *Reader) emitPreamble(s *plan.Step, emit func(change.Event) error) error {
	ops := s.Preamble()
	for index := r.delivered(s); index < int64(len(ops)); index++ {
		if err := emit(change.Event{Op: ops[index], Index: index}); err != nil {
			return err
		}
	}
	return nil
}

// delivered returns how many events the reader has of an upcoming step.
func (r *Reader) delivered(s *plan.Step) int64 {
	if at := r.journal.At; !at.Done && s == r.steps[0] {
		return at.Delivered
	}
	return 0
}

func (r *Reader) rowsDelivered(s *plan.Step) int64 {
	return max(0, r.delivered(s)-int64(len(s.Preamble())))
}

// openIterators starts on the diffs of the upcoming steps.
func (r *Reader) openIterators(ctx context.Context) {
	r.expect(r.steps[0].Shape)
	for i, s := range r.steps {
		if key := share.KeyOf(s); r.iterators[key] == nil && (i == 0 || r.member.MayLookAhead(s)) {
			r.iterators[key] = r.member.Join(ctx, s, r.rowsDelivered(s), r.live)
		}
	}
}

// expect tells the table's other readers which columns to decode for this one.
func (r *Reader) expect(shape *view.Shape) {
	if shape != r.expected {
		r.expected = shape
		r.member.Reads(shape.Request(change.Cursor{}, nil, nil).Fields())
	}
}

// rejoin leaves a step's diff, and takes another from the reader's row on.
func (r *Reader) rejoin(ctx context.Context, s *plan.Step) {
	key := share.KeyOf(s)
	r.iterators[key].Close()
	r.iterators[key] = r.member.Join(ctx, s, r.rowsDelivered(s), r.live)
}

// keepIterators closes the iterators that are used up, or that none of the steps needs.
func (r *Reader) keepIterators(steps []*plan.Step) {
	for key, iterator := range r.iterators {
		if !slices.ContainsFunc(steps, func(s *plan.Step) bool { return share.KeyOf(s) == key && iterator.Row() == r.rowsDelivered(s) }) {
			iterator.Close()
			delete(r.iterators, key)
		}
	}
}
