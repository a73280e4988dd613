package served

import (
	"context"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/feed"
)

// Latest returns what "latest" means to a task that is being made. The function is for that task's Run alone.
//
// A table that is there at once starts at its head. One that is created, found or reached
// only later starts at the time since which it has been wanted, so that no commit after that is missed.
func (t *Table) Latest(task checkpoint.Key, branch string) func(context.Context) (feed.Position, error) {
	since, late := t.soughtSince, !t.soughtSince.IsZero()
	if !late {
		since = time.Now()
	}
	return func(ctx context.Context) (feed.Position, error) {
		// Until the store answers, the task can neither start nor know that it has.
		_, started, err := t.set.options.Store.Get(ctx, task)
		if reason := change.ReasonOf(err); started || reason == change.Damaged || reason == change.Unsupported {
			late = false
			return feed.Latest(), nil
		}
		if err != nil {
			late = true
			return feed.Position{}, err
		}
		version, err := t.Feed.Table(ctx)
		if err == nil {
			_, err = version.History().At(ctx, branch, since)
		}
		switch expired := change.ReasonOf(err) == change.LostHistory; {
		case err != nil && !expired:
			late = true
			return feed.Position{}, err
		case !late:
			return feed.Latest(), nil
		case expired:
			return feed.Earliest(), nil
		default:
			return feed.AtTime(since), nil
		}
	}
}
