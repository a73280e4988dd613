package journal

import (
	"context"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/internal/broadcast"
	"github.com/feedd/feedd/internal/retry"
)

// EditsKey names the record whose revision tells servers that an operator has edited some other. It holds nothing.
var EditsKey = checkpoint.Key{Kind: "edits", Table: "*"}

// AnnounceEdit has every running reader look at its journal within a second.
func AnnounceEdit(ctx context.Context, store checkpoint.Store) error {
	// Any new revision will do, so one that another command has just made is as good.
	record, _, _ := store.Get(ctx, EditsKey)
	if _, err := store.Put(ctx, checkpoint.Record{Key: EditsKey, Revision: record.Revision}); change.ReasonOf(err) != change.Conflict {
		return err
	}
	return nil
}

// Edits tells a server's readers of [AnnounceEdit], for one read of the store each second. A nil one tells nothing.
type Edits struct{ edited broadcast.Signal }

// Next returns a channel that is closed at the next edit.
func (e *Edits) Next() <-chan struct{} {
	if e == nil {
		return nil
	}
	return e.edited.Next()
}

// Watch looks for edits until ctx ends.
func (e *Edits) Watch(ctx context.Context, store checkpoint.Store) {
	for seen := uint64(0); retry.Sleep(ctx, time.Second) == nil; {
		if record, _, err := store.Get(ctx, EditsKey); err == nil && record.Revision != seen {
			seen = record.Revision
			e.edited.Send()
		}
	}
}
