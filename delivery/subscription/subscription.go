// Package subscription keeps named subscriptions: a reader's options, and its journal,
// in a [checkpoint.Store] that several servers may share.
//
// A subscription has one reader at a time, which holds it by a lease. Cursors have
// no order of their own, since a table can roll back and then forward again. So
// each cursor that a reader is sent comes with a receipt, which numbers its step
// and is signed with a secret that changes with every new reader and every seek.
// Any server can then tell that an acknowledgement is of this reader, and moves forward.
package subscription

import (
	"reflect"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/feed"
)

// Options are what the subscriber asked for. What is unset comes from the table's
// settings each time the subscription is read, so that a column withheld later stays hidden.
type Options struct {
	Branch             string      `json:"branch,omitempty"`
	Key                []string    `json:"key,omitempty"`
	Columns            []string    `json:"columns,omitempty"`
	Ops                []change.Op `json:"ops,omitempty"`
	Filter             string      `json:"filter,omitempty"`
	Upsert             *bool       `json:"upsert,omitempty"`
	CatchUp            *bool       `json:"catch_up,omitempty"`
	ResetOnLostHistory *bool       `json:"reset_on_lost_history,omitempty"`
	VerifyRewrites     *bool       `json:"verify_rewrites,omitempty"`
}

// Subscription is what is known of one subscription.
type Subscription struct {
	Table, Name string
	Options     Options
	// Cursor is where the next reader starts.
	Cursor change.Cursor
	// Move is the position that an operator has asked for. It takes a [Registry.Seek] to carry that out.
	Move                  string
	Active                bool
	Created, Acknowledged time.Time
	// Err is set in a listing for a subscription that cannot be read.
	Err error
}

// Accepts returns an error unless asked is empty or repeats the subscription's options.
func (s Subscription) Accepts(asked Options) error {
	if reflect.ValueOf(asked).IsZero() || reflect.DeepEqual(asked, s.Options) {
		return nil
	}
	return change.Errorf(change.InvalidArgument,
		"subscription %q of table %s was created with other options: leave them out, or use another name", s.Name, s.Table)
}

// state is a subscription's own part of its journal, whose Sequence is the number that receipts give its position's step.
type state struct {
	Options      Options   `json:"options"`
	Created      time.Time `json:"created"`
	Acknowledged time.Time `json:"acknowledged,omitzero"`
	// Secret signs the current reader's receipts.
	Secret []byte `json:"secret,omitempty"`
	Lease  lease  `json:"lease,omitzero"`
}

type lease struct {
	Server string    `json:"server"`
	Reader string    `json:"reader"`
	Until  time.Time `json:"until"`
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
		return Subscription{Table: record.Table, Name: record.Name, Err: err}
	}
	return e.subscription()
}

func (e *entry) subscription() Subscription {
	return Subscription{
		Table: e.Key.Table, Name: e.Key.Name, Options: e.Options, Cursor: e.Position, Move: e.move(),
		Active: time.Now().Before(e.Lease.Until), Created: e.Created, Acknowledged: e.Acknowledged,
	}
}
