// Package subscriber is the part of serving a subscriber that no transport changes: it lays
// the request over the table's settings, keeps the server's limits, and paces the feed.
//
// A subscriber that stops taking events holds two batches, which are small unless the budget counts them. After a few
// seconds its diff moves to the spill file, and its replay slot is given up until it comes back.
package subscriber

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
)

// Admission counts one server's subscribers, over all its transports. It is safe for concurrent use.
type Admission struct {
	limits  Limits
	logger  *slog.Logger
	open    atomic.Int64
	replays *pool
}

// NewAdmission returns an admission with valid limits. The logger hears of faults that are retried, and may be nil.
func NewAdmission(limits Limits, logger *slog.Logger) *Admission {
	limits = limits.WithDefaults()
	return &Admission{limits: limits, logger: logger, replays: newPool(limits.MaxReplays)}
}

// Limits returns the limits, with their defaults filled in.
func (a *Admission) Limits() Limits { return a.limits }

// Count returns the number of subscribers, and how many of them are replaying.
func (a *Admission) Count() (subscribers, replays int) { return int(a.open.Load()), a.replays.count() }

// Open admits a subscriber, or says why not. The caller closes it.
func (a *Admission) Open(ctx context.Context, f *feed.Feed, request Request) (*Subscriber, error) {
	if err := a.admit(); err != nil {
		return nil, err
	}
	s := &Subscriber{leave: a.leave}
	s.slots.server = slot{of: a.replays, key: s}
	if err := s.open(ctx, a, f, request); err != nil {
		a.leave()
		return nil, err
	}
	return s, nil
}

func (a *Admission) admit() error {
	if a.open.Add(1) > int64(a.limits.MaxSubscribers) {
		a.leave()
		return change.Errorf(change.Unavailable, "the server has its limit of %d subscribers: try later, or raise max_subscribers", a.limits.MaxSubscribers)
	}
	return nil
}

func (a *Admission) leave() { a.open.Add(-1) }

// So many of a group's tables may be within a replay at once, and within a small step. That bounds the batches that a slow stream holds.
const groupReplays, groupSmallSteps = 4, 16

// Group is the subscribers that share one stream. They count as one, and take one replay slot.
type Group struct {
	admission      *Admission
	replays, small *pool
}

// OpenGroup admits a group, or says why not. The caller closes it.
func (a *Admission) OpenGroup() (*Group, error) {
	if err := a.admit(); err != nil {
		return nil, err
	}
	return &Group{a, newPool(groupReplays), newPool(groupSmallSteps)}, nil
}

// Open adds a subscriber. Those of one table go side by side, so that they share its diffs. The caller closes it.
func (g *Group) Open(ctx context.Context, f *feed.Feed, request Request) (*Subscriber, error) {
	s := &Subscriber{leave: func() {}, slots: slots{
		server: slot{of: g.admission.replays, key: g}, groupReplay: slot{of: g.replays, key: f}, groupSmall: slot{of: g.small, key: f},
	}}
	if err := s.open(ctx, g.admission, f, request); err != nil {
		return nil, err
	}
	return s, nil
}

// Close gives up the group's place.
func (g *Group) Close() { g.admission.leave() }

// The messages on their way to subscribers are out of the budget's reach, so they shrink as the subscribers multiply.
const allMessageBytes, leastMessageBytes = 32 << 20, 32 << 10

// MessageBytes returns the most that a transport should put in one message now.
func (a *Admission) MessageBytes() int {
	return int(max(allMessageBytes/max(a.open.Load(), 1), leastMessageBytes))
}
