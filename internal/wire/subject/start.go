package subject

import (
	"encoding/json"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/wire/failure"
)

// FaultMark is the key under which a consumer's own stream has, as JSON, the error that has stopped its publisher.
const FaultMark = "feedd.fault"

// Start asks for a stream of the sender's own. What is left out comes from the server's settings for the table.
type Start struct {
	// From is a snapshot ID, a tag, a time, a commit event's cursor, "earliest", "latest" or, by default, "current".
	From Position `json:"from,omitempty"`

	Branch             string      `json:"branch,omitempty"`
	Key                []string    `json:"key,omitempty"`
	Columns            []string    `json:"columns,omitempty"`
	ExcludeColumns     []string    `json:"exclude_columns,omitempty"`
	Ops                []change.Op `json:"ops,omitempty"`
	Filter             string      `json:"filter,omitempty"`
	Upsert             *bool       `json:"upsert,omitempty"`
	CatchUp            *bool       `json:"catch_up,omitempty"`
	ResetOnLostHistory *bool       `json:"reset_on_lost_history,omitempty"`

	Format    string `json:"format,omitempty"`
	BatchRows int    `json:"batch_rows,omitempty"`

	// Delete asks instead that the stream with this prefix be removed.
	Delete string `json:"delete,omitempty"`
}

// Position is text in JSON, or else a snapshot ID as a number.
type Position string

// UnmarshalJSON implements [json.Unmarshaler].
func (p *Position) UnmarshalJSON(text []byte) error {
	if id := new(int64); string(text) != "null" && json.Unmarshal(text, id) == nil {
		*p = Position(text)
		return nil
	}
	return json.Unmarshal(text, (*string)(p))
}

// Started answers a [Start] that has succeeded. Any other gets a [failure.Failure].
type Started struct {
	Stream string `json:"stream,omitempty"`
	// Prefix starts the stream's subjects, and Subjects is the wildcard for them all.
	Prefix   string `json:"prefix"`
	Subjects string `json:"subjects,omitempty"`
	// Cursor is the place that the request's position stands for.
	Cursor change.Cursor `json:"cursor,omitzero"`
	// AbandonAfterSeconds is how long the stream stays without a consumer that reads it.
	AbandonAfterSeconds float64 `json:"abandon_after_seconds,omitempty"`
}

// StartPrefix starts the subjects to which a [Start] is sent, each of which ends in a table's two tokens.
func StartPrefix(prefix string) string { return prefix + "-start" }

// StartedTable returns the table that a subject asks a stream of, or "" if it is no such subject.
func StartedTable(prefix, to string) string {
	if table := TableOf(to); table != "" && strings.HasPrefix(to, StartPrefix(prefix)+".") && Table(StartPrefix(prefix), table) == to {
		return table
	}
	return ""
}

// FaultOf returns the error in a stream's metadata, or nil.
func FaultOf(metadata map[string]string) error {
	var fault failure.Failure
	_ = json.Unmarshal([]byte(metadata[FaultMark]), &fault) // Most streams have none.
	return fault.Err()
}
