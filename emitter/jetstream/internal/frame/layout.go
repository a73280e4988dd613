// Package frame turns the events of one step into NATS messages.
//
// The messages depend on nothing but the step's rows and a [Layout]: not on how the rows
// came batched, nor on where framing began, if that was at the end of a whole change.
package frame

import (
	"github.com/feedd/feedd/internal/encoding"
)

// Version numbers the way that rows are cut into messages and given subjects. It rises whenever that changes.
// In version 1, the Debezium format had its truncate, schema and commit events in the payload. Before version 3, no commit event had an author.
const Version = 3

// Layout is all that decides a step's messages, besides its events. It is stored in checkpoints.
type Layout struct {
	// Framing is the [Version] that made the layout, and Encoding its [encoding.Version].
	Framing  int             `json:"framing"`
	Encoding int             `json:"encoding"`
	Format   encoding.Format `json:"format"`
	// Subject is what the table's subjects start with.
	Subject string `json:"subject"`
	// A message holds up to BatchRows rows, and takes no more once they weigh BatchBytes.
	BatchRows  int `json:"batch_rows"`
	BatchBytes int `json:"batch_bytes"`
	// MessageBytes bounds a message with its headers. A larger payload is cut into fragments.
	MessageBytes int `json:"message_bytes"`
	// RouteFields and Shards give a row's subject its routing tokens.
	RouteFields []int `json:"route_fields,omitempty"`
	Shards      int   `json:"shards,omitempty"`
	// ShardKey is the key of a step that is older than the table's.
	ShardKey []int `json:"shard_key,omitempty"`
}

// IsCurrent reports whether this release writes the bytes that the layout's maker did.
func (l Layout) IsCurrent() bool {
	return l.Framing >= 1 && l.Framing <= Version && l.Encoding == encoding.Version
}

// onlyRowsInPayloads reports whether the other events go in a header. Flink's reader of Debezium's envelope
// skips an empty payload, and fails on any other that is not a row change.
func (l Layout) onlyRowsInPayloads() bool { return l.Format == encoding.Debezium && l.Framing > 1 }
