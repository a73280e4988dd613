package change

import (
	"slices"
	"strconv"
	"time"
)

// StepKind says how a step's two snapshots were chosen. Its numbers are stored in cursors.
type StepKind uint8

// The kinds of step. The zero kind marks a reader that has not taken one yet.
const (
	// StepCommit goes from a snapshot's parent to the snapshot.
	StepCommit StepKind = iota + 1
	// StepBackfill goes from nothing to a snapshot.
	StepBackfill
	// StepRollback goes back to the reader's newest ancestor that is still on the branch.
	StepRollback
	// StepNet goes from any snapshot to any other.
	StepNet
	// StepReset truncates, then goes from nothing to a snapshot.
	StepReset
)

var stepNames = []string{"", "commit", "backfill", "rollback", "net", "reset"}

// String returns the name used in JSON.
func (k StepKind) String() string {
	if int(k) >= len(stepNames) {
		return ""
	}
	return stepNames[k]
}

// MarshalText implements [encoding.TextMarshaler].
func (k StepKind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *StepKind) UnmarshalText(text []byte) error {
	at := slices.Index(stepNames, string(text))
	if at < 0 {
		return Errorf(InvalidArgument, "%q is not a kind of step", text)
	}
	*k = StepKind(at)
	return nil
}

// SnapshotRef names a snapshot. The zero value is no snapshot: a table without rows.
type SnapshotRef struct {
	ID int64
	// Locator finds the snapshot again in a catalog that keeps history outside the table's metadata.
	Locator string
	Valid   bool
}

// String returns the ID in decimal, or "" for no snapshot.
func (r SnapshotRef) String() string {
	if !r.Valid {
		return ""
	}
	return strconv.FormatInt(r.ID, 10)
}

// Same reports whether both name one snapshot, wherever each would look for it.
func (r SnapshotRef) Same(other SnapshotRef) bool { return r.Valid == other.Valid && r.ID == other.ID }

// Step describes one bag difference. It is shared between events and never changes.
type Step struct {
	// Table is the name under which the feed runs, such as "db.flights".
	Table string
	// Shard is set for a worker, which gets only that shard's rows. A truncate and the counts are then the shard's too.
	Shard Shard
	// Start is the place before the step's first event. It holds the kind and both snapshots.
	Start Cursor
	// CommittedAt and Operation describe the snapshot at which the step ends.
	CommittedAt time.Time
	Operation   string
	// Schema is the shape of every row in the step, after the reader's choice of columns.
	Schema *Schema
	Key    Key
	// Continues says that the step ends within a transaction, which the next step goes on with. Only its commit event is sure to tell.
	Continues bool
}

// Shard is one share of a table's keys. The zero value is all of them.
type Shard struct {
	// Number counts from 0 to Of-1.
	Number, Of int
}

// Kind returns the step's kind.
func (s *Step) Kind() StepKind { return s.Start.Kind }

// From returns the snapshot at which the step starts; there is none in a backfill or a reset.
func (s *Step) From() SnapshotRef { return s.Start.From }

// To returns the snapshot at which the step ends.
func (s *Step) To() SnapshotRef { return s.Start.To }

// KeySource says where a step's key came from.
type KeySource string

// The sources of a key, in order of preference.
const (
	KeyFromOption           KeySource = "option"
	KeyFromIdentifierFields KeySource = "identifier_fields"
	KeyFromEqualityDeletes  KeySource = "equality_deletes"
	KeyFromRowLineage       KeySource = "row_lineage"
)

// Key is what pairs a removed and an added row into an update. The zero value pairs nothing.
type Key struct {
	Source KeySource
	// FieldIDs are fields of the step's schema. Row lineage has none.
	FieldIDs []int
}

// Counts sums up a whole step, whichever part of it a reader was given.
type Counts struct {
	Inserts int64 `json:"inserts"`
	Updates int64 `json:"updates"`
	Deletes int64 `json:"deletes"`
	// DuplicateKeys counts the keys that more than one removed row, or more than one added row, had.
	DuplicateKeys int64 `json:"duplicate_keys"`
}

// Rows returns the number of row changes.
func (c Counts) Rows() int64 { return c.Inserts + c.Updates + c.Deletes }
