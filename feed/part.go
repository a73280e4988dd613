package feed

import (
	"context"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed/internal/view"
	"github.com/feedd/feedd/feed/internal/withhold"
)

// Part is one of several shares of each step, which together hold exactly its changes.
type Part = differ.Part

// checkPart refuses options under which parts that are read at different times may not add up.
func (o Options) checkPart() error {
	if o.Part.IsZero() {
		return nil
	}
	switch from := o.From.kind; {
	case !o.To.IsFixed():
		return change.Errorf(change.InvalidArgument, "a part needs a fixed end, so that all parts read the same steps: end the range at a snapshot ID or a cursor")
	case from == atLatest || from == atTag || from == atTime:
		return change.Errorf(change.InvalidArgument,
			"a part needs a fixed start, so that all parts read the same steps: start at a snapshot ID, a cursor, earliest or current")
	case o.Part.Unpaired && (o.Upsert || len(o.Ops) > 0):
		return change.Errorf(change.InvalidArgument, "unpaired parts have every removed and added row: turn upsert mode off, and choose no operations")
	}
	return o.Part.Check()
}

// rebind finds the binding of the reader's cursor. A part also starts from a cursor of the whole view that lies between two steps.
func (r *Reader) rebind(ctx context.Context, withheld withhold.Fields) error {
	p, at := &r.planner, &r.journal.At
	held, err := p.SchemaAt(ctx, *at)
	if err != nil {
		return err
	}
	p.Binding, err = view.Rebind(r.options.View, withheld, p.Version, *at, held)
	if err == nil || r.options.Part.IsZero() || !at.Done && at.Delivered > 0 {
		return err
	}
	at.View ^= view.PartDigest(r.options.Part)
	p.Binding, err = view.Rebind(r.options.View, withheld, p.Version, *at, held)
	return err
}
