package feed

import (
	"context"
	"iter"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed/internal/plan"
	"github.com/feedd/feedd/feed/internal/share"
)

// A Gate is asked before a reader gets any of a step, and now and then during a long one. It may block.
type Gate func(ctx context.Context, plan Plan) (Decision, error)

// Plan is a step that is about to be delivered.
type Plan struct {
	// Start is where the reader is in the step, and End where it will be after it.
	Start, End change.Cursor
	Schema     *change.Schema
	Estimate   differ.Estimate
	// Compaction says that the step is a commit that should change no row.
	Compaction bool
	// Continues says that the step ends within a transaction.
	Continues bool
	// Split is how parts would divide the step. Only [Reader.Plans] sets it.
	Split differ.Split
	// Begun says that the reader has part of the step or was sent it before, so any decision means Proceed.
	Begun bool
	// Live says that the reader has been at the head before, and Last that no step follows this one yet.
	Live, Last bool
	// Waited says that the gate has answered Replan to this reader for this step before.
	Waited bool
	// Target is where the last of the planned steps ends. Bounded says that this is the reader's own end, and not the head.
	Target  change.SnapshotRef
	Bounded bool
	// Later yields the ends of the later steps, but for those that expired commits follow. A skip may end at any of them.
	Later iter.Seq[change.SnapshotRef]
	// Count works the step out and returns its row changes, or any number above limit once it is past that.
	Count func(ctx context.Context, limit int64) (int64, error)
}

// Decision is a gate's answer.
type Decision struct {
	replan bool
	skipTo change.SnapshotRef
}

var (
	// Proceed delivers the step.
	Proceed = Decision{}
	// Replan plans again from the table as it is now, and asks again.
	Replan = Decision{replan: true}
)

// SkipTo plans one net step to a snapshot instead, and asks again.
func SkipTo(end change.SnapshotRef) Decision { return Decision{replan: true, skipTo: end} }

func (r *Reader) askGate(ctx context.Context, s *plan.Step, estimate differ.Estimate) (proceed bool, err error) {
	if r.options.Gate == nil {
		return true, nil
	}
	asked := r.planOf(s, estimate)
	decision, err := r.options.Gate(ctx, asked)
	switch {
	case err != nil:
		return false, err
	case asked.Begun || !decision.replan:
		return true, nil
	case decision.skipTo.Valid:
		r.journal.Skip = decision.skipTo
		r.dropPlan()
	default:
		r.heldAt = s.Start
		// A net step that is held keeps its end, or a busy table would outrun every release.
		if r.journal.Skip.Valid || r.options.Net {
			r.journal.Skip = s.Start.To
		}
	}
	return false, nil
}

func (r *Reader) planOf(s *plan.Step, estimate differ.Estimate) Plan {
	start := s.Start
	start.Delivered = r.delivered(s)
	return Plan{
		Start: start, End: s.End(), Schema: s.Shape.Delivered, Estimate: estimate, Begun: s.Repeats || start.Delivered > 0,
		Live: r.live, Last: r.atLastStep(), Waited: r.heldAt == s.Start,
		Target: r.route.End(), Bounded: !r.options.To.IsZero(), Later: r.later, Compaction: s.IsCompaction(), Continues: s.Continues,
		Count: func(ctx context.Context, limit int64) (int64, error) { return r.count(ctx, s, limit) },
	}
}

func (r *Reader) later(yield func(change.SnapshotRef) bool) {
	var path []plan.Transition
	for _, s := range r.steps[1:] {
		path = append(path, s.Transition)
	}
	path = append(path, r.route.Remaining()...)
	for i, next := range path {
		beforeGap := i+1 < len(path) && path[i+1].Kind == change.StepNet
		if next.To != nil && !beforeGap && !yield(next.To.Ref) {
			return
		}
	}
}

// count works a step out twice only if it is too large to keep until it is delivered.
func (r *Reader) count(ctx context.Context, s *plan.Step, limit int64) (rows int64, err error) {
	if iterator := r.iterators[share.KeyOf(s)]; iterator != nil && r.delivered(s) == 0 {
		defer func() {
			// A step that is about to be held must not keep a diff open.
			if rows > limit {
				r.rejoin(ctx, s)
			}
		}()
		if rows, whole, err := iterator.Peek(ctx, limit); whole || rows > limit || err != nil {
			return rows, err
		}
	}
	diff, err := r.feed.engine.Diff(ctx, s.Request(0))
	if err != nil {
		return 0, err
	}
	defer diff.Close()
	for batch, err := range diff.Batches(ctx) {
		if rows += int64(batch.Len()); err != nil || rows > limit {
			return rows, err
		}
	}
	return rows, nil
}
