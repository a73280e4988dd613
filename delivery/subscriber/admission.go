// Package subscriber is the part of serving a subscriber that no transport changes: it lays
// the request over the table's settings, keeps the server's limits, and paces the feed.
//
// A subscriber that stops taking events holds two batches and nothing else. After a few
// seconds its diff and its turn to replay are given up, and taken again when it comes back.
package subscriber

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
)

// A step that reads no more than this is over too soon to be worth a turn.
const smallStepBytes = 1 << 20

// Admission counts one server's subscribers, over all its transports. It is safe for concurrent use.
type Admission struct {
	limits  Limits
	logger  *slog.Logger
	open    atomic.Int64
	replays chan struct{}
}

// NewAdmission returns an admission with valid limits. The logger hears of faults that are retried, and may be nil.
func NewAdmission(limits Limits, logger *slog.Logger) *Admission {
	limits = limits.WithDefaults()
	return &Admission{limits: limits, logger: logger, replays: make(chan struct{}, limits.MaxReplays)}
}

// Limits returns the limits, with their defaults filled in.
func (a *Admission) Limits() Limits { return a.limits }

// Count returns the number of subscribers, and how many of them are replaying.
func (a *Admission) Count() (subscribers, replays int) { return int(a.open.Load()), len(a.replays) }

// Open admits a subscriber, or says why not. The caller closes it.
func (a *Admission) Open(ctx context.Context, f *feed.Feed, request Request) (_ *Subscriber, err error) {
	options, err := a.Options(f, request)
	if err != nil {
		return nil, err
	}
	open := a.open.Add(1)
	defer func() {
		if err != nil {
			a.open.Add(-1)
		}
	}()
	if open > int64(a.limits.MaxSubscribers) {
		return nil, change.Errorf(change.Unavailable, "the server has its limit of %d subscribers: try later, or raise max_subscribers", a.limits.MaxSubscribers)
	}
	s := &Subscriber{admission: a, feed: f, request: request, withheld: options.Withhold, turn: turn{replays: a.replays}}
	if s.request.Gate == nil {
		s.request.Gate = options.Gate
	}
	options.Gate = s.gate
	if s.reader, err = f.Open(ctx, options); err != nil {
		return nil, err
	}
	return s, nil
}

// turn is one subscriber's claim on the replays. Any goroutine may release it.
type turn struct {
	replays chan struct{}
	held    atomic.Bool
}

// isReplay is false for what a subscriber at the head gets, which never waits.
func isReplay(plan feed.Plan) bool {
	wholeTable := plan.Start.Kind == change.StepBackfill || plan.Start.Kind == change.StepReset
	atHead := plan.Live || plan.Last && plan.Start.Kind == change.StepCommit
	return plan.Estimate.Bytes > smallStepBytes && (wholeTable || !atHead)
}

// take waits for a turn if the step is a replay.
func (t *turn) take(ctx context.Context, plan feed.Plan) error {
	if t.held.Load() || !isReplay(plan) {
		return nil
	}
	select {
	case t.replays <- struct{}{}:
		t.held.Store(true)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *turn) release() {
	if t.held.Swap(false) {
		<-t.replays
	}
}
