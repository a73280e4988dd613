// Package status works out how each served table and each of its readers is doing.
//
// A [Report] is what the status page, "feedd status" and the metrics all show. Its JSON is part of the HTTP API.
package status

import (
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/brake"
)

// State sums up a table or a reader.
type State string

// The states, from good to bad.
const (
	OK       State = "ok"
	Starting State = "starting"
	// Behind is more than a minute behind the head.
	Behind State = "behind"
	Paused State = "paused"
	Held   State = "held"
	// AtRisk is near to losing its position, holds a NATS stream without reading it, or is a copy that differs from its table.
	AtRisk State = "at_risk"
	// Retrying is waiting out a fault, and Stopped has one that needs a person.
	Retrying State = "retrying"
	Stopped  State = "stopped"
)

// States lists them all, from good to bad.
func States() []State { return []State{OK, Starting, Behind, Paused, Held, AtRisk, Retrying, Stopped} }

func worse(a, b State) State {
	if slices.Index(States(), b) > slices.Index(States(), a) {
		return b
	}
	return a
}

// Report is one replica's view at one time.
type Report struct {
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	Time    time.Time `json:"time"`
	Tables  []Table   `json:"tables"`
	// Problems lie outside the served tables.
	Problems []Problem `json:"problems"`
}

// Problem is an error. Its message ends in the way out.
type Problem struct {
	// Name is a table's or a pattern's, in a report's own problems. It is "" for the server's.
	Name    string        `json:"name,omitempty"`
	Reason  change.Reason `json:"reason,omitempty"`
	Message string        `json:"message"`
	Since   time.Time     `json:"since,omitzero"`
}

// Table is one served table.
type Table struct {
	Name   string `json:"name"`
	Origin string `json:"origin"`
	// State is the worst of the table's own and its durable readers'. LagCommits and LagSeconds are their largest.
	State      State   `json:"state"`
	LagCommits int     `json:"lag_commits"`
	LagSeconds float64 `json:"lag_seconds"`
	// Owner is the replica that publishes the table and runs its sinks. OwnedHere says that it made this report, and so knows their errors.
	Owner       string       `json:"owner,omitempty"`
	OwnedHere   bool         `json:"owned_here,omitempty"`
	View        View         `json:"view,omitzero"`
	Snapshot    string       `json:"snapshot_id,omitempty"`
	CommittedAt time.Time    `json:"committed_at,omitzero"`
	PolledAt    time.Time    `json:"polled_at,omitzero"`
	Error       *Problem     `json:"error,omitempty"`
	Paused      bool         `json:"paused"`
	Held        []brake.Hold `json:"held,omitempty"`
	Readers     []Reader     `json:"readers"`
	Totals      Totals       `json:"totals"`
}

// View is what the table's settings choose for a reader that chooses nothing itself.
type View struct {
	Branch         string      `json:"branch,omitempty"`
	Filter         string      `json:"filter,omitempty"`
	Columns        []string    `json:"columns,omitempty"`
	ExcludeColumns []string    `json:"exclude_columns,omitempty"`
	Ops            []change.Op `json:"ops,omitempty"`
}

// Totals count from when this replica began to serve the table.
type Totals struct {
	// Rows counts each change once for every reader that got it.
	Rows         change.Counts `json:"rows"`
	Diffs        int64         `json:"diffs"`
	DiffSeconds  float64       `json:"diff_seconds"`
	Requests     int64         `json:"storage_requests"`
	BytesRead    int64         `json:"bytes_read"`
	Polls        int64         `json:"polls"`
	PollErrors   int64         `json:"poll_errors"`
	ReaderErrors int64         `json:"reader_errors"`
}

// The kinds of reader that have no checkpoint. The others have their checkpoint's kind.
const (
	KindSubscriber = "subscriber"
	KindConsumer   = "consumer"
)

// Reader is a publisher, a sink, a named subscription, a subscriber, or a consumer of the table's NATS stream.
type Reader struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Type is a sink's, such as "webhook".
	Type  string `json:"type,omitempty"`
	State State  `json:"state"`
	// Active says that it is reading from this replica.
	Active     bool    `json:"active"`
	Snapshot   string  `json:"snapshot_id,omitempty"`
	LagCommits int     `json:"lag_commits"`
	LagSeconds float64 `json:"lag_seconds"`
	// Pending counts the messages that a NATS consumer has yet to acknowledge.
	Pending uint64 `json:"pending_messages,omitempty"`
	// WaitingFor says whom a publisher waits for while its stream is full. HoldsStream is set on such a consumer.
	WaitingFor  string `json:"waiting_for,omitempty"`
	HoldsStream bool   `json:"holds_stream,omitempty"`
	// Unprotected marks a NATS consumer whose messages may leave the stream before it has acknowledged them.
	Unprotected bool `json:"unprotected,omitempty"`
	// ExpiresInSeconds is the time left before its position may be lost. It is absent while nothing threatens it.
	ExpiresInSeconds *float64      `json:"expires_in_seconds,omitempty"`
	Rows             change.Counts `json:"rows"`
	Errors           int64         `json:"errors"`
	Progress         *Progress     `json:"progress,omitempty"`
	// CheckedAt is when a copy was last compared with its table, and DifferingRows what that found.
	CheckedAt     time.Time `json:"checked_at,omitzero"`
	DifferingRows int64     `json:"differing_rows,omitempty"`
	// Error is what stops it, or else what it is warned of.
	Error *Problem `json:"error,omitempty"`
}

// Progress is how far a long step has come.
type Progress struct {
	Step string `json:"step"`
	Rows int64  `json:"rows"`
	// OfRows is an upper bound, and so is the time that is left.
	OfRows      int64    `json:"of_rows"`
	LeftSeconds *float64 `json:"left_seconds,omitempty"`
}

// Only returns the part of the report whose tables and patterns the caller may see.
func (r Report) Only(allowed func(name string) bool) Report {
	r.Tables = slices.DeleteFunc(slices.Clone(r.Tables), func(t Table) bool { return !allowed(t.Name) })
	r.Problems = slices.DeleteFunc(slices.Clone(r.Problems), func(p Problem) bool { return !allowed(p.Name) })
	return r
}

func problemOf(err error) *Problem { return problemSince(err, time.Time{}) }

func problemSince(err error, since time.Time) *Problem {
	if err == nil {
		return nil
	}
	return &Problem{Reason: change.ReasonOf(err), Message: err.Error(), Since: since}
}

func stateOf(err error) State {
	switch {
	case err == nil:
		return OK
	case change.ReasonOf(err) == change.Unavailable:
		return Retrying
	default:
		return Stopped
	}
}
