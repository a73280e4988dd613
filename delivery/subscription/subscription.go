// Package subscription keeps named subscriptions, a reader's options and acknowledged
// position, in a [checkpoint.Store] that several servers may share.
//
// A subscription has one reader at a time, which holds it by a lease. Cursors have
// no order of their own, since a table can roll back and then forward again. So
// each cursor that a reader is sent comes with a receipt, which numbers its step
// and is signed with a secret that changes with every new reader and every seek.
// Any server can then tell that an acknowledgement is of this reader, and moves forward.
package subscription

import (
	"encoding/json"
	"reflect"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
)

// Kind is the [checkpoint.Key] kind of every subscription.
const Kind = "subscription"

const stateVersion = 1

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
	Cursor                change.Cursor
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

// BranchOf returns the branch that a subscription's record asks for, or "" for the table's.
func BranchOf(record checkpoint.Record) string {
	var stored state
	_ = json.Unmarshal(record.State, &stored) // a damaged record is reported where it is used
	return stored.Options.Branch
}

// state is the JSON in a subscription's record.
type state struct {
	Version      int       `json:"version"`
	Options      Options   `json:"options"`
	Created      time.Time `json:"created"`
	Acknowledged time.Time `json:"acknowledged,omitzero"`
	// Secret signs the current reader's receipts, and Step is the number that they give the record's cursor.
	Secret []byte `json:"secret,omitempty"`
	Step   uint64 `json:"step,omitempty"`
	Lease  lease  `json:"lease,omitzero"`
	// Sent is the way that this reader has come past the cursor, and Owed the way of earlier ones that it has yet to repeat.
	Sent []turn `json:"sent,omitempty"`
	Owed []turn `json:"owed,omitempty"`
}

type lease struct {
	Server string    `json:"server"`
	Reader string    `json:"reader"`
	Until  time.Time `json:"until"`
}

// entry is a record with its state decoded.
type entry struct {
	record checkpoint.Record
	state
}

func decode(record checkpoint.Record) (*entry, error) {
	if record.Err != nil {
		return nil, record.Err
	}
	e := &entry{record: record}
	err := json.Unmarshal(record.State, &e.state)
	switch {
	case e.Version > stateVersion:
		return nil, change.Errorf(change.Unsupported,
			"the %s has version %d and this feedd reads version %d: upgrade feedd", record.Key, e.Version, stateVersion)
	case err != nil || e.Version < 1 || record.Cursor.IsZero():
		return nil, change.Errorf(change.Damaged, "the %s is damaged: delete the subscription and create it again", record.Key)
	}
	return e, nil
}

func (e *entry) encode() (record checkpoint.Record, err error) {
	record = e.record
	record.State, err = json.Marshal(e.state)
	return record, err
}

// FromRecord reads a record of the kind [Kind]. A fault is reported in the result's Err.
func FromRecord(record checkpoint.Record) Subscription {
	e, err := decode(record)
	if err != nil {
		return Subscription{Table: record.Table, Name: record.Name, Err: err}
	}
	return e.subscription()
}

func (e *entry) subscription() Subscription {
	return Subscription{
		Table: e.record.Table, Name: e.record.Name, Options: e.Options, Cursor: e.record.Cursor,
		Active: time.Now().Before(e.Lease.Until), Created: e.Created, Acknowledged: e.Acknowledged,
	}
}
