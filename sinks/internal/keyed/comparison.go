package keyed

import (
	"context"
	"encoding/json"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/feed"
)

// Difference is a row in which a copy differs from its table.
type Difference struct {
	// Kind is "missing", "changed" or "extra".
	Kind string `json:"difference"`
	// Key is "" in a copy that has none.
	Key string `json:"key,omitempty"`
	// Want is the table's row and Have the copy's, where there is one.
	Want json.RawMessage `json:"want,omitempty"`
	Have json.RawMessage `json:"have,omitempty"`
}

// Result is what a comparison has found so far.
type Result struct {
	// Snapshot is the one that the copy was at.
	Snapshot change.SnapshotRef
	// Rows counts those read of the table, and Entries those read of a copy that cannot compare by itself.
	Rows, Entries           int64
	Missing, Changed, Extra int64
	// Skipped counts the keys that the sink changed meanwhile.
	Skipped int64
}

// Differing returns the number of rows that differ.
func (r Result) Differing() int64 { return r.Missing + r.Changed + r.Extra }

// Handling says what to do with the rows that differ. Found and Progress may be nil.
type Handling struct {
	Repair   bool
	Found    func(Difference)
	Progress func(Result)
}

// Comparison is one check or repair of a copy, against the table at the copy's own position.
type Comparison struct {
	Feed    *feed.Feed
	Options feed.Options
	// Key names the sink.
	Key checkpoint.Key
	Handling
	Result
}

// Note counts a row that differs, by the operation that would repair it.
func (c *Comparison) Note(repair change.Op, d Difference) {
	switch repair {
	case change.OpInsert:
		d.Kind, c.Missing = "missing", c.Missing+1
	case change.OpUpdate:
		d.Kind, c.Changed = "changed", c.Changed+1
	default:
		d.Kind, c.Extra = "extra", c.Extra+1
	}
	if c.Found != nil {
		c.Found(d)
	}
}

// Report tells of progress.
func (c *Comparison) Report() {
	if c.Progress != nil {
		c.Progress(c.Result)
	}
}

// ReadTable gives use the rows that a copy at the end of a step should have, as the events of a reset.
func (c *Comparison) ReadTable(ctx context.Context, at change.Cursor, use func(change.Event) error) error {
	c.Snapshot = at.To
	return Read(ctx, c.Feed, c.Options.RowsAt(at), func(e change.Event) error {
		if !e.Step.To().Same(at.To) {
			return change.Errorf(change.Unavailable, "the copy's snapshot %s has expired", at.To)
		}
		c.Rows += int64(e.Batch.Len())
		c.Report()
		return use(e)
	})
}

// Read gives use each event of a reading that is no delivery, and so passes no gate and counts in no status.
func Read(ctx context.Context, source *feed.Feed, options feed.Options, use func(change.Event) error) error {
	options.Gate, options.ResetOnLostHistory, options.Unlisted = nil, false, true
	reader, err := source.Open(ctx, options)
	if err != nil {
		return err
	}
	defer reader.Close()
	for event, err := range reader.Events(ctx) {
		if err == nil {
			err = use(event)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// NoCopy is the error for comparing a copy that the sink has not filled.
func NoCopy(name string) error {
	return change.Errorf(change.NotFound, "%s holds no copy of this sink's yet: start feedd serve, and see feedd status", name)
}
