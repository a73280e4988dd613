// Package plan chooses a reader's next steps.
//
// Planning is a pure function: a version of the table, the reader's [Journal] and its [Policy] go in, and a [Route] comes out.
// It reads metadata but no rows, and calls nothing back. It keeps nothing, so a reader may throw a route away at any time and plan again.
package plan

import (
	"context"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/view"
	"github.com/feedd/feedd/table"
)

// Journal is where a reader is, and what it is bound to do next.
type Journal struct {
	At change.Cursor
	// Pending are the steps that the reader may have got already. They come first, on the branch or not, and no
	// other step takes their place. Only the Kind, To, CommitMillis and Withheld of each count, and a commit stands for all commits up to its own.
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
	// Net goes to the target in one step.
	Net bool
	// ForCopy ends no new step within a transaction, unless the target lies there, and calls a net step over a single commit that commit.
	ForCopy bool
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

// path returns the transitions after the journal's own step: the pending ones, and then new ones up to the target.
func (p Planner) path(ctx context.Context, j Journal) (path []Transition, repeats []repetition, _ error) {
	target, err := p.Target(ctx)
	if err != nil {
		return nil, nil, err
	}
	path, repeats, from, err := p.repeat(ctx, j.At, j.Pending)
	if err != nil {
		return nil, nil, err
	}
	if at := slices.IndexFunc(path, func(t Transition) bool { return RefOf(t.To).Same(RefOf(target)) }); at >= 0 && p.Named {
		return path[:at+1], repeats, nil
	}
	onward, err := p.onward(ctx, from, j.Skip, target)
	if path = append(path, onward...); err != nil || len(path) > 0 || p.Named || from == nil {
		return path, repeats, err
	}
	// An edit of the name mapping makes no snapshot.
	held, err := p.ShapeAt(ctx, j.At)
	if p.remapped(j.At, held, Transition{From: from, To: from}) {
		path = []Transition{{change.StepReset, nil, from}}
	}
	return path, nil, err
}

// onward returns the new transitions, as the policy has them.
func (p Planner) onward(ctx context.Context, from *table.Snapshot, skip change.SnapshotRef, target *table.Snapshot) (path []Transition, err error) {
	switch {
	case p.Net:
		path, err = p.net(ctx, from, skip, target)
	case skip.Valid:
		path, err = p.skip(ctx, from, skip, target)
	default:
		path, err = Path(ctx, p.Version.History(), from, target)
	}
	if p.ForCopy && len(path) > 1 {
		path = joinTransactions(path, p.Version.Intermediate(p.Name))
	}
	return path, err
}

// joinTransactions makes one transition of each that ends at an intermediate snapshot and the next.
func joinTransactions(path []Transition, intermediate map[int64]bool) (whole []Transition) {
	for _, next := range path {
		if last := len(whole) - 1; last >= 0 && next.From != nil && intermediate[next.From.Ref.ID] {
			whole = append(whole[:last], Direct(whole[last].From, next.To)...)
		} else {
			whole = append(whole, next)
		}
	}
	return whole
}

// net returns one transition to the target, or two if a step that is held keeps its end.
func (p Planner) net(ctx context.Context, from *table.Snapshot, held change.SnapshotRef, target *table.Snapshot) ([]Transition, error) {
	end := target
	if held.Valid {
		path, err := p.skip(ctx, from, held, target)
		if len(path) == 0 || err != nil {
			return nil, err
		}
		end = path[0].To
	}
	path := append(Direct(from, end), Direct(end, target)...)
	for i, next := range path {
		if p.ForCopy && next.From != nil && next.To != nil && next.To.Parent.Same(next.From.Ref) {
			path[i].Kind = change.StepCommit
		}
	}
	return path, nil
}

// skip returns one transition to the end of a skip, and the commits after it.
func (p Planner) skip(ctx context.Context, from *table.Snapshot, to change.SnapshotRef, target *table.Snapshot) ([]Transition, error) {
	var onward []Transition
	end, err := p.Snapshot(ctx, to)
	if err == nil {
		onward, err = Path(ctx, p.Version.History(), end, target)
	}
	if change.IsLost(err) || len(onward) > 0 && onward[0].Kind != change.StepCommit {
		end, onward = target, nil
	} else if err != nil {
		return nil, err
	}
	if from != nil && end != nil && end.Parent.Same(from.Ref) {
		return append([]Transition{{change.StepCommit, from, end}}, onward...), nil
	}
	return append(Direct(from, end), onward...), nil
}
