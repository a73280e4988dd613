// Package kv keeps a copy in a store that has a value for each key, and no transaction that could hold any step.
//
// The store keeps the sink's [State] beside the values. A step is noted there before any of it is written, so after
// a fault the sink finishes that very step, which does no harm to what it had written. A reset, a check and a repair
// sort the store's entries and the table's rows on disk, and merge them. The table's keys are kept on disk too,
// since no store could tell a key that is repeated from one that is written again.
package kv

import (
	"context"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/sinks/internal/keyed"
)

// Store is one topic, index or range of keys. It is for one goroutine, and after an error it is only closed.
type Store interface {
	// Names returns the store for people, as in `topic "orders"`, and the setting that chooses it.
	Names() (name, setting string)
	// Load returns the state, without a cursor if the values that it spoke of are gone.
	// Unless settled is set, it may miss what is being committed.
	Load(ctx context.Context, settled bool) (State, error)
	// Claim makes what is missing, and returns the state. Once either of two that have claimed it writes, the other cannot.
	Claim(ctx context.Context) (State, error)
	// Codec says how the store holds a step's rows.
	Codec(ctx context.Context, schema *change.Schema, key keyed.Key) (Codec, error)
	// Write applies entries in order, and then replaces the state. It may keep the entries' bytes.
	// Both may wait for Commit, and then last or are lost together.
	Write(ctx context.Context, step *change.Step, entries []Entry, next State) error
	Commit(ctx context.Context) error
	// Scan gives each key's values, the newest last, with nil for a deletion. The bytes are good until each returns.
	Scan(ctx context.Context, each func(key, value []byte) error) error
	// Probe tries the rights that the sink needs, and writes nothing. Like Claim, it refuses a setting under which the store loses values.
	Probe(ctx context.Context) error
	Close()
}

// Entry is the change of one key.
type Entry struct {
	Op change.Op
	// Value is nil in a delete. Old is the value before, if the codec keeps that.
	Key, Value, Old []byte
	// Delivered is the step's count of events after this one, or 0 if the entry comes of a comparison.
	Delivered int64
}

const stateVersion = 1

// State says whose copy a store is, and where.
type State struct {
	Version int    `json:"version"`
	Table   string `json:"table"`
	Sink    string `json:"sink"`
	// Cursor is within a step if the store may have any part of the rest of that step.
	Cursor change.Cursor `json:"cursor,omitzero"`
	// Filling says that the step compares all rows, and so cannot be resumed by its count.
	Filling bool `json:"filling,omitempty"`
	// Shape stands for all that decides the bytes of a row.
	Shape string `json:"shape,omitempty"`
	// Revision rises with each write, and is no less than its time in microseconds. Compared is that of the last reset or repair.
	Revision int64 `json:"revision"`
	Compared int64 `json:"compared,omitempty"`
	// RepairUntil is the Unix time up to which the sink leaves the store to a repair.
	RepairUntil int64 `json:"repair_until,omitempty"`
}

func (s State) next() State {
	s.Version, s.Revision = stateVersion, max(s.Revision+1, time.Now().UnixMicro())
	return s
}

// Fenced is the error for a write to a store that another process has taken. The pause lets a repair say that it is one.
func Fenced(store Store) error {
	name, _ := store.Names()
	return retry.After(change.Errorf(change.Unavailable, "%s has been deleted, restored or written by another process", name), time.Second)
}
