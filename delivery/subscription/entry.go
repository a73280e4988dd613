package subscription

import (
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/internal/shard"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/feed"
)

// state is a subscription's own part of its journal, whose Sequence is the number that receipts give its position's step.
type state struct {
	Settings
	Created      time.Time `json:"created"`
	Acknowledged time.Time `json:"acknowledged,omitzero"`
	// Creating is where the other shards start. It is in the first one's journal until they all exist.
	Creating change.Cursor `json:"creating,omitzero"`
	// Secret signs the current reader's receipts.
	Secret []byte `json:"secret,omitempty"`
	Lease  lease  `json:"lease,omitzero"`
}

type lease struct {
	Server string    `json:"server"`
	Reader string    `json:"reader"`
	Until  time.Time `json:"until"`
	Tables string    `json:"team,omitempty"`
}

// entry is a journal with its state bound.
type entry struct {
	*journal.Journal
	state
}

func entryOf(j *journal.Journal) (*entry, error) {
	e := &entry{Journal: j}
	return e, j.Bind(&e.state)
}

// move returns where an operator has asked the subscription to go, or "". That ends its reader as a seek does.
func (e *entry) move() string {
	if e.Reset {
		return feed.Current().String()
	}
	return e.Move
}

func (e *entry) heldBy(reader string) bool { return e.Lease.Reader == reader && e.move() == "" }

// FromRecord reads a subscription's record. A fault is reported in the result's Err.
func FromRecord(record checkpoint.Record) Subscription {
	var e *entry
	j, err := journal.Decode(record)
	if err == nil {
		e, err = entryOf(j)
	}
	if err != nil {
		damaged := subscriptionAt(record.Key)
		damaged.Err = err
		return damaged
	}
	return e.subscription()
}

func (e *entry) subscription() Subscription {
	s := subscriptionAt(e.Key)
	s.Settings, s.Cursor, s.Move = e.Settings, e.Position, e.move()
	s.Active, s.Created, s.Acknowledged = time.Now().Before(e.Lease.Until), e.Created, e.Acknowledged
	return s
}

// moveTo takes the entry from its reader, and puts it at a cursor of the whole table.
func (e *entry) moveTo(at change.Cursor) {
	e.Position, e.Sequence, e.Steps, e.Move, e.Reset, e.Copied = shard.Mark(at, e.subscription().shard()), 0, nil, "", false, false
	e.Branch, e.Secret, e.Lease, e.Creating = e.Options.Branch, nil, lease{}, change.Cursor{}
}
