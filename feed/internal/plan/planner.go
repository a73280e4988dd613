// Package plan chooses a reader's next steps.
//
// Planning is a pure function: a version of the table, the reader's [Journal] and its [Policy] go in, and a [Route] comes out.
// It reads no rows and keeps nothing, so a reader may throw a route away at any time and plan again.
package plan

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/view"
	"github.com/feedd/feedd/table"
)

// Journal is where a reader is, and what it is bound to do next.
type Journal struct {
	At change.Cursor
	// Pending are the steps that the reader may have got already. They come first, on the branch or not, and no
	// other step takes their place. Only the Kind, To and CommitMillis of each count, and a commit stands for all commits up to its own.
	Pending []change.Cursor
	// Skip is where the first new step ends, whatever lies between. If that has left the branch, it ends at the target.
	Skip change.SnapshotRef
}

// Policy is what a reader has chosen.
type Policy struct {
	Binding *view.Binding
	Imports *view.Imports
	// A Bounded reader's target is End, and any other's the branch's head.
	Bounded bool
	End     change.SnapshotRef
	// Named says that a user chose End, so that it may lie among the pending steps.
	Named bool
	// Net goes to the target in one step. With AsCommit, one over a single commit is that commit.
	Net, AsCommit bool
	// WholeTransactions ends no new step within a transaction, unless the target lies there.
	WholeTransactions bool
	// Unmapped says that the reader has seen the table without a name mapping.
	Unmapped bool
}

// Planner plans on one version of a table.
type Planner struct {
	Branch
	Policy
}

// Target returns the snapshot that the reader is to reach.
func (p Planner) Target(ctx context.Context) (*table.Snapshot, error) {
	if p.Bounded {
		return p.Snapshot(ctx, p.End)
	}
	return p.Head(ctx)
}

// Route is the steps from a journal to the target. It is for one goroutine.
type Route struct {
	// Journal is the one that was planned from, unless that was at the start of a step which is now given up.
	Journal Journal

	planner Planner
	// unfinished is the step that the journal is in, until it is taken. After it come the legs, or else err.
	unfinished *Step
	legs       []leg
	err        error
	last       *Step
	// intermediate is asked of the table once a step needs it.
	intermediate map[int64]bool
}

// leg is a hop of a route.
type leg struct {
	Hop
	// repeats says that the hop is a pending one, after whose start pending is left.
	repeats bool
	pending []change.Cursor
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
	r.legs, r.err = p.legs(ctx, j)
	return r, nil
}

func (p Planner) legs(ctx context.Context, j Journal) ([]leg, error) {
	target, err := p.Target(ctx)
	if err != nil {
		return nil, err
	}
	legs, from, err := p.repeat(ctx, j.At, j.Pending)
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(legs, func(l leg) bool { return RefOf(l.To).Same(RefOf(target)) }); at >= 0 && p.Named {
		return legs[:at+1], nil
	}
	var hops []Hop
	switch {
	case p.Net:
		hops, err = p.net(ctx, from, j.Skip, target)
	case j.Skip.Valid:
		hops, err = p.skip(ctx, from, j.Skip, target)
	default:
		hops, err = Hops(ctx, p.Version.History(), from, target)
	}
	if p.WholeTransactions && len(hops) > 1 {
		hops = joined(hops, p.Version.Intermediate(p.Name))
	}
	for _, hop := range hops {
		legs = append(legs, leg{Hop: hop})
	}
	if err != nil || len(legs) > 0 || p.Named || from == nil {
		return legs, err
	}
	// An edit of the name mapping makes no snapshot.
	held, err := p.ShapeAt(ctx, j.At)
	if p.remapped(j.At, held, Hop{From: from, To: from}) {
		legs = []leg{{Hop: Hop{change.StepReset, nil, from}}}
	}
	return legs, err
}

// joined makes one hop of each that ends at an intermediate snapshot and the next.
func joined(hops []Hop, intermediate map[int64]bool) (whole []Hop) {
	for _, hop := range hops {
		if last := len(whole) - 1; last >= 0 && hop.From != nil && intermediate[hop.From.Ref.ID] {
			whole = append(whole[:last], Direct(whole[last].From, hop.To)...)
		} else {
			whole = append(whole, hop)
		}
	}
	return whole
}

// net returns one hop to the target, or two if a step that is held keeps its end.
func (p Planner) net(ctx context.Context, from *table.Snapshot, held change.SnapshotRef, target *table.Snapshot) ([]Hop, error) {
	end := target
	if held.Valid {
		hops, err := p.skip(ctx, from, held, target)
		if len(hops) == 0 || err != nil {
			return nil, err
		}
		end = hops[0].To
	}
	hops := append(Direct(from, end), Direct(end, target)...)
	for i, hop := range hops {
		if p.AsCommit && hop.From != nil && hop.To != nil && hop.To.Parent.Same(hop.From.Ref) {
			hops[i].Kind = change.StepCommit
		}
	}
	return hops, nil
}

// skip returns one hop to the end of a skip, and the commits after it.
func (p Planner) skip(ctx context.Context, from *table.Snapshot, to change.SnapshotRef, target *table.Snapshot) ([]Hop, error) {
	var onward []Hop
	end, err := p.Snapshot(ctx, to)
	if err == nil {
		onward, err = Hops(ctx, p.Version.History(), end, target)
	}
	if IsLost(err) || len(onward) > 0 && onward[0].Kind != change.StepCommit {
		end, onward = target, nil
	} else if err != nil {
		return nil, err
	}
	if from != nil && end != nil && end.Parent.Same(from.Ref) {
		return append([]Hop{{change.StepCommit, from, end}}, onward...), nil
	}
	return append(Direct(from, end), onward...), nil
}

// Next takes the next step, or returns nil at the target. A fault further on waits until the steps before it are taken.
func (r *Route) Next(ctx context.Context) (_ *Step, err error) {
	if r.unfinished != nil {
		r.last, r.unfinished = r.unfinished, nil
		r.last.Continues = r.continues(r.last)
		return r.last, nil
	}
	if r.err != nil || len(r.legs) == 0 {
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
	step, err := r.planner.stepAfter(ctx, previous, held, r.legs[0].Hop)
	if err != nil {
		return nil, err
	}
	step.Repeats, step.Pending = r.legs[0].repeats, r.legs[0].pending
	step.Continues = r.continues(step)
	r.last, r.legs = step, r.legs[1:]
	return step, nil
}

func (r *Route) continues(step *Step) bool {
	version := r.planner.Version
	if step.To == nil || step.To.Ref.ID == version.Refs()[cmp.Or(r.planner.Name, table.MainBranch)].SnapshotID {
		return false
	}
	if r.intermediate == nil {
		r.intermediate = version.Intermediate(r.planner.Name)
	}
	return r.intermediate[step.To.Ref.ID]
}

// Hops yields the steps that are yet to be taken.
func (r *Route) Hops() iter.Seq[Hop] {
	return func(yield func(Hop) bool) {
		for _, l := range r.legs {
			if !yield(l.Hop) {
				return
			}
		}
	}
}

// Len returns the number of steps that are yet to be taken.
func (r *Route) Len() int { return len(r.legs) }

// End returns the snapshot at which the route ends.
func (r *Route) End() change.SnapshotRef {
	if len(r.legs) > 0 {
		return RefOf(r.legs[len(r.legs)-1].To)
	}
	return cmp.Or(r.last, &Step{Start: r.Journal.At}).Start.To
}
