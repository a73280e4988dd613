// Package subscription keeps named subscriptions: a reader's options, and its journal,
// in a [checkpoint.Store] that several servers may share.
//
// A subscription has one reader at a time, which holds it by a lease. Cursors have
// no order of their own, since a table can roll back and then forward again. So
// each cursor that a reader is sent comes with a receipt, which numbers its step
// and is signed with a secret that changes with every new reader and every seek.
// Any server can then tell that an acknowledgement is of this reader, and moves forward.
//
// It shares the journal and the planner with other durable readers, but not [delivery.Run]. That owns its journal and
// retries from the confirmed position. Here any server writes acknowledgements, and the client retries, from the last event that it got.
//
// A subscription with shards has a journal for each, and is read by workers. They divide
// the shards among themselves in one more record, and each shard is then read as above.
package subscription

import (
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/journal"
)

// MaxShards is the most that a subscription can have. A shard's number then fits a byte.
const MaxShards = 256

// Options are what the subscriber asked for. What is unset comes from the table's
// settings each time the subscription is read, so that a column withheld later stays hidden.
type Options struct {
	Branch             string      `json:"branch,omitempty"`
	Key                []string    `json:"key,omitempty"`
	Columns            []string    `json:"columns,omitempty"`
	ExcludeColumns     []string    `json:"exclude_columns,omitempty"`
	Ops                []change.Op `json:"ops,omitempty"`
	Filter             string      `json:"filter,omitempty"`
	Upsert             *bool       `json:"upsert,omitempty"`
	CatchUp            *bool       `json:"catch_up,omitempty"`
	ResetOnLostHistory *bool       `json:"reset_on_lost_history,omitempty"`
	VerifyRewrites     *bool       `json:"verify_rewrites,omitempty"`
}

// Settings are what a subscription is created with.
type Settings struct {
	Options Options `json:"options"`
	// Shards is 0 for a subscription with one reader. ShardKey divides the rows of steps that have no key of their own.
	Shards   int   `json:"shards,omitempty"`
	ShardKey []int `json:"shard_key,omitempty"`
	// From is the start that was asked for with a pattern, for the tables that join later.
	From string `json:"from,omitempty"`
}

// Subscription is what is known of one subscription, or of one of its shards.
type Subscription struct {
	Table, Name string
	Shard       int
	Settings
	// Cursor is where the next reader starts.
	Cursor change.Cursor
	// Move is the position that an operator has asked for. It takes a [Registry.Seek] to carry that out.
	Move                  string
	Active                bool
	Created, Acknowledged time.Time
	// Err is set in a listing for a subscription that cannot be read.
	Err error
}

// Key returns the key of the journal.
func (s Subscription) Key() checkpoint.Key { return keyOf(s.Table, s.Name, s.Shard) }

func (s Subscription) shard() change.Shard { return change.Shard{Number: s.Shard, Of: s.Shards} }

// keyOf gives the first shard the subscription's own name, so that one record says whether that is taken, and by how many shards.
func keyOf(table, name string, shard int) checkpoint.Key {
	// No subscription has a slash in its name, and one that is asked for must not pass for a shard.
	if name = strings.ReplaceAll(name, "/", "//"); shard != 0 {
		name += "/" + strconv.Itoa(shard)
	}
	return checkpoint.Key{Kind: journal.Subscription, Table: table, Name: name}
}

func subscriptionAt(key checkpoint.Key) Subscription {
	name, number, _ := strings.Cut(key.Name, "/")
	shard, _ := strconv.Atoi(number)
	return Subscription{Table: key.Table, Name: name, Shard: shard}
}

// Accepts returns an error unless the number of shards is the subscription's, and asked is empty or repeats its options.
func (s Subscription) Accepts(asked Options, shards int) error {
	if shards != s.Shards {
		return change.Errorf(change.InvalidArgument,
			"subscription %q of table %s has %s, and the request has %s: give the same number, or use another name", s.Name, s.Table, spellShards(s.Shards), spellShards(shards))
	}
	if reflect.ValueOf(asked).IsZero() || reflect.DeepEqual(asked, s.Options) {
		return nil
	}
	return change.Errorf(change.InvalidArgument,
		"subscription %q of table %s was created with other options: leave them out, or use another name", s.Name, s.Table)
}

func spellShards(count int) string {
	switch count {
	case 0:
		return "no shards"
	case 1:
		return "1 shard"
	default:
		return strconv.Itoa(count) + " shards"
	}
}
