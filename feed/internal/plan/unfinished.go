package plan

import (
	"context"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

// unfinished returns the step that a journal is in, if any. One that nobody can have seen is
// given up if it is skipped, was rolled back or has expired, and the journal then says what is in its place.
func (p Planner) unfinished(ctx context.Context, j Journal) (_ Journal, step *Step, err error) {
	if !j.At.Done && !j.begun() {
		j.At, err = p.reconsider(ctx, j)
	}
	if err != nil || j.At.Done {
		return j, nil, err
	}
	step, err = p.resume(ctx, j)
	// A reset undoes whatever was sent, so another may take its place.
	if change.IsLost(err) && j.At.Delivered == 0 && (!j.begun() || j.At.Kind == change.StepReset) {
		j.Pending = nil
		if j.At, err = p.rewind(ctx, j.At, nil); err != nil || j.At.Done {
			return j, nil, err
		}
		step, err = p.resume(ctx, j)
	}
	return j, step, err
}

// begun reports whether the reader may have part of the step that it is in.
func (j Journal) begun() bool { return j.At.Delivered > 0 || len(j.Pending) > 0 }

func (p Planner) reconsider(ctx context.Context, j Journal) (change.Cursor, error) {
	end, err := p.EndOf(ctx, j.At)
	if err == nil && j.Skip.Valid {
		end, err = p.Snapshot(ctx, j.Skip)
	}
	var target *table.Snapshot
	if err == nil {
		target, err = p.Target(ctx)
	}
	// Any other fault is met, and dealt with, where that snapshot is needed.
	if change.ReasonOf(err) == change.Unavailable {
		return j.At, err
	} else if err != nil {
		return j.At, nil
	}
	fork, undone, err := Undone(ctx, p.Version.History(), end, target)
	switch {
	case err != nil:
		return j.At, err
	case undone && (p.Net || j.Skip.Valid):
		return p.rewind(ctx, j.At, nil)
	case undone:
		return p.rewind(ctx, j.At, fork)
	case !RefOf(end).Same(j.At.To):
		return p.rewind(ctx, j.At, end)
	default:
		return j.At, nil
	}
}

// rewind gives up a step of which the reader has nothing. A backfill or a reset then leads to end, or to the target if end is nil.
func (p Planner) rewind(ctx context.Context, at change.Cursor, end *table.Snapshot) (_ change.Cursor, err error) {
	if at.From.Valid {
		at.Kind, at.From, at.To, at.Announces, at.Done = 0, change.SnapshotRef{}, at.From, false, true
		return at, nil
	}
	if end == nil {
		if end, err = p.Target(ctx); err != nil {
			return at, err
		}
	}
	return p.Begin(ctx, at, at.Kind, end)
}

// resume rebuilds the step that a journal is in. One that has not begun takes on what the view has come to be.
func (p Planner) resume(ctx context.Context, j Journal) (_ *Step, err error) {
	s := &Step{Transition: Transition{Kind: j.At.Kind}, Start: j.At.Start(), Repeats: j.begun(), Pending: j.Pending}
	if j.At.Delivered == 0 && len(j.Pending) > 0 && j.Pending[0].Kind == s.Kind && j.Pending[0].To.Same(j.At.To) {
		s.Pending = j.Pending[1:]
	}
	if s.From, err = p.identify(ctx, j.At, j.At.From, j.At.To); err != nil {
		return nil, err
	}
	if s.To, err = p.EndOf(ctx, j.At); err != nil {
		return nil, err
	}
	planned, err := p.ShapeAt(ctx, j.At)
	if err != nil {
		return nil, err
	}
	if planned == nil {
		return nil, p.Lost(ctx, "the schema of the unfinished step has expired")
	}
	if s.Shape, err = p.ShapeAfter(j.At, planned, planned.Source); err != nil {
		return nil, err
	}
	if !s.Shape.LooksLike(planned) {
		// Without the column the step has other rows, among which the cursor's count means nothing.
		if j.begun() {
			return nil, p.Lost(ctx, "a column of the unfinished step is withheld by now, so the rest of that step cannot be given")
		}
		s.Start.Withheld, s.Start.Announces = s.Shape.Withheld, true
	}
	// A backfill or a reset keeps its digest, by which a NATS reader knows that it has been refilled with a stream's rows.
	if !j.begun() && s.Kind == change.StepCommit {
		s.Start.View = p.Binding.Redigest(s.Start.View, s.IsCompaction())
	}
	return s, s.Shape.CheckFilter(s.snapshot())
}
