package plan

import (
	"cmp"
	"context"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/view"
)

// Route is the steps from a journal to the target. It is for one goroutine.
type Route struct {
	// Journal is the one that was planned from, unless that was at the start of a step which is now given up.
	Journal Journal

	planner Planner
	// unfinished is the step that the journal is in, until it is taken. After it comes the path, or else err.
	unfinished *Step
	path       []Transition
	err        error
	// The path starts with one pending transition for each of repeats.
	repeats []repetition
	last    *Step
	// intermediate is asked of the table once a step needs it.
	intermediate map[int64]bool
}

// Route plans from a journal.
func (p Planner) Route(ctx context.Context, j Journal) (*Route, error) {
	j, unfinished, err := p.unfinished(ctx, j)
	if err != nil {
		return nil, err
	}
	r := &Route{Journal: j, planner: p, unfinished: unfinished}
	if unfinished != nil {
		j.Pending = unfinished.Pending
	}
	r.path, r.repeats, r.err = p.path(ctx, j)
	return r, nil
}

// Next takes the next step, or returns nil at the target. A fault further on waits until the steps before it are taken.
func (r *Route) Next(ctx context.Context) (_ *Step, err error) {
	if r.unfinished != nil {
		r.last, r.unfinished = r.unfinished, nil
		r.last.Continues = r.continues(r.last)
		return r.last, nil
	}
	if r.err != nil || len(r.path) == 0 {
		return nil, r.err
	}
	var held *view.Shape
	previous := r.Journal.At
	if r.last != nil {
		previous, held = r.last.End(), r.last.Shape
	} else if previous.To.Valid || previous.Kind != 0 {
		if held, err = r.planner.ShapeAt(ctx, previous); err != nil {
			return nil, err
		}
	}
	step, err := r.planner.stepAfter(ctx, previous, held, r.path[0])
	if err != nil {
		return nil, err
	}
	if len(r.repeats) > 0 {
		if err := r.planner.checkRepeat(ctx, r.repeats[0].sent, step); err != nil {
			return nil, err
		}
		step.Repeats, step.Pending, r.repeats = true, r.repeats[0].left, r.repeats[1:]
	}
	step.Continues = r.continues(step)
	r.last, r.path = step, r.path[1:]
	return step, nil
}

func (r *Route) continues(step *Step) bool {
	version := r.planner.Version
	if step.To == nil || step.To.Ref.ID == version.Refs()[r.planner.RefName()].SnapshotID {
		return false
	}
	if r.intermediate == nil {
		r.intermediate = version.Intermediate(r.planner.Name)
	}
	return r.intermediate[step.To.Ref.ID]
}

// Remaining returns the steps that are yet to be taken. The caller must not change them.
func (r *Route) Remaining() []Transition { return r.path }

// End returns the snapshot at which the route ends.
func (r *Route) End() change.SnapshotRef {
	if len(r.path) > 0 {
		return RefOf(r.path[len(r.path)-1].To)
	}
	return cmp.Or(r.last, &Step{Start: r.Journal.At}).Start.To
}
