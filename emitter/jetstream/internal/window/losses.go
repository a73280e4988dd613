package window

import (
	"cmp"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Losses says which durable consumers lack messages. It is kept in the journal, since the server
// keeps no record of a loss: it counts a purged message as acknowledged.
type Losses struct {
	// Beginning is the first message of the latest reset, or 0 for the stream's first. A consumer can become exact from there.
	Beginning uint64 `json:"beginning,omitempty"`
	// Gone is when that message left the stream, by the server's clock. A consumer that asks for all messages after that has lost.
	Gone      time.Time `json:"gone,omitzero"`
	Consumers []Loss    `json:"consumers,omitempty"`
}

// Loss is a consumer that lacks some of the messages before a sequence.
type Loss struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	Before  uint64    `json:"before"`
	// GivenUp says that it is not waited for, until it reads again.
	GivenUp bool `json:"given_up,omitempty"`
}

// Restart notes that a reset begins at a sequence, which cures every consumer that gets it.
func (l *Losses) Restart(sequence uint64) { l.Beginning, l.Gone = sequence, time.Time{} }

func (l *Losses) of(c *consumer) *Loss {
	if at := slices.IndexFunc(l.Consumers, func(loss Loss) bool { return loss.Name == c.Name && loss.Created.Equal(c.Created) }); at >= 0 {
		return &l.Consumers[at]
	}
	return nil
}

func (l *Losses) givenUp(c *consumer) bool {
	loss := l.of(c)
	return loss != nil && loss.GivenUp
}

func (l *Losses) has(c *consumer) bool {
	late := c.Config.DeliverPolicy == jetstream.DeliverAllPolicy && !l.Gone.IsZero() && c.Created.After(l.Gone)
	return c.durable() && (late || l.of(c) != nil)
}

// add reports whether the loss is news. An ephemeral consumer has nobody to alarm.
func (l *Losses) add(c *consumer, before uint64, givenUp bool) bool {
	if !c.durable() || l.givenUp(c) {
		return false
	}
	if l.of(c) == nil {
		l.Consumers = append(l.Consumers, Loss{Name: c.Name, Created: c.Created})
	}
	loss := l.of(c)
	loss.Before, loss.GivenUp = before, givenUp
	return true
}

// resume waits for a consumer again, from the stream's first message. It reports whether it had been given up.
func (l *Losses) resume(c *consumer, first uint64) bool {
	if !l.givenUp(c) {
		return false
	}
	loss := l.of(c)
	loss.Before, loss.GivenUp = first, false
	return true
}

// begins notes that the stream begins at a sequence from a time on, and reports whether that is news.
func (l *Losses) begins(first uint64, now time.Time) bool {
	if !l.Gone.IsZero() || first <= cmp.Or(l.Beginning, 1) {
		return false
	}
	l.Gone = now
	return true
}

// update forgets the consumers that have gone, or that a reset cures. It reports whether anything has changed.
func (l *Losses) update(consumers map[string]*consumer, stream *jetstream.StreamInfo) bool {
	had := len(l.Consumers)
	l.Consumers = slices.DeleteFunc(l.Consumers, func(loss Loss) bool {
		c := consumers[loss.Name]
		return c == nil || !c.Created.Equal(loss.Created) || !loss.GivenUp && l.Beginning >= loss.Before
	})
	return l.begins(stream.State.FirstSeq, stream.TimeStamp) || len(l.Consumers) < had
}
