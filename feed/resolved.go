package feed

import (
	"context"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/plan"
	"github.com/feedd/feedd/table"
)

// Poller is a [Source] that knows when it last asked the catalog. The readers of any other have no resolved time.
type Poller interface {
	// Polled returns the newest version, and when the last poll began that found it.
	Polled() (*table.Table, time.Time)
}

// Resolved says that a reader has yielded all that was committed before a time. That is by feedd's own clock, since writers' may be wrong.
type Resolved struct {
	// Time is when the last poll began whose head the reader has reached, or zero.
	Time time.Time
	// Steps counts the commit events that the reader had yielded by then. Whoever holds one back must hold the time back too.
	Steps int64
}

// maxPolls bounds what a reader that is far behind remembers. It makes its resolved time coarser, and never too late.
const maxPolls = 64

// resolver keeps a reader's resolved time. The reader's lock guards it.
type resolver struct {
	Resolved
	steps int64
	// polls are those whose heads the reader has planned for and not reached, oldest first.
	polls []poll
	// idleAt is the version that the reader has all of, or nil.
	idleAt *table.Table
}

type poll struct {
	head  change.SnapshotRef
	began time.Time
}

func (r *resolver) reach(began time.Time) {
	if began.After(r.Time) {
		r.Resolved = Resolved{began, r.steps}
	}
}

func (r *Reader) polled() (*table.Table, time.Time) {
	if source, ok := r.feed.source.(Poller); ok {
		return source.Polled()
	}
	return nil, time.Time{}
}

// Resolved returns the reader's resolved time. Any goroutine may call it.
func (r *Reader) Resolved() Resolved {
	version, began := r.polled()
	r.mu.Lock()
	defer r.mu.Unlock()
	if version == r.resolver.idleAt {
		r.resolver.reach(began)
	}
	return r.resolver.Resolved
}

// resolve is called between steps, once the next ones are planned.
func (r *Reader) resolve(ctx context.Context) {
	version, began := r.polled()
	if version == nil {
		return
	}
	head, err := r.planner.Head(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	own, at := &r.resolver, r.journal.At
	if err == nil && version == r.planner.Version {
		if last := len(own.polls) - 1; last == maxPolls || last >= 0 && own.polls[last].head.Same(plan.RefOf(head)) {
			own.polls = own.polls[:last]
		}
		own.polls = append(own.polls, poll{plan.RefOf(head), began})
	}
	own.idleAt = nil
	if len(r.steps) == 0 && err == nil && plan.RefOf(head).Same(at.To) {
		own.idleAt = r.planner.Version
	}
	// Steps that are repeated may lead away from the head, and back.
	if !at.Done || len(r.steps) > 0 && r.steps[0].Repeats {
		return
	}
	for i, reached := range slices.Backward(own.polls) {
		if reached.head.Same(at.To) {
			own.reach(reached.began)
			own.polls = own.polls[i+1:]
			return
		}
	}
}
