package feed

import (
	"context"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/plan"
	"github.com/feedd/feedd/table"
)

// adoptNewest takes the newest version that is known. A reader whose end is a time that has now come gets that end.
func (r *Reader) adoptNewest(ctx context.Context) error {
	if !r.until.IsZero() && !time.Now().Before(r.until) {
		version, err := r.feed.source.Refresh(ctx)
		if err != nil {
			return err
		}
		if err := r.adopt(ctx, version); err != nil {
			return err
		}
		return r.findEnd(ctx)
	}
	version, err := r.feed.source.Current(ctx)
	if err != nil {
		return readForbidden(err)
	}
	if r.isRolledBackMidTransaction(version) {
		return nil
	}
	return r.adopt(ctx, version)
}

// isRolledBackMidTransaction reports whether a version has gone back to the very snapshot, within a transaction,
// at which the reader is. No step would then tell its consumer to show those rows, so it takes the planned step
// first, and then the rollback. One that the gate holds is given up.
func (r *Reader) isRolledBackMidTransaction(version *table.Table) bool {
	head, known := version.Refs()[r.planner.RefName()]
	return r.midTransaction && known && head.SnapshotID == r.journal.At.To.ID && r.journal.At.Done && len(r.steps) > 0 && r.heldAt != r.steps[0].Start
}

// readForbidden returns a source's error if it forbids reading the table. Steps that are planned can be delivered whatever else ails the catalog.
func readForbidden(err error) error {
	if change.ReasonOf(err) == change.Unsupported {
		return err
	}
	return nil
}

func (r *Reader) awaitCommit(ctx context.Context) error {
	waitCtx := ctx
	if !r.until.IsZero() {
		var cancel context.CancelFunc
		waitCtx, cancel = context.WithDeadline(ctx, r.until)
		defer cancel()
	}
	r.journal = plan.Journal{At: r.journal.At}
	r.backoff.Reset()
	if !r.live {
		r.live = true
		r.warm(ctx)
	}
	r.NoteHead(ctx)
	r.update(func(status *ReaderStatus) { status.Cursor, status.Retrying = r.journal.At, nil })
	version, err := r.feed.source.Next(waitCtx, r.planner.Version)
	if err == nil {
		return r.adopt(ctx, version)
	}
	if waitCtx.Err() != nil && ctx.Err() == nil {
		return nil
	}
	return err
}

// warm gets the differ ready for the commit after the reader's position. A fault here will show again then.
func (r *Reader) warm(ctx context.Context) {
	at := r.journal.At
	head, _ := r.planner.Snapshot(ctx, at.To)
	if held, _ := r.planner.ShapeAt(ctx, at); head != nil && held != nil && held.CheckFilter(at.To) == nil {
		r.feed.engine.Warm(context.WithoutCancel(ctx), head, held.Request(at, head, head))
	}
}
