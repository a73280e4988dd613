package plan

import (
	"context"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

// repeat returns the legs of the steps that are pending after a cursor's own, and where they end.
func (b Branch) repeat(ctx context.Context, at change.Cursor, pending []change.Cursor) (legs []leg, end *table.Snapshot, err error) {
	if end, err = b.EndOf(ctx, at); err != nil {
		return nil, nil, err
	}
	for i, step := range pending {
		hops, err := b.hopsOf(ctx, end, step)
		if err != nil {
			return nil, nil, err
		}
		for _, hop := range hops {
			legs, end = append(legs, leg{hop, true, pending[i:]}), hop.To
		}
		if len(hops) > 0 {
			legs[len(legs)-1].pending = pending[i+1:]
		}
	}
	return legs, end, nil
}

// hopsOf returns the very hops that a pending step stands for. A net step cannot bridge an expired one:
// it would say nothing of a row that the consumer got there and that a later commit removed.
func (b Branch) hopsOf(ctx context.Context, from *table.Snapshot, step change.Cursor) ([]Hop, error) {
	const expired = "a step that was sent and not acknowledged has expired, or another has taken its snapshot's ID"
	if step.Kind == 0 {
		return nil, b.Lost(ctx, "more steps were sent and not acknowledged than are kept on record")
	}
	to, err := b.EndOf(ctx, step)
	switch {
	case IsLost(err):
		return nil, b.Lost(ctx, expired)
	case err != nil:
		return nil, err
	case step.Kind == change.StepReset:
		return []Hop{{change.StepReset, nil, to}}, nil
	case step.Kind == change.StepRollback && from != nil && !from.Ref.Same(step.To):
		return []Hop{{change.StepRollback, from, to}}, nil
	case step.Kind != change.StepCommit:
		return Direct(from, to), nil
	}
	hops, err := Hops(ctx, b.Version.History(), from, to)
	if len(hops) > 0 && (hops[0].Kind == change.StepNet || hops[0].Kind == change.StepBackfill) {
		return nil, b.Lost(ctx, expired)
	}
	return hops, err
}

// Needs returns the snapshots at which the steps end that are pending after a cursor.
func (b Branch) Needs(ctx context.Context, at change.Cursor, pending []change.Cursor) (needed []change.SnapshotRef, _ error) {
	legs, _, err := b.repeat(ctx, at, pending)
	for _, l := range legs {
		if l.To != nil {
			needed = append(needed, l.To.Ref)
		}
	}
	return needed, err
}
