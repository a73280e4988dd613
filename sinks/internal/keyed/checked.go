package keyed

import (
	"context"
	"encoding/json"
	"time"

	"github.com/feedd/feedd/checkpoint"
)

// Checked is the outcome of a copy's last check. It has a record of its own, so that any process may write it while the sink runs.
type Checked struct {
	At        time.Time `json:"at"`
	Snapshot  string    `json:"snapshot_id,omitempty"`
	Differing int64     `json:"differing,omitempty"`
	// Error says why the check did not end.
	Error string `json:"error,omitempty"`
}

// CheckedKey names the record of a sink's last check.
func CheckedKey(sink checkpoint.Key) checkpoint.Key {
	sink.Kind = "check"
	return sink
}

// CheckedOf takes a record that makes no sense for no check.
func CheckedOf(record checkpoint.Record) (checked Checked) {
	_ = json.Unmarshal(record.State, &checked)
	return checked
}

// Save replaces the outcome of the sink's last check.
func (c Checked) Save(ctx context.Context, store checkpoint.Store, sink checkpoint.Key) error {
	record, _, err := store.Get(ctx, CheckedKey(sink))
	if err != nil {
		return err
	}
	state, err := json.Marshal(c)
	if err == nil {
		_, err = store.Put(ctx, checkpoint.Record{Key: CheckedKey(sink), State: state, Revision: record.Revision})
	}
	return err
}

func forgetCheck(ctx context.Context, store checkpoint.Store, sink checkpoint.Key) error {
	if _, found, err := store.Get(ctx, CheckedKey(sink)); !found && err == nil {
		return nil
	}
	return store.Delete(ctx, CheckedKey(sink), 0)
}
