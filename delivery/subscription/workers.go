package subscription

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
)

// No coordinator assigns shards. Each worker's server works out its fair share from the roster, takes shards that are free, and
// marks those that it has too many of as leaving. A leaving shard is free only once its worker has dealt with all that
// it was sent and has said so, or is gone. So two live workers never apply the changes of one key side by side.

const (
	kindWorkers = "workers"
	// rejoinTime is how long a worker whose stream has ended keeps its shards, in case it comes back.
	rejoinTime    = 2 * time.Second
	maxWorkerName = 128
)

// Worker is one stream's place among a subscription's workers. It is for one goroutine, but for [Worker.Holds].
type Worker struct {
	Name string

	registry *Registry
	key      checkpoint.Key
	stream   string
	shards   int
	finished bool
	// until is when its place lapses, and last what it was last known to have.
	until time.Time
	last  Assignment
}

// Assignment is what a worker has.
type Assignment struct {
	// Shards are to be read, and Leaving to be given up through [Registry.Release].
	Shards, Leaving []int
	// Settled says that the shards are its whole share, and that none is leaving.
	Settled bool
}

// Join adds a worker to the subscription of a table or a pattern, in the place of any that has its name. The caller has it leave.
func (r *Registry) Join(ctx context.Context, table, name, worker string, shards int) (*Worker, error) {
	if len(worker) > maxWorkerName {
		return nil, change.Errorf(change.InvalidArgument, "the worker's name has %d bytes: use at most %d", len(worker), maxWorkerName)
	}
	w := &Worker{Name: cmp.Or(worker, rand.Text()), registry: r, key: rosterKey(table, name), stream: rand.Text(), shards: shards}
	w.until = time.Now().Add(leaseLength)
	return w, r.editRoster(ctx, w.key, func(all roster) (roster, error) {
		joined := member{Name: w.Name, Stream: w.stream, Until: w.until}
		former := all.find(w.Name)
		if former == nil {
			return append(all, joined), nil
		}
		joined.Shards = slices.DeleteFunc(former.Shards, func(shard int) bool { return shard >= shards })
		*former = joined
		return all, nil
	})
}

// Sync keeps the worker's place and returns what it has. Call it every second, and when [Registry.Reassigned] says so.
func (w *Worker) Sync(ctx context.Context) (Assignment, error) {
	bounded, cancel := context.WithDeadline(ctx, w.until)
	defer cancel()
	var now Assignment
	var until time.Time
	err := w.registry.editRoster(bounded, w.key, func(all roster) (roster, error) {
		if all.find(w.Name) == nil {
			all = append(all, member{Name: w.Name, Stream: w.stream})
		}
		own := all.find(w.Name)
		if own.Stream != w.stream {
			return nil, change.Errorf(change.Conflict, "another worker of subscription %q has joined under the name %q: give each its own", w.key.Name, w.Name)
		}
		own.Finished = w.finished
		if time.Until(own.Until) < leaseLength-renewEvery {
			own.Until = time.Now().Add(leaseLength)
		}
		settled := all.balance(own, w.shards)
		now, until = Assignment{own.Shards, own.Leaving, settled}, own.Until
		return all, nil
	})
	switch reason := change.ReasonOf(err); {
	case err == nil:
		w.last, w.until = now, until
	case reason != change.Unavailable && reason != "" || ctx.Err() != nil:
		return Assignment{}, err
	case time.Until(w.until) <= renewEvery:
		return Assignment{}, change.Errorf(change.Unavailable, "the worker's place in subscription %q cannot be renewed: %w", w.key.Name, err)
	}
	return w.last, nil
}

// Holds returns an error unless the worker has the shard now.
func (w *Worker) Holds(ctx context.Context, shard int) error {
	all, _, err := w.registry.loadRoster(ctx, w.key)
	if own := all.find(w.Name); err == nil && (own == nil || own.Stream != w.stream || !slices.Contains(own.Shards, shard)) {
		return superseded(w.key)
	}
	return err
}

// Finish has the next sync give up every shard, for a worker that has reached its end.
func (w *Worker) Finish() { w.finished, w.last.Settled = true, false }

// Leave frees the worker's shards in a moment, unless it joins again. Without this call, that takes a whole lease.
func (w *Worker) Leave() {
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	_ = w.registry.editRoster(ctx, w.key, func(all roster) (roster, error) {
		switch own := all.find(w.Name); {
		case own == nil || own.Stream != w.stream:
		case len(own.Shards)+len(own.Leaving) == 0:
			all = slices.DeleteFunc(all, func(m member) bool { return m.Name == w.Name })
		default:
			own.Until = time.Now().Add(rejoinTime)
		}
		return all, nil
	})
}

// Release frees a shard that is leaving a worker. For any other it does nothing.
func (r *Registry) Release(ctx context.Context, table, name, worker string, shard int) error {
	return r.editRoster(ctx, rosterKey(table, name), func(all roster) (roster, error) {
		if own := all.find(worker); own != nil {
			own.Leaving = slices.DeleteFunc(own.Leaving, func(leaving int) bool { return leaving == shard })
		}
		return all, nil
	})
}

// DeleteWorkers forgets the workers of a subscription that has been deleted.
func (r *Registry) DeleteWorkers(ctx context.Context, table, name string) error {
	return r.editRoster(ctx, rosterKey(table, name), func(roster) (roster, error) { return nil, nil })
}

// Reassigned returns a channel that is closed once this server has changed the workers of any subscription, or their shards.
func (r *Registry) Reassigned() <-chan struct{} { return r.reassigned.Next() }
