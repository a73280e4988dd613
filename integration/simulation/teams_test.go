package simulation

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/client/natsfeed"
	"github.com/feedd/feedd/integration/guarantees"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// rareDestinations are in one plan of four each, by its seed. Workers need a key, which odd seeds have.
var rareDestinations = [][]destination{{{"pattern", openPattern}}, {{"shard 0", openWorkers}}, {{"own stream", openOwnStream}}, nil}

// openPattern is a subscription to a pattern, whose reader stops at the fault of a table.
func openPattern(w *world, r *reader) {
	named := &guarantees.Subscription{Seen: r.seen, Idle: &w.withholdsAcks}
	s := newSubscriber(w, r, func(ctx context.Context, s *subscriber) error {
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		return named.Read(ctx, w.client.Subscribe(client.Request{Table: "db.*", Subscription: "many", OnFault: func(_ string, err error) {
			if change.ReasonOf(err) != change.Unavailable {
				stop(err)
			}
		}}), s.take)
	})
	r.owes = named.Owes
	r.cure = func(cause stop) { w.cureSubscription(r, "db.*", "many", cause, s) }
}

// openWorkers has two workers share two shards. Each shard is a reader, whichever worker has it, and each reader keeps one worker going.
func openWorkers(w *world, r *reader) {
	other := &reader{name: "shard 1", seen: &guarantees.Recorder{}, causes: r.causes}
	w.readers = append(w.readers, other)
	var mu sync.Mutex
	var shards [2]*guarantees.Subscription
	var holders [2]*client.Stream
	var workers [2]*subscriber
	var stops [2]func() *stop
	readers := []*reader{r, other}
	for i, r := range readers {
		shards[i] = &guarantees.Subscription{Seen: r.seen, Idle: &w.withholdsAcks}
		workers[i] = newSubscriber(w, r, func(ctx context.Context, s *subscriber) error {
			stream := w.client.Subscribe(client.Request{Table: w.table, Subscription: "team", Shards: 2, Worker: strconv.Itoa(i)})
			for e, err := range stream.Events(ctx) {
				if err != nil {
					return err
				}
				shard := e.Step.Shard.Number
				mu.Lock()
				if e.Rewound = e.Rewound || holders[shard] != stream; e.Rewound {
					holders[shard] = stream
					w.count("shards taken")
				}
				mu.Unlock()
				if more, err := shards[shard].Take(ctx, stream, e, s.take); !more || err != nil {
					return err
				}
			}
			return nil
		})
		stops[i] = r.stopped
		r.keeps = func(row tw.Row) bool { return xxh3.HashString(fmt.Sprint(row["id"]))%2 == uint64(i) }
	}
	for i, r := range readers {
		look := r.look
		// Either worker may meet either shard's fault, and one seek cures both.
		r.stopped = func() *stop { return cmp.Or(stops[0](), stops[1]()) }
		r.look = func() {
			if stops[1-i]() == nil {
				look()
			}
		}
		r.owes = func() bool { return shards[0].Owes() || shards[1].Owes() }
		r.cure = func(cause stop) {
			readers[0].close()
			readers[1].close()
			w.cureSubscription(r, w.table, "team", cause, workers[:]...)
		}
	}
}

// openOwnStream reads over NATS alone. Its stream would keep the view that it began with, so it starts over when that changes.
func openOwnStream(w *world, r *reader) {
	var position natsfeed.Position
	var asked *process
	s := newSubscriber(w, r, func(ctx context.Context, s *subscriber) error {
		stream := natsfeed.Subscribe(w.js, natsfeed.Request{Table: w.table, Prefix: w.prefix(), Start: &natsfeed.Start{}, After: position})
		for e, err := range stream.Events(ctx) {
			if change.ReasonOf(err) == change.Unavailable {
				return nil
			} else if err != nil {
				return err
			}
			more := s.take(r.seen, e)
			last, _ := r.seen.Last()
			if position = stream.Position(last.Cursor); !more {
				break
			}
		}
		return nil
	})
	r.ownCursor = true
	r.cure = func(stop) {
		r.close()
		w.validate(r, 0)
		r.seen, position, s.err = &guarantees.Recorder{}, natsfeed.Position{}, nil
	}
	look, hangUp, views := r.look, r.hangUp, len(w.views)
	r.look = func() {
		// A request that a crash has left unanswered would be waited for.
		if p := w.process.Load(); p != asked {
			asked = p
			r.close()
		}
		look()
	}
	r.hangUp = func(after int) {
		if hangUp(after); views != len(w.views) {
			views = len(w.views)
			r.cure(stop{})
		}
	}
	r.remove = func() {
		for name := range w.js.StreamNames(context.Background(), jetstream.WithStreamListSubject(w.prefix()+"-own.>")).Name() {
			_ = w.js.DeleteStream(context.Background(), name)
		}
	}
}

// prefix keeps the requests of the worlds apart, which share a NATS server.
func (w *world) prefix() string { return "feedd." + w.table[len("db."):] }
