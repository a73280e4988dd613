package journal

import (
	"context"
	"sync"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/retry"
)

// Move asks a reader to go on from a position, once it has finished its step. Its consumers
// miss or repeat what lies between, except after [feed.Current], which gives them truncate and the table's rows.
func Move(ctx context.Context, store checkpoint.Store, key checkpoint.Key, to feed.Position) error {
	// By the time that the reader learns of the move, another commit may be the latest.
	if to == feed.Latest() {
		to = feed.AtTime(time.Now())
	}
	return Update(ctx, store, key, func(j *Journal) (bool, error) {
		if j.Reset && to == feed.Current() {
			return false, nil // The reset does that.
		}
		if !j.Exists() || j.Reset {
			return false, change.Errorf(change.NotFound, "the %s has no position to move yet: start feedd serve first", key)
		}
		j.Move = to.String()
		return true, nil
	})
}

// Reset asks a reader to drop what it has begun, and to start over with truncate and the table's rows. The journal may be missing.
func Reset(ctx context.Context, store checkpoint.Store, key checkpoint.Key) error {
	return Update(ctx, store, key, func(j *Journal) (bool, error) {
		j.Reset, j.Move = true, ""
		return true, nil
	})
}

// Confirm says that a journal which was copied is the newest there is, as it is after a mere move of its folder.
func Confirm(ctx context.Context, store checkpoint.Store, key checkpoint.Key) (wasCopied bool, err error) {
	err = Update(ctx, store, key, func(j *Journal) (bool, error) {
		wasCopied, j.Copied = j.Copied, false
		return wasCopied, nil
	})
	return wasCopied, err
}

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
type Edits struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that is closed at the next edit.
func (e *Edits) Next() <-chan struct{} {
	if e == nil {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.next == nil {
		e.next = make(chan struct{})
	}
	return e.next
}

// Watch looks for edits until ctx ends.
func (e *Edits) Watch(ctx context.Context, store checkpoint.Store) {
	for seen := uint64(0); retry.Sleep(ctx, time.Second) == nil; {
		if record, _, err := store.Get(ctx, EditsKey); err == nil && record.Revision != seen {
			seen = record.Revision
			e.tell()
		}
	}
}

func (e *Edits) tell() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.next != nil {
		close(e.next)
		e.next = nil
	}
}
