//go:build servers

package robustness

import (
	"context"
	"iter"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/integration/guarantees"
	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/internal/wire/subject"
)

// recorder is one consumer.
type recorder struct {
	guarantees.Recorder
	// look, if set, takes in what a sink has written.
	look func()
	// copies says that it sees whole copies, not events.
	copies bool
}

// record runs a consumer until the test ends.
func record(t *testing.T, consume func(context.Context, *recorder) error) *recorder {
	r := &recorder{}
	var group sync.WaitGroup
	group.Go(func() {
		if err := consume(t.Context(), r); err != nil && t.Context().Err() == nil {
			t.Errorf("a consumer failed: %v", err)
		}
	})
	t.Cleanup(group.Wait)
	return r
}

// await waits for the head for as long as events keep coming, since a long history takes long to read.
func (r *recorder) await(t *testing.T, head int64) {
	t.Helper()
	for r.Reached(head) != nil {
		_, had := r.Last()
		rig.Eventually(t, func() error {
			if r.look != nil {
				r.look()
			}
			if _, has := r.Last(); has > had {
				return nil
			}
			return r.Reached(head)
		})
	}
}

func (r *recorder) addEvents(events iter.Seq2[change.Event, error]) error {
	for e, err := range events {
		if err != nil {
			return err
		}
		r.AddEvent(e)
	}
	return nil
}

// addSubscription reads a named subscription, as a new reader after every 25 events.
func (r *recorder) addSubscription(ctx context.Context, c *client.Client, table string) error {
	named, taken := guarantees.Subscription{Seen: &r.Recorder}, 0
	for ctx.Err() == nil {
		err := named.Read(ctx, c.Subscribe(client.Request{Table: table, Subscription: "named"}), func(seen *guarantees.Recorder, e change.Event) bool {
			seen.AddEvent(e)
			taken++
			return taken%25 != 0
		})
		// A replica that is paused or dead holds the subscription until its lease ends.
		if err != nil && change.ReasonOf(err) != change.Conflict {
			return err
		}
	}
	return nil
}

// addSlowly reads through a durable consumer that is slower than the publisher. What comes too early waits for its turn.
func (r *recorder) addSlowly(ctx context.Context, js jetstream.JetStream, table string) error {
	early := map[uint64]jetstream.Msg{}
	for ctx.Err() == nil {
		messages, err := openStream(ctx, js, table, jetstream.ConsumerConfig{Durable: "slow", AckWait: 2 * time.Second, MaxAckPending: 50})
		if err != nil {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		drain(ctx, messages, func(msg jetstream.Msg) bool {
			for ; msg != nil && r.AddMessage(msg); msg = early[r.Taken+1] {
				delete(early, r.Taken)
				time.Sleep(200 * time.Microsecond)
				_ = msg.Ack()
			}
			if msg != nil {
				if metadata, err := msg.Metadata(); err == nil {
					early[metadata.Sequence.Stream] = msg
				}
			}
			return true
		})
	}
	return nil
}

// addStream reads a table's stream for ever. It starts over from the sequence it needs whenever its NATS consumer fails or skips.
func (r *recorder) addStream(ctx context.Context, js jetstream.JetStream, table string) error {
	for ctx.Err() == nil {
		messages, err := openStream(ctx, js, table, jetstream.ConsumerConfig{
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: r.Taken + 1, AckPolicy: jetstream.AckNonePolicy, Replicas: 1, MemoryStorage: true,
		})
		if err != nil {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		drain(ctx, messages, r.AddMessage)
	}
	return nil
}

// drain ends when take has had enough, or no message comes for a while.
func drain(ctx context.Context, messages jetstream.MessagesContext, take func(jetstream.Msg) bool) {
	defer messages.Stop()
	for {
		waiting, cancel := context.WithTimeout(ctx, 3*time.Second)
		msg, err := messages.Next(jetstream.NextContext(waiting))
		if cancel(); err != nil || !take(msg) {
			return
		}
	}
}

func openStream(ctx context.Context, js jetstream.JetStream, table string, config jetstream.ConsumerConfig) (jetstream.MessagesContext, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	name, err := subject.FindStream(ctx, js, subject.DefaultPrefix, table)
	if err != nil {
		return nil, err
	}
	consumer, err := js.CreateConsumer(ctx, name, config)
	if err != nil {
		return nil, err
	}
	return consumer.Messages()
}
