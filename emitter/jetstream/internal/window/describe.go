package window

import (
	"cmp"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Consumer is how one consumer stands.
type Consumer struct {
	Name    string
	Durable bool
	// Pending counts the messages that it has not acknowledged, and Unsent those of them that it has not been sent.
	Pending, Unsent uint64
	// Progressed is when it last got further, or had nothing to do.
	Progressed time.Time
	// Holds says that it keeps the publisher waiting, and Deadline, unless it is zero, when it is given up for that.
	Holds    bool
	Deadline time.Time
	// Unprotected says that the server takes its messages as dealt with before it has acknowledged them.
	Unprotected bool
	// Lost says that it lacks messages that have left the stream.
	Lost bool
}

// Describe returns the consumers by name, but for ephemeral ones that were left behind.
func (cs *Consumers) Describe(losses Losses) (described []Consumer) {
	waited := cs.waitedFor()
	for _, c := range cs.byName {
		isWaited := slices.Contains(waited, c)
		if !isWaited && !c.durable() {
			continue
		}
		described = append(described, Consumer{
			Name: c.Name, Durable: c.durable(), Pending: c.pending(), Unsent: c.NumPending, Progressed: c.progressed,
			Holds: isWaited && !c.held.IsZero(), Deadline: c.deadline, Lost: losses.of(c) != nil,
			Unprotected: c.durable() && (c.Config.AckPolicy == jetstream.AckNonePolicy || c.Config.MaxDeliver > 0),
		})
	}
	slices.SortFunc(described, func(a, b Consumer) int { return cmp.Compare(a.Name, b.Name) })
	return described
}
