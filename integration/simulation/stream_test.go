package simulation

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/wire/subject"
)

// consumer reads through a durable consumer, which it makes again when a reset has replaced the stream.
type consumer struct {
	w         *world
	r         *reader
	stream    string
	consuming jetstream.ConsumeContext
	// late says that the stream's first messages had left it before the consumer was made.
	late atomic.Bool
	// gate is held while it is stalled.
	gate    sync.Mutex
	stalled bool
}

func openStream(w *world, r *reader) {
	c := &consumer{w: w, r: r}
	r.look, r.close = c.look, c.close
	r.cure = func(cause stop) {
		if cause.Reason == change.InvalidArgument {
			w.spellRouting()
		} else {
			w.runAdvice(cause)
		}
	}
	r.stall, r.wake = func() { c.setStalled(true) }, func() { c.setStalled(false) }
	r.remove = func() {
		if name, err := subject.FindStream(context.Background(), w.js, subject.DefaultPrefix, w.table); err == nil {
			_ = w.js.DeleteStream(context.Background(), name)
		}
	}
}

func (c *consumer) setStalled(stalled bool) {
	if stalled && !c.stalled {
		c.gate.Lock()
	} else if c.stalled && !stalled {
		c.gate.Unlock()
	}
	c.stalled = stalled
}

func (c *consumer) look() {
	w := c.w
	if c.late.Load() && w.settings.window != wideWindow {
		// Steps that fit roll through a stream that has no consumer yet.
		w.note("the consumer came too late for a new stream, which is widened and reset")
		c.close()
		c.late.Store(false)
		w.settings.window = wideWindow
		w.stop()
		w.run("checkpoint", "reset", w.table, "--data-dir", w.dataDir())
	}
	name, err := subject.FindStream(w.ctx, w.js, subject.DefaultPrefix, w.table)
	if err != nil || name == c.stream {
		return
	}
	c.close()
	durable, err := w.js.CreateConsumer(w.ctx, name, jetstream.ConsumerConfig{Durable: "worker", MemoryStorage: true})
	if err != nil {
		return
	}
	first := true
	c.stream = name
	c.consuming, err = durable.Consume(func(msg jetstream.Msg) {
		c.gate.Lock()
		defer c.gate.Unlock()
		if c.r.seen.AddMessage(msg) {
			_ = msg.Ack()
		} else if first {
			c.late.Store(true)
		} else if !c.late.Load() {
			w.note("the consumer lacks messages")
		}
		first = false
	})
	w.must(err)
}

func (c *consumer) close() {
	if c.setStalled(false); c.consuming != nil {
		closed := c.consuming.Closed()
		c.consuming.Stop()
		<-closed
		c.consuming = nil
	}
}
