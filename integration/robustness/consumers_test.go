//go:build servers

package robustness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/internal/encoding/jsonl"
	"github.com/feedd/feedd/internal/wire/subject"
)

// recorder keeps what one consumer receives.
type recorder struct {
	table   *watched
	mu      sync.Mutex
	history History
	joiner  subject.Joiner
	// next is the first stream sequence that it lacks.
	next uint64
}

// record runs a consumer until the test ends.
func record(t *testing.T, table *watched, consume func(context.Context, *recorder) error) *recorder {
	r := &recorder{table: table, next: 1}
	var group sync.WaitGroup
	group.Go(func() {
		if err := consume(t.Context(), r); err != nil && t.Context().Err() == nil {
			t.Errorf("a consumer failed: %v", err)
		}
	})
	t.Cleanup(group.Wait)
	return r
}

func (r *recorder) reached(head int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	events := r.history.Events
	if len(events) == 0 {
		return errors.New("the consumer has nothing")
	}
	if last := events[len(events)-1]; !last.Cursor.Done || last.Cursor.To.ID != head {
		return fmt.Errorf("the consumer is at the %s, and the head is %d", last, head)
	}
	return nil
}

// await waits for the head for as long as events keep coming, since a long history takes long to read.
func (r *recorder) await(t *testing.T, head int64) {
	t.Helper()
	for r.reached(head) != nil {
		had := len(r.seen().Events)
		rig.Eventually(t, func() error {
			if len(r.seen().Events) > had {
				return nil
			}
			return r.reached(head)
		})
	}
}

func (r *recorder) seen() History {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.history
}

// addLines records JSON events. The two halves of an update that changed its route become one again.
func (r *recorder) addLines(payload []byte, moved string) error {
	for text := range bytes.Lines(payload) {
		line, err := jsonl.Parse(text)
		if err != nil {
			return err
		}
		e := Event{Op: line.Op, Cursor: line.Cursor, Before: r.table.rowOf(line.Before), After: r.table.rowOf(line.After)}
		if line.Counts != nil {
			e.Counts = *line.Counts
		}
		if events := r.history.Events; moved == subject.MovedIn {
			e.Op, e.Before, r.history.Events = change.OpUpdate, events[len(events)-1].Before, events[:len(events)-1]
		}
		r.history.Events = append(r.history.Events, e)
	}
	return nil
}

// addEvents records what a gRPC stream yields, up to its end or, if oneStep is set, to its first commit event.
func (r *recorder) addEvents(events iter.Seq2[change.Event, error], oneStep bool) error {
	var encoder jsonl.Encoder
	for e, err := range events {
		var payload []byte
		if err == nil {
			payload, err = encoder.Append(nil, e)
		}
		if err == nil {
			r.mu.Lock()
			err = r.addLines(payload, "")
			r.mu.Unlock()
		}
		if err != nil || oneStep && e.Op == change.OpCommit {
			return err
		}
	}
	return nil
}

// addMessage drops repeats by sequence, as any consumer must, and nothing else.
func (r *recorder) addMessage(sequence uint64, msg jetstream.Msg) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	hash := xxh3.HashSeed(msg.Data(), xxh3.HashString(msg.Subject()+msg.Headers().Get(subject.HeaderCursor)))
	r.history.Sightings = append(r.history.Sightings, Sighting{sequence, hash})
	if sequence != r.next {
		return nil
	}
	r.next++
	label, err := subject.ReadLabel(msg.Headers(), sequence)
	if err != nil {
		return err
	}
	payload, _, err := r.joiner.Add(sequence, msg.Headers(), msg.Data())
	if err != nil {
		return err
	}
	return r.addLines(payload, label.Moved)
}

// addStream reads a table's stream for ever. It starts over from the sequence it needs whenever its NATS consumer fails or skips.
func (r *recorder) addStream(ctx context.Context, js jetstream.JetStream) error {
	for ctx.Err() == nil {
		messages, err := openStream(ctx, js, r.table.name, r.next)
		if err != nil {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		err = r.drain(ctx, messages)
		if messages.Stop(); err != nil {
			return err
		}
	}
	return nil
}

func (r *recorder) drain(ctx context.Context, messages jetstream.MessagesContext) error {
	for {
		waiting, cancel := context.WithTimeout(ctx, 3*time.Second)
		msg, err := messages.Next(jetstream.NextContext(waiting))
		if cancel(); err != nil {
			return nil
		}
		metadata, err := msg.Metadata()
		if err == nil {
			err = r.addMessage(metadata.Sequence.Stream, msg)
		}
		if err != nil || metadata.Sequence.Stream >= r.next {
			return err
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
