package feed

import (
	"context"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/plan"
	"github.com/feedd/feedd/feed/internal/view"
	"github.com/feedd/feedd/feed/internal/withhold"
	"github.com/feedd/feedd/table"
)

// start turns the reader's options into its first journal and its policy.
func (r *Reader) start(ctx context.Context, version *table.Table) error {
	if err := r.options.checkPart(); err != nil {
		return err
	}
	// A part that started over by itself would not add up with the others.
	r.options.ResetOnLostHistory = r.options.ResetOnLostHistory && r.options.Part.IsZero()
	r.planner = plan.Planner{Branch: r.feed.branch(version, r.options.Branch).Branch, Policy: plan.Policy{
		Imports: r.feed.imports, Net: r.options.Net, ForCopy: r.options.ForCopy,
	}}
	r.journal = plan.Journal{Pending: r.options.Pending}
	if err := r.findEnd(ctx); err != nil {
		return err
	}
	err := r.findStart(ctx)
	if err == nil {
		// What is wrong with the first step is better said now than in place of the first event.
		err = r.planAhead(ctx)
	}
	if change.IsLost(err) && r.options.ResetOnLostHistory {
		if err = r.reset(ctx, version); err == nil {
			err = r.planAhead(ctx)
		}
	}
	return err
}

func (r *Reader) branch() branch { return branch{r.planner.Branch} }

func (r *Reader) findEnd(ctx context.Context) error {
	p, to := &r.planner, r.options.To
	r.dropPlan()
	if r.options.Follow && to.kind == atTime && to.time.After(time.Now()) {
		r.until = to.time
		return nil
	}
	end, err := r.branch().find(ctx, to)
	p.End, p.Bounded, r.until = plan.RefOf(end), !r.options.Follow || !to.IsZero(), time.Time{}
	p.Named = to.kind != unset && to.kind != atCurrent && to.kind != atLatest
	return err
}

func (r *Reader) findStart(ctx context.Context) (err error) {
	p, from := &r.planner, r.options.From.Or(Earliest())
	if from.kind == atCursor {
		err = r.resume(ctx, from.cursor)
	} else if p.Binding, err = r.bind(ctx, p.Version); err == nil {
		r.journal.At, err = r.cursorAt(ctx, from)
	}
	if err == nil && r.options.CatchUp {
		var target *table.Snapshot
		target, err = p.Target(ctx)
		r.journal.Skip = plan.RefOf(target)
	}
	if err != nil {
		return err
	}
	return r.checkOrder(ctx)
}

func (r *Reader) resume(ctx context.Context, cursor change.Cursor) (err error) {
	p, at := &r.planner, &r.journal.At
	if err := r.branch().checkCaughtUp(ctx, cursor, r.options.ResetOnLostHistory); err != nil {
		return err
	}
	*at = cursor
	if cursor.Table != p.Version.UUID() {
		return errReplaced(cursor.Table, p.Version)
	}
	if r.options.Announce && at.Done {
		at.Kind = 0
	} else if r.options.Announce && at.Delivered == 0 {
		at.Announces = true
	}
	withheld, err := r.withheld(ctx, p.Version)
	if err == nil {
		err = r.rebind(ctx, withheld)
	}
	return err
}

func (r *Reader) withheld(ctx context.Context, version *table.Table) (withhold.Fields, error) {
	return r.feed.withheld.Bind(ctx, version, r.options.Withhold, r.journal.At)
}

func (r *Reader) bind(ctx context.Context, version *table.Table) (*view.Binding, error) {
	withheld, err := r.withheld(ctx, version)
	if err != nil {
		return nil, err
	}
	return view.Bind(r.options.View, withheld, version, version.Schema())
}

func (r *Reader) cursorAt(ctx context.Context, from Position) (none change.Cursor, _ error) {
	p := r.planner
	target, err := p.Target(ctx)
	switch {
	case err != nil:
		return none, err
	case from.kind == atReset:
		return p.Begin(ctx, none, change.StepReset, target)
	case from.kind == atCurrent:
		return p.Begin(ctx, none, change.StepBackfill, target)
	case from.kind != atEarliest:
		start, err := r.branch().find(ctx, from)
		if err != nil {
			return none, err
		} else if start != nil {
			return p.After(none, start)
		}
	}
	if !r.options.Net && !r.options.CatchUp {
		if target, err = plan.Oldest(ctx, p.Version.History(), target); err != nil {
			return none, err
		}
	}
	return p.Begin(ctx, none, change.StepBackfill, target)
}

// reset starts over with today's rows, of a table that may be a new one.
func (r *Reader) reset(ctx context.Context, version *table.Table) (err error) {
	p := r.planner
	p.Version = version
	if p.Binding == nil || r.journal.At.Table != version.UUID() {
		if p.Binding, err = r.bind(ctx, version); err != nil {
			return err
		}
	}
	target, err := p.Target(ctx)
	if err != nil {
		return err
	}
	start, err := p.Begin(ctx, r.journal.At, change.StepReset, target)
	if err == nil {
		r.planner, r.journal = p, plan.Journal{At: start}
		r.dropPlan()
	}
	return err
}
