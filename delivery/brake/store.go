package brake

import (
	"context"
	"encoding/json"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
)

func (b *Brake) recent(ctx context.Context) (stored, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Now().Before(b.fresh) {
		return b.known, nil
	}
	state, _, err := b.read(ctx)
	switch {
	case err == nil:
		b.known, b.fresh = state, time.Now().Add(tick)
	case change.ReasonOf(err) == change.Unavailable && !b.fresh.IsZero():
		// Subscribers that keep their own cursors do not need the store, and should not wait for it at every step.
		b.fresh, err = time.Now().Add(2*storeTimeout), nil
	}
	return b.known, err
}

func (b *Brake) read(ctx context.Context) (state stored, revision uint64, err error) {
	bounded, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	record, found, err := b.store.Get(bounded, b.key)
	switch {
	case err != nil && bounded.Err() != nil && ctx.Err() == nil:
		return state, 0, change.Errorf(change.Unavailable, "the checkpoint store did not answer within %s", storeTimeout)
	case err != nil || !found:
		return state, 0, err
	case json.Unmarshal(record.State, &state) != nil || state.Version != stateVersion:
		return stored{}, 0, change.Errorf(change.Unsupported, "this feedd cannot read the %s: upgrade feedd, or drop it with `feedd checkpoint delete`", b.key)
	}
	return state, record.Revision, nil
}

func (b *Brake) edit(ctx context.Context, apply func(*stored) error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for {
		state, revision, err := b.read(ctx)
		if err != nil {
			return err
		}
		state.Version, state.Held = stateVersion, unlapsed(state.Held)
		if err := apply(&state); err != nil {
			return err
		}
		if err = b.write(ctx, state, revision); change.ReasonOf(err) != change.Conflict {
			return err
		}
	}
}

func (b *Brake) write(ctx context.Context, state stored, revision uint64) error {
	encoded, err := json.Marshal(state)
	if err != nil {
		return err
	}
	if _, err := b.store.Put(ctx, checkpoint.Record{Key: b.key, State: encoded, Revision: revision}); err != nil {
		return err
	}
	b.known, b.fresh = state, time.Now().Add(tick)
	b.changed.Send()
	return nil
}
