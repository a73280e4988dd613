package subscription

import (
	"context"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/internal/shard"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/panics"
)

// Reader holds a subscription until it is closed. It is for one goroutine.
type Reader struct {
	// Subscription has the options to read with, and the cursor that the reader starts from.
	Subscription
	// pending are the steps to repeat from that cursor.
	pending []change.Cursor
	// filter is nil without shards.
	filter *shard.Filter

	registry *Registry
	key      checkpoint.Key
	id       string
	renewal  time.Duration
	cancel   context.CancelCauseFunc
	renewing chan struct{}

	secret []byte
	// sent is the last cursor that has a receipt, and step the number of its step.
	sent change.Cursor
	step uint64
}

// Start returns where to read the table from, and the steps that are pending there. Call it first.
func (r *Reader) Start(ctx context.Context, f *feed.Feed) (from change.Cursor, pending []change.Cursor) {
	if r.Shards == 0 {
		return r.Cursor, r.pending
	}
	var schema *change.Schema
	if version, err := f.Table(ctx); err == nil && version.UUID() == r.Cursor.Table {
		schema, _ = version.SchemaByID(r.Cursor.SchemaID)
	}
	r.filter = shard.NewFilter(r.shard(), r.ShardKey, r.Cursor, schema, &r.registry.placements)
	return r.filter.Start(r.pending)
}

// Started returns the subscription's cursor, given the one at which the table's reader has opened.
func (r *Reader) Started(at change.Cursor) change.Cursor {
	if r.filter == nil {
		return at
	}
	return r.filter.Started(at)
}

// Take returns what to send of an event of the table, if anything, once its step is on record.
// A batch is good until the next call, and needs no release of its own.
func (r *Reader) Take(ctx context.Context, e change.Event) (_ change.Event, has bool, err error) {
	if r.filter != nil {
		if e, has, err = r.filter.Take(e); !has {
			return e, false, err
		}
	}
	err = r.Sending(ctx, e.Step.Start)
	return e, err == nil, err
}

// Receipt returns the receipt for the next cursor that the reader is sent. Call it for every cursor, in order.
func (r *Reader) Receipt(cursor change.Cursor) string {
	if cursor != r.sent {
		r.step, r.sent = r.numberOf(cursor.Start()), cursor
	}
	return sign(r.secret, r.step, cursor)
}

// numberOf returns the number of the step that the next event is in.
func (r *Reader) numberOf(start change.Cursor) uint64 {
	if r.sent.Done || start != r.sent.Start() {
		return r.step + 1
	}
	return r.step
}

// edit saves a change of the journal, unless the reader has lost it.
func (r *Reader) edit(ctx context.Context, apply func(*entry)) (err error) {
	defer panics.Recover(&err) // the renewal has a goroutine of its own
	_, err = r.registry.update(ctx, r.key, func(e *entry) (bool, error) {
		if !e.heldBy(r.id) {
			return false, superseded(r.key)
		}
		apply(e)
		return true, nil
	})
	return err
}
