package feed

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"iter"
	"log/slog"
	"sync"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/plan"
	"github.com/feedd/feedd/feed/internal/share"
	"github.com/feedd/feedd/feed/internal/view"
	"github.com/feedd/feedd/internal/retry"
)

// Reader reads a feed from a position. One goroutine reads its events; any may ask for its position.
type Reader struct {
	feed    *Feed
	options Options
	planner plan.Planner
	journal plan.Journal
	// until is the time at which a reader that follows becomes bounded.
	until time.Time

	// steps are the first few that were taken from route, and iterators lead to their diffs. All can be made again from the journal.
	route     *plan.Route
	steps     []*plan.Step
	iterators map[share.Key]*share.Iterator
	// member is the reader among the table's others, which know of the expected shape.
	member   *share.Member
	expected *view.Shape

	// backoff counts the errors since the last event.
	backoff *retry.Backoff
	// live is set once the reader has waited at the head.
	live bool
	// midTransaction says that the reader's last commit event said that its transaction goes on.
	midTransaction bool
	// heldAt is the last step that the gate has held.
	heldAt change.Cursor

	mu       sync.Mutex
	status   ReaderStatus
	resolver resolver
}

// errStopped unwinds the delivery loop when the consumer breaks out of it.
var errStopped = errors.New("the consumer stopped reading")

// Open returns a reader, or says what is wrong with the options. The caller closes it.
//
// It asks the catalog first, and fails as [change.Unavailable] while that is out of reach. A position may come from a
// server that has seen a rollback or a new table since the version that is known here, which would bring back what was undone.
func (f *Feed) Open(ctx context.Context, options Options) (*Reader, error) {
	if cause := context.Cause(f.open); cause != nil {
		return nil, f.explain(cause)
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	r := &Reader{feed: f, options: options, iterators: map[share.Key]*share.Iterator{}, backoff: pauses.Start()}
	version, err := f.source.Refresh(ctx)
	if err == nil {
		if err = r.start(ctx, version); errors.Is(err, fs.ErrNotExist) && forgetFiles(version) {
			err = r.start(ctx, version)
		}
	}
	if err != nil {
		return nil, r.explain(err)
	}
	r.status = ReaderStatus{Label: options.Reader, Branch: options.Branch, Opened: time.Now(), Cursor: r.journal.At}
	r.member = f.diffs.Enter(r.planner.Binding.ID())
	r.member.Solitary = r.options.Unlisted
	if shape := r.nextShape(); shape != nil {
		r.expect(shape)
	}
	f.register(r)
	return r, nil
}

// Position returns the cursor after the last event. Before the first, it is one that stands for the options' From.
func (r *Reader) Position() change.Cursor { return r.Status().Cursor }

// End returns the snapshot at which the reader will stop. It is not valid for one that follows, or stops before the first commit.
func (r *Reader) End() change.SnapshotRef {
	if !r.planner.Bounded {
		return change.SnapshotRef{}
	}
	return r.planner.End
}

// ViewID is equal for readers whose options stand for the same fields and rows. A cursor keeps it, whichever fields have the names by then.
func (r *Reader) ViewID() uint64 { return r.planner.Binding.ID() }

// Idle reports whether a reader that has just opened has nothing to deliver yet.
func (r *Reader) Idle() bool { return len(r.steps) == 0 }

// Schema returns the shape of the next rows, as far as it can be known before they come.
func (r *Reader) Schema() *change.Schema {
	if shape := r.nextShape(); shape != nil {
		return shape.Delivered
	}
	return &change.Schema{}
}

func (r *Reader) nextShape() *view.Shape {
	if len(r.steps) > 0 {
		return r.steps[0].Shape
	}
	current, _ := r.planner.ShapeAfter(r.journal.At, nil, r.planner.Binding.Schema()) // the step will meet the same fault
	return current
}

// Close ends the reader. It must not be called while Events is running.
func (r *Reader) Close() {
	r.member.Leave()
	r.feed.unregister(r)
}

// Events yields events until the reader's end, or until one error. A batch is released when the loop body returns.
// Faults that a retry may cure are retried, from the very row. After a break, another call goes on from [Reader.Position].
func (r *Reader) Events(ctx context.Context) iter.Seq2[change.Event, error] {
	return func(yield func(change.Event, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(r.feed.open, cancel)()
		defer r.keepIterators(nil)
		for {
			more, err := r.next(ctx, func(event change.Event) bool { return yield(event, nil) })
			if errors.Is(err, errStopped) || err == nil && !more {
				return
			}
			if err == nil {
				continue
			}
			r.keepIterators(nil)
			if err = r.recoverFrom(ctx, err); err != nil {
				// A feed that is closed cancels whatever its readers are doing, and they must hear why.
				yield(change.Event{}, r.fail(cmp.Or(context.Cause(r.feed.open), err)))
				return
			}
		}
	}
}

// next delivers one step, or waits for one. It returns false at the reader's end.
func (r *Reader) next(ctx context.Context, yield func(change.Event) bool) (more bool, err error) {
	if err := cmp.Or(ctx.Err(), r.adoptNewest(ctx)); err != nil {
		return false, err
	}
	if err := r.planAhead(ctx); err != nil {
		return false, err
	}
	r.resolve(ctx)
	r.keepIterators(r.steps)
	if len(r.steps) > 0 {
		return true, r.deliver(ctx, r.steps[0], yield)
	}
	if r.planner.Bounded {
		return false, nil
	}
	return true, r.awaitCommit(ctx)
}
