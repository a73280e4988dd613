package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	"github.com/feedd/feedd/table"
)

// lookahead is how many steps are planned at once, so that their manifests are read side by side.
const lookahead = 8

// Reader reads a feed from a position. One goroutine reads its events; any may ask for its position.
type Reader struct {
	feed    *Feed
	options Options
	planner plan.Planner
	journal plan.Journal
	// until is the time at which a reader that follows becomes bounded.
	until time.Time

	// steps are the first few that were taken from route, and taps lead to their diffs. All can be made again from the journal.
	route *plan.Route
	steps []*plan.Step
	taps  map[share.Key]*share.Tap
	// member is the reader among the table's others, which know of the expected shape.
	member   *share.Member
	expected *view.Shape

	// backoff counts the errors since the last event.
	backoff *retry.Backoff
	// live is set once the reader has waited at the head.
	live bool
	// halfway says that the reader's last commit event said that its transaction goes on.
	halfway bool
	// turnedBack is the last step that the gate had planned again.
	turnedBack change.Cursor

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
		return nil, f.named(cause)
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	r := &Reader{feed: f, options: options, taps: map[share.Key]*share.Tap{}, backoff: pauses.Start()}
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
	if shape := r.nextShape(); shape != nil {
		r.expect(shape)
	}
	f.register(r)
	return r, nil
}

// named is the one exit of a feed's errors.
func (f *Feed) named(err error) error {
	if err = f.Defaults().Redact(err); errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("table %q: %w", f.name, err)
}

// explain also redacts what the reader alone withholds.
func (r *Reader) explain(err error) error { return r.feed.named(r.options.Redact(err)) }

// Position returns the cursor after the last event. Before the first, it is one that stands for the options' From.
func (r *Reader) Position() change.Cursor { return r.Status().Cursor }

// End returns the snapshot at which the reader will stop. It is not valid for one that follows, or stops before the first commit.
func (r *Reader) End() change.SnapshotRef {
	if !r.planner.Bounded {
		return change.SnapshotRef{}
	}
	return r.planner.End
}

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
		defer r.keepTaps(nil)
		for {
			more, err := r.next(ctx, func(event change.Event) bool { return yield(event, nil) })
			if errors.Is(err, errStopped) || err == nil && !more {
				return
			}
			if err == nil {
				continue
			}
			r.keepTaps(nil)
			if err = r.overcome(ctx, err); err != nil {
				yield(change.Event{}, r.fail(err))
				return
			}
		}
	}
}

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
			r.advance(r.steps[0].End())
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
			r.forget()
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

// forget drops the plan, so that the next one starts from the journal alone.
func (r *Reader) forget() { r.route, r.steps = nil, nil }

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
	r.forget()
	return nil
}

// advance moves the reader within its first step, or to the end of it.
func (r *Reader) advance(cursor change.Cursor) {
	step := r.steps[0]
	if r.journal.At, r.journal.Pending = cursor, step.Pending; !step.Repeats {
		r.journal.Skip = change.SnapshotRef{}
	}
	if cursor.Done {
		r.steps = r.steps[1:]
	}
}

// next delivers one step, or waits for one. It returns false at the reader's end.
func (r *Reader) next(ctx context.Context, yield func(change.Event) bool) (more bool, err error) {
	if err := cmp.Or(ctx.Err(), r.catchUpWithTable(ctx)); err != nil {
		return false, err
	}
	if err := r.planAhead(ctx); err != nil {
		return false, err
	}
	r.resolve(ctx)
	if r.keepTaps(r.steps); len(r.steps) > 0 {
		return true, r.deliver(ctx, r.steps[0], yield)
	}
	if r.planner.Bounded {
		return false, nil
	}
	return true, r.awaitCommit(ctx)
}

func (r *Reader) catchUpWithTable(ctx context.Context) error {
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
		return refusal(err)
	}
	if r.isStranded(version) {
		return nil
	}
	return r.adopt(ctx, version)
}

// isStranded reports whether a version has gone back to the very snapshot, within a transaction, at which the reader is. No step would then
// tell its consumer to show those rows, so it takes the planned step first, and then the rollback. One that the gate holds is given up.
func (r *Reader) isStranded(version *table.Table) bool {
	head, known := version.Refs()[cmp.Or(r.options.Branch, table.MainBranch)]
	return r.halfway && known && head.SnapshotID == r.journal.At.To.ID && r.journal.At.Done && len(r.steps) > 0 && r.turnedBack != r.steps[0].Start
}

// refusal returns a source's error if it forbids reading the table. Steps that are planned can be delivered whatever else ails the catalog.
func refusal(err error) error {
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
	if r.backoff.Reset(); !r.live {
		r.live = true
		r.warm(ctx)
	}
	r.NoteHead(ctx)
	r.update(func(status *ReaderStatus) { status.Cursor, status.Waiting, status.Retrying = r.journal.At, true, nil })
	defer r.update(func(status *ReaderStatus) { status.Waiting = false })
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
