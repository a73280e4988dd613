package kv

import (
	"cmp"
	"context"
	"fmt"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/sinks/internal/keyed"
)

// Copy is one sink's store.
type Copy struct {
	// Connect returns the store, which need not have been reached yet.
	Connect func() (Store, error)
	// Dir holds temporary files. Empty means the system's folder.
	Dir string
}

// Open claims the store, and finds out where it is.
func (c Copy) Open(ctx context.Context, session *delivery.Session) (_ delivery.Destination, err error) {
	s := &sink{writer: writer{sink: session.Key}, dir: c.Dir}
	if s.session, err = keyed.NewSession(session); err != nil {
		return nil, err
	}
	if s.store, err = c.Connect(); err != nil {
		return nil, err
	}
	if err = s.claim(ctx, s.session.MayTakeOver()); err == nil {
		err = s.session.Settle(ctx, s.position())
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Probe tries the connection and the rights. It writes nothing.
func (c Copy) Probe(ctx context.Context, sink checkpoint.Key, _ *change.Schema, key keyed.Key) (detail string, err error) {
	w := writer{sink: sink}
	if w.store, err = c.Connect(); err != nil {
		return "", err
	}
	defer w.store.Close()
	state, err := w.store.Load(ctx, false)
	if state.RepairUntil = 0; err == nil {
		err = w.checkWritable(state, false)
	}
	if err == nil {
		err = w.store.Probe(ctx)
	}
	if err == nil && key.IsZero() {
		err = errNoKey
	}
	name, _ := w.store.Names()
	if state.Cursor.IsZero() || state.Filling {
		return name + " is yet to be filled", err
	}
	return fmt.Sprintf("%s is at snapshot %s", name, cmp.Or(state.Cursor.To.String(), "none")), err
}
