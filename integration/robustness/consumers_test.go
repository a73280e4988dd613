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
	"github.com/feedd/feedd/integration/guarantees"
	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/internal/wire/subject"
)

// recorder is one consumer.
type recorder struct {
	guarantees.Recorder
	// look, if set, takes in what a sink has written.
	look func()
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

// addStream reads a table's stream for ever. It starts over from the sequence it needs whenever its NATS consumer fails or skips.
func (r *recorder) addStream(ctx context.Context, js jetstream.JetStream, table string) error {
	for ctx.Err() == nil {
		messages, err := openStream(ctx, js, table, r.Taken+1)
		if err != nil {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		r.drain(ctx, messages)
		messages.Stop()
	}
	return nil
}

func (r *recorder) drain(ctx context.Context, messages jetstream.MessagesContext) {
	for {
		waiting, cancel := context.WithTimeout(ctx, 3*time.Second)
		msg, err := messages.Next(jetstream.NextContext(waiting))
		if cancel(); err != nil || !r.AddMessage(msg) {
			return
		}
	}
}

func openStream(ctx context.Context, js jetstream.JetStream, table string, from uint64) (jetstream.MessagesContext, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	name, err := subject.FindStream(ctx, js, subject.DefaultPrefix, table)
	if err != nil {
		return nil, err
	}
	consumer, err := js.CreateConsumer(ctx, name, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from, AckPolicy: jetstream.AckNonePolicy, Replicas: 1, MemoryStorage: true,
	})
	if err != nil {
		return nil, err
	}
	return consumer.Messages()
}
