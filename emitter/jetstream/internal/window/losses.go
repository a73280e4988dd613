package window

import (
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Losses says which durable consumers lack messages. It is kept in the journal, since the server
// keeps no record of a loss: it counts a purged message as acknowledged.
type Losses struct {
	// Beginning is the first message of the latest reset, or 0 for the stream's first. A consumer can become exact from there.
	Beginning uint64 `json:"beginning,omitempty"`
	Purge     Purge  `json:"purge,omitzero"`
	Consumers []Loss `json:"consumers,omitempty"`
}

// Purge is the last one. Its times are by the server's clock.
type Purge struct {
	// Keep is the first message that it left, and Through the time of the last that it took.
	Keep    uint64    `json:"keep"`
	Through time.Time `json:"through,omitzero"`
	// Seen is when it looked at the consumers. Those that were created after that may have asked for what it took.
	Seen time.Time `json:"seen"`
}

// Loss is a consumer that lacks some of the messages before a sequence.
type Loss struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	Before  uint64    `json:"before"`
	// GivenUp says that it is not waited for, until it reads again.
	GivenUp bool `json:"given_up,omitempty"`
}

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

// cameTooLate reports whether a consumer asked for messages that had gone, and no reset makes up for them.
func (l *Losses) cameTooLate(c *consumer, first uint64) bool {
	if !c.Created.After(l.Purge.Seen) || max(l.Beginning, 1) >= first || l.of(c) != nil {
		return false
	}
	if start := c.Config.OptStartTime; start != nil {
		return !start.After(l.Purge.Through)
	}
	return c.Config.DeliverPolicy == jetstream.DeliverAllPolicy || c.Config.OptStartSeq > 0 && c.Config.OptStartSeq < first
}

// set reports whether it has recorded a loss. An ephemeral consumer has nobody to alarm.
func (l *Losses) set(c *consumer, before uint64, givenUp bool) bool {
	if !c.durable() {
		return false
	}
	if l.of(c) == nil {
		l.Consumers = append(l.Consumers, Loss{Name: c.Name, Created: c.Created})
	}
	loss := l.of(c)
	loss.Before, loss.GivenUp = before, givenUp
	return true
}

// forget drops the consumers that have gone, or that a reset cures. It reports whether there were any.
func (l *Losses) forget(consumers map[string]*consumer) bool {
	had := len(l.Consumers)
	l.Consumers = slices.DeleteFunc(l.Consumers, func(loss Loss) bool {
		c := consumers[loss.Name]
		return c == nil || !c.Created.Equal(loss.Created) || !loss.GivenUp && l.Beginning >= loss.Before
	})
	return len(l.Consumers) < had
}
