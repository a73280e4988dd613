package kv

import (
	"bytes"
	"context"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
)

const (
	batchBytes, batchEntries = 1 << 20, 8192
	// commitEvery bounds a transaction, which a store would give up, and which holds up its readers.
	commitEvery = 10 * time.Second
)

// writer gathers entries into batches, for a sink or a repair.
type writer struct {
	store Store
	sink  checkpoint.Key
	// state is the one last written, and uncommitted the time of the first write that may still be lost.
	state       State
	uncommitted time.Time

	*stepCodec
	entries []Entry
	data    []byte
}

// owns is false for a state that has outlived its topic or index, since another of that name may hold anyone's data.
func (w *writer) owns(state State) bool {
	return !state.Cursor.IsZero() && state.Table == w.sink.Table && state.Sink == w.sink.Name
}

// checkWritable says why the store cannot be written now.
func (w *writer) checkWritable(state State, takeOver bool) error {
	name, setting := w.store.Names()
	switch {
	case state.Version > stateVersion:
		return change.Errorf(change.Unsupported, "the state of %s has version %d and this feedd reads version %d: upgrade feedd", name, state.Version, stateVersion)
	case !state.Cursor.IsZero() && !w.owns(state) && !takeOver:
		return change.Errorf(change.Conflict,
			"%s is the copy that sink %q keeps of %q: set %s to another name, or if that sink is gone, take it over with `feedd checkpoint reset`", name, state.Sink, state.Table, setting)
	case time.Now().Unix() < state.RepairUntil:
		return change.Errorf(change.Unavailable, "%s is being repaired", name)
	}
	return nil
}

// claim looks before it claims, so as to fence nobody in vain.
func (w *writer) claim(ctx context.Context, takeOver bool) (err error) {
	if w.state, err = w.store.Load(ctx, false); err != nil {
		return err
	}
	if err = w.checkWritable(w.state, takeOver); err != nil {
		return err
	}
	if w.state, err = w.store.Claim(ctx); err != nil {
		return err
	}
	return w.checkWritable(w.state, takeOver)
}

// keep copies bytes into the batch.
func (w *writer) keep(data []byte) []byte {
	if data == nil {
		return nil
	}
	w.data = append(w.data, data...)
	return w.data[len(w.data)-len(data):]
}

// add gathers one row's change.
func (w *writer) add(e change.Event, row int) (err error) {
	entry, image := Entry{Op: e.Batch.Ops[row], Delivered: e.Index + int64(row) + 1}, e.Batch.After
	if entry.Op == change.OpDelete {
		image = e.Batch.Before
	}
	start := len(w.data)
	w.data, err = w.Key(w.data, image, row)
	if entry.Key, start = w.data[start:], len(w.data); err == nil && entry.Op != change.OpDelete {
		w.data, err = w.Value(w.data, image, row)
		entry.Value, start = w.data[start:], len(w.data)
	}
	if err == nil && entry.Op != change.OpInsert && w.KeepsOld {
		w.data, err = w.Value(w.data, e.Batch.Before, row)
		entry.Old = w.data[start:]
	}
	w.entries = append(w.entries, entry)
	return err
}

// repairOf returns the operation that makes the store's value the table's, or 0 if it is.
func repairOf(g *group) change.Op {
	switch have, want := g.values[inStore], g.values[inTable]; {
	case g.counts[changedMeanwhile] > 0, have == nil && want == nil:
		return 0
	case have == nil:
		return change.OpInsert
	case want == nil:
		return change.OpDelete
	case bytes.Equal(have, want):
		return 0
	default:
		return change.OpUpdate
	}
}

func (w *writer) repair(op change.Op, g *group) {
	entry := Entry{Op: op, Key: w.keep(g.key), Value: w.keep(g.values[inTable])}
	if w.KeepsOld {
		entry.Old = w.keep(g.values[inStore])
	}
	w.entries = append(w.entries, entry)
}

func (w *writer) isFull() bool { return len(w.data) >= batchBytes || len(w.entries) >= batchEntries }

// write sends the batch, and the state that holds after it.
func (w *writer) write(ctx context.Context, next State) error {
	entries := w.entries
	if w.entries = w.entries[:0]; w.isFull() {
		w.data = make([]byte, 0, batchBytes+batchBytes/16)
	} else {
		w.data = nil
	}
	return w.send(ctx, entries, next)
}

func (w *writer) send(ctx context.Context, entries []Entry, next State) error {
	var step *change.Step
	if w.stepCodec != nil {
		step = w.step
	}
	next.Table, next.Sink, next.Revision = w.sink.Table, w.sink.Name, w.state.Revision
	if next = next.next(); w.uncommitted.IsZero() {
		w.uncommitted = time.Now()
	}
	if err := w.store.Write(ctx, step, entries, next); err != nil {
		return err
	}
	w.state = next
	return w.commitIfDue(ctx)
}

func (w *writer) commitIfDue(ctx context.Context) error {
	if time.Since(w.uncommitted) < commitEvery {
		return nil
	}
	return w.commit(ctx)
}

func (w *writer) commit(ctx context.Context) error {
	if w.uncommitted.IsZero() {
		return nil
	}
	w.uncommitted = time.Time{}
	return w.store.Commit(ctx)
}
