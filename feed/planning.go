package feed

import (
	"context"
	"iter"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/plan"
	"github.com/feedd/feedd/table"
)

// lookahead is how many steps are planned at once, so that their manifests are read side by side.
const lookahead = 8

// planAhead fills the steps. None means that the reader is at its target.
func (r *Reader) planAhead(ctx context.Context) error {
	if r.route == nil {
		route, err := r.planner.Route(ctx, r.journal)
		if err != nil {
			return err
		}
		r.route, r.journal = route, route.Journal
	}
	for len(r.steps) < lookahead {
		step, err := r.route.Next(ctx)
		if err != nil && len(r.steps) == 0 {
			r.dropPlan()
			return err
		}
		// A fault further on waits until the reader gets there.
		if step == nil {
			break
		}
		r.steps = append(r.steps, step)
	}
	return nil
}

// dropPlan has the next plan start from the journal alone.
func (r *Reader) dropPlan() { r.route, r.steps = nil, nil }

// adopt plans on a newer version of the table from now on.
func (r *Reader) adopt(ctx context.Context, version *table.Table) error {
	if version.UUID() != r.journal.At.Table {
		return errReplaced(r.journal.At.Table, version)
	}
	if version == r.planner.Version {
		return nil
	}
	withheld, err := r.withheld(ctx, version)
	if err != nil {
		return err
	}
	r.planner.Unmapped = r.planner.Unmapped || len(r.planner.Version.NameMapping()) == 0
	r.planner.Version = version
	r.planner.Binding.Withhold(withheld)
	r.dropPlan()
	return nil
}

// advance moves the reader within its first step, or to the end of it.
func (r *Reader) advance(cursor change.Cursor, continues bool) {
	step := r.steps[0]
	r.journal.At, r.journal.Pending = cursor, step.Pending
	if !step.Repeats {
		r.journal.Skip = change.SnapshotRef{}
	}
	if cursor.Done {
		r.steps, r.midTransaction = r.steps[1:], continues
	}
}

// atLastStep reports whether no step follows the reader's first one yet.
func (r *Reader) atLastStep() bool { return len(r.steps) == 1 && len(r.route.Remaining()) == 0 }

// Plans yields the steps up to the reader's end, or to the head, without reading any data. It uses the reader up.
func (r *Reader) Plans(ctx context.Context) iter.Seq2[Plan, error] {
	return func(yield func(Plan, error) bool) {
		for {
			var next Plan
			err := r.planAhead(ctx)
			if err == nil && len(r.steps) == 0 {
				return
			}
			if err == nil {
				next, err = r.estimate(ctx, r.steps[0])
			}
			if err != nil {
				yield(Plan{}, r.explain(err))
				return
			}
			if !yield(next, nil) {
				return
			}
			r.advance(r.steps[0].End(), r.steps[0].Continues)
		}
	}
}

func (r *Reader) estimate(ctx context.Context, s *plan.Step) (Plan, error) {
	diff, err := r.feed.engine.Diff(ctx, s.Request(0))
	if err != nil {
		return Plan{}, err
	}
	defer diff.Close()
	planned := r.planOf(s, diff.Estimate())
	planned.Split = diff.Split()
	return planned, nil
}
