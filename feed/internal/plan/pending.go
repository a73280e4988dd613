package plan

import (
	"context"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

// repetition says of a transition which pending step it is part of, and which are left once it has begun.
type repetition struct {
	sent change.Cursor
	left []change.Cursor
}

// checkRepeat refuses a step that would show other columns than it did. One without a view was recorded by a release that did not note what it withheld.
func (p Planner) checkRepeat(ctx context.Context, sent change.Cursor, step *Step) error {
	if sent.View == 0 || sent.Withheld == step.Start.Withheld {
		return nil
	}
	was, err := p.Binding.FitWithout(p.Version, step.Shape.Source, nil, sent.Withheld.IDs())
	if err == nil && !was.LooksLike(step.Shape) {
		return p.Lost(ctx, "a step that was sent and not acknowledged cannot come again as it was, since other columns are withheld by now")
	}
	return err
}

// repeat returns the transitions of the steps that are pending after a cursor's own, and where they end.
func (b Branch) repeat(ctx context.Context, at change.Cursor, pending []change.Cursor) (path []Transition, repeats []repetition, end *table.Snapshot, err error) {
	if end, err = b.EndOf(ctx, at); err != nil {
		return nil, nil, nil, err
	}
	for i, step := range pending {
		some, err := b.pathOf(ctx, end, step)
		if err != nil {
			return nil, nil, nil, err
		}
		for _, next := range some {
			path, repeats, end = append(path, next), append(repeats, repetition{step, pending[i:]}), next.To
		}
		if len(some) > 0 {
			repeats[len(repeats)-1].left = pending[i+1:]
		}
	}
	return path, repeats, end, nil
}

// pathOf returns the very transitions that a pending step stands for. A net step cannot bridge an expired one:
// it would say nothing of a row that the consumer got there and that a later commit removed.
func (b Branch) pathOf(ctx context.Context, from *table.Snapshot, step change.Cursor) ([]Transition, error) {
	const expired = "a step that was sent and not acknowledged has expired, or another has taken its snapshot's ID"
	if step.Kind == 0 {
		return nil, b.Lost(ctx, "more steps were sent and not acknowledged than are kept on record")
	}
	to, err := b.EndOf(ctx, step)
	switch {
	case change.IsLost(err):
		return nil, b.Lost(ctx, expired)
	case err != nil:
		return nil, err
	case step.Kind == change.StepReset:
		return []Transition{{change.StepReset, nil, to}}, nil
	case step.Kind == change.StepRollback && from != nil && !from.Ref.Same(step.To):
		return []Transition{{change.StepRollback, from, to}}, nil
	case step.Kind != change.StepCommit:
		return Direct(from, to), nil
	}
	path, err := Path(ctx, b.Version.History(), from, to)
	if len(path) > 0 && (path[0].Kind == change.StepNet || path[0].Kind == change.StepBackfill) {
		return nil, b.Lost(ctx, expired)
	}
	return path, err
}

// Needs returns the snapshots at which the steps end that are pending after a cursor.
func (b Branch) Needs(ctx context.Context, at change.Cursor, pending []change.Cursor) ([]change.SnapshotRef, error) {
	path, _, _, err := b.repeat(ctx, at, pending)
	return Ends(path), err
}
