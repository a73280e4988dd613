package journal

import (
	"context"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/feed"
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
