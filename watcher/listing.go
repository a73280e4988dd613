package watcher

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/feedd/feedd/internal/retry"
)

type listingKey struct {
	lister Lister
	every  time.Duration
}

// listing polls for all the tables of a [Lister] that have one interval, and nudges those that moved.
type listing struct {
	listingKey
	members int // guarded by the watcher's lock
	// active says that a member is no longer idle.
	active chan struct{}
	stop   context.CancelFunc
	done   chan struct{}
}

// join adds a watch to its listing, and starts that if it is the first. The caller holds the lock.
func (w *Watcher) join(lister Lister, watch *Watch) *listing {
	key := listingKey{lister, watch.every}
	shared := w.listings[key]
	if shared == nil {
		ctx, stop := context.WithCancel(context.Background())
		shared = &listing{listingKey: key, active: make(chan struct{}, 1), stop: stop, done: make(chan struct{})}
		w.listings[key] = shared
		go shared.run(ctx, w)
	}
	shared.members++
	if watch.every == 0 && shared.members > 1 {
		signal(shared.active)
	}
	return shared
}

// leave forgets a watch, and ends its listing if it was the last.
func (w *Watcher) leave(watch *Watch) {
	w.mu.Lock()
	_, present := w.watches[watch]
	delete(w.watches, watch)
	shared, last := watch.listing, false
	if present && shared != nil {
		shared.members--
		if last = shared.members == 0; last {
			delete(w.listings, shared.listingKey)
		}
	}
	w.mu.Unlock()
	if last {
		shared.stop()
		<-shared.done
	}
}

func (l *listing) run(ctx context.Context, w *Watcher) {
	defer close(l.done)
	var err error
	backoff, busy := newBackoff(l.every), cmp.Or(l.every, defaultPoll)
	for due := time.Now().Add(pause(busy, backoff, nil)); ; {
		select {
		case <-ctx.Done():
			return
		case <-l.active:
			if soon := time.Now().Add(busy); !retry.Unavailable(err) && soon.Before(due) {
				due = soon
			}
			continue
		case <-time.After(time.Until(due)):
		}
		members, before := w.matching(func(watch *Watch) bool { return watch.listing == l }), err
		if err = l.poll(ctx, w, members, backoff.Faults()); ctx.Err() != nil {
			return
		}
		w.logChange(before, err, "listing", "shared")
		// The busiest table sets the pace.
		interval := max(busy, longestIdlePoll)
		for _, watch := range members {
			interval = min(interval, watch.lockedInterval())
		}
		var outage error
		if retry.Unavailable(err) {
			outage = err
		}
		due = time.Now().Add(pause(interval, backoff, outage))
	}
}

func (l *listing) poll(ctx context.Context, w *Watcher, members []*Watch, failures int) error {
	names := make([]Name, len(members))
	for i, watch := range members {
		names[i] = watch.name
	}
	began := time.Now()
	locations, err := request(ctx, w, func(ctx context.Context) ([]string, error) { return l.lister.Locations(ctx, names) })
	outage := retry.Unavailable(err) && (failures < minFaults || !answers(ctx, w, members))
	for i, watch := range members {
		switch {
		case err == nil:
			watch.listedAt(began, locations[i])
		case outage:
			watch.notListed(err)
		default:
			// A user who may not list may still be allowed to load, and one bad table may spoil a whole listing.
			watch.listedAt(began, "")
		}
	}
	return err
}

// answers reports whether any one of the tables can be polled on its own.
func answers(ctx context.Context, w *Watcher, members []*Watch) bool {
	if len(members) == 0 {
		return false
	}
	watch := members[rand.N(len(members))]
	_, err := w.load(ctx, watch.catalog, watch.name, watch.known())
	return !retry.Unavailable(err)
}

// listedAt takes a listing's word that the table is unchanged. Anything else calls for a poll of its own.
func (w *Watch) listedAt(began time.Time, location string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.retrying || w.latest == nil:
	case location == w.latest.MetadataLocation():
		w.record(began, w.latest, nil)
	case location == "" && w.interval() > defaultPoll && w.every == 0 && time.Since(w.status.LastPoll) < w.interval()*4/5:
		// It would cost a request of its own, and is idle beside busier tables.
	default:
		w.wake()
	}
}

func (w *Watch) notListed(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.retrying && w.latest != nil {
		w.record(time.Time{}, nil, err)
	}
}
