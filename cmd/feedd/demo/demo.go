// Package demo writes a real Iceberg table of flights, one commit at a time.
//
// The first commits tell a short story that shows each thing a feed can say. After
// it the airport runs for ever: flights are scheduled, delayed, cancelled and
// archived, and old snapshots expire, so that disk and memory stay bounded.
package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	tw "github.com/feedd/feedd/testkit/tablewriter"
)

const (
	// keptSnapshots is how far a subscriber may fall behind before its position expires.
	keptSnapshots = 300
	keptVersions  = 20
	// maxFlights is how many are on the board before the oldest leave it.
	maxFlights   = 40
	compactEvery = 25
)

// Table is the table of flights. It is not safe for concurrent use.
type Table struct {
	writer  *tw.Writer
	random  *rand.Rand
	story   []func() string
	commits int
	mistake bool
	// lastDeparture is the time of the flight that was scheduled last.
	lastDeparture time.Time
}

// Commit says what was done to the table.
type Commit struct {
	// SnapshotID is the table's head afterwards: after a rollback, an old snapshot.
	SnapshotID int64
	// Description is a phrase such as "LH400 is delayed: an update by position delete".
	Description string
	// Mistake says that the next commit rolls this one back.
	Mistake bool
}

// Create writes an empty table into a folder that holds none. The seed decides the flights; 0 picks one.
func Create(dir string, seed uint64) (*Table, error) {
	if seed == 0 {
		seed = rand.Uint64()
	}
	writer, err := tw.Create(dir, tw.Options{
		Columns: `flight string key, origin string required, destination string required,
			departs_at timestamptz, status string, delay_min int`,
		KeepVersions: keptVersions,
	})
	if err != nil {
		return nil, fmt.Errorf("cannot create the demo's table: %w", err)
	}
	t := &Table{writer: writer, random: rand.New(rand.NewPCG(seed, 0)), lastDeparture: time.Now().Truncate(time.Hour).Add(time.Hour)}
	t.story = t.chapters()
	return t, nil
}

// Dir returns the table's folder.
func (t *Table) Dir() string { return t.writer.Dir() }

// StoryLength returns how many commits it takes to show every kind of change.
func (t *Table) StoryLength() int { return len(t.story) }

// Commit makes the next change to the table. Each is one step of its feed.
func (t *Table) Commit(ctx context.Context) (Commit, error) {
	if err := ctx.Err(); err != nil {
		return Commit{}, err
	}
	next := t.routine
	if t.commits < len(t.story) {
		next = t.story[t.commits]
	}
	description := next()
	if t.commits++; t.commits > keptSnapshots && t.commits%compactEvery == 0 {
		t.writer.KeepLast(keptSnapshots)
	}
	if err := t.writer.Err(); err != nil {
		return Commit{}, fmt.Errorf("cannot write the demo's table: %w", err)
	}
	return Commit{SnapshotID: t.writer.Head(), Description: description, Mistake: t.mistake}, nil
}
