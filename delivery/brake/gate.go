package brake

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
)

// Rule says which steps a gate holds.
type Rule struct {
	// Limit returns the most row changes that a step may have, or 0 for any number.
	Limit func() int64
	// OnlyLive lets through the backfill or the history that a subscriber asked for, unless it is held for others.
	OnlyLive bool
	Logger   *slog.Logger
}

type gate struct {
	Rule
	brake *Brake

	mu sync.Mutex
	// large remembers the steps that were counted, since a held reader asks again every second.
	large map[countedStep]bool
}

type countedStep struct {
	start change.Cursor
	limit int64
}

// Gate returns a gate that any number of the table's readers may share.
func (b *Brake) Gate(rule Rule) feed.Gate {
	return (&gate{Rule: rule, brake: b, large: map[countedStep]bool{}}).ask
}

func (g *gate) ask(ctx context.Context, plan feed.Plan) (feed.Decision, error) {
	for {
		changed := g.brake.changed.Next()
		state, err := g.brake.recent(ctx)
		if err != nil {
			return feed.Replan, err
		}
		if !state.Paused {
			if decision, err := g.decide(ctx, plan, state); decision != feed.Replan || err != nil {
				return decision, err
			}
		}
		select {
		case <-changed:
		case <-time.After(tick):
		case <-ctx.Done():
			return feed.Replan, ctx.Err()
		}
		// A rollback may make the step needless, unless the reader has part of it.
		if !plan.Begun {
			return feed.Replan, nil
		}
	}
}

func (g *gate) decide(ctx context.Context, plan feed.Plan, state stored) (feed.Decision, error) {
	hold := Hold{
		Step: plan.Start.Kind.String(), From: plan.Start.From.String(), To: plan.Start.To.String(),
		Rows: plan.Estimate.Rows, Bytes: plan.Estimate.Bytes, Limit: g.Limit(), Since: time.Now().UTC(),
	}
	if !slices.Contains(state.Released, hold.id()) && !slices.Contains(state.Skipped, hold.id()) {
		hold.CommitMillis = plan.Start.CommitMillis
	}
	if hold.Rows <= hold.Limit {
		hold.Rows += plan.Estimate.Exposed
	}
	earlier, isHeld := state.hold(hold.id())
	skipped := slices.Contains(state.Skipped, hold.id())
	switch {
	case plan.Begun || hold.Limit <= 0 || hold.Rows <= hold.Limit || slices.Contains(state.Released, hold.id()):
		return feed.Proceed, nil
	// A skip ends the hold, and is meant for all who waited at it.
	case g.OnlyLive && !plan.Live && !isHeld && (!skipped || !plan.Waited):
		return feed.Proceed, nil
	}
	if large, err := g.isLarge(ctx, plan, hold.Limit); !large || err != nil {
		return feed.Proceed, err
	}
	if skipped && !plan.Last {
		if end, err := g.skipEnd(ctx, plan, hold.id(), state); end.Valid || err != nil {
			return feed.SkipTo(end), err
		}
	}
	switch {
	case isHeld && time.Since(earlier.Seen) < renewEvery:
		return feed.Replan, nil
	case isHeld:
		hold.Since = earlier.Since
	case g.Logger != nil:
		g.Logger.Warn("holding a large step: feedd release sends it, and feedd skip goes past it by a net step",
			"table", g.brake.key.Table, "step", hold.Step, "snapshot", hold.To, "rows", hold.Rows, "limit", hold.Limit)
	}
	return feed.Replan, g.brake.edit(ctx, func(s *stored) error {
		hold.Seen = time.Now().UTC()
		s.Held = slices.DeleteFunc(s.Held, func(other Hold) bool { return other.id() == hold.id() })
		if !slices.Contains(s.Released, hold.id()) {
			s.Held = append(s.Held, hold)
		}
		return nil
	})
}

// skipEnd returns how far a reader skips a step: as far as the first reader did. It is not valid if the reader needs a skip of its own.
func (g *gate) skipEnd(ctx context.Context, plan feed.Plan, step string, state stored) (none change.SnapshotRef, _ error) {
	id, taken := state.SkipEnds[step]
	switch {
	// A reader with an end of its own does not say how far the others skip.
	case !taken && plan.Bounded:
		return plan.Target, nil
	case !taken:
		return plan.Target, g.brake.noteSkipEnd(ctx, step, plan.Target)
	}
	for end := range plan.Later {
		if end.ID == id {
			return end, nil
		}
	}
	// Where that end is not on its way, a reader that the skip has just freed goes to its own.
	if _, isHeld := state.hold(step); plan.Waited && !isHeld {
		return plan.Target, nil
	}
	return none, nil
}

// isLarge counts the step's changes: a rewrite may read millions of rows and change three.
func (g *gate) isLarge(ctx context.Context, plan feed.Plan, limit int64) (bool, error) {
	step := countedStep{plan.Start, limit}
	g.mu.Lock()
	large, known := g.large[step]
	g.mu.Unlock()
	if known {
		return large, nil
	}
	rows, err := plan.Count(ctx, limit)
	if err != nil {
		return false, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.large) >= remembered {
		clear(g.large)
	}
	g.large[step] = rows > limit
	return rows > limit, nil
}
