package subscription

import (
	"context"
	"encoding/json"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/checkpoint/file"
)

const table, name = "db.t", "billing"

func place(from, to, delivered int64, done bool) change.Cursor {
	return change.Cursor{
		Table: [16]byte{1}, View: 1, Kind: change.StepCommit, Delivered: delivered, Done: done,
		From: change.SnapshotRef{ID: from, Valid: true}, To: change.SnapshotRef{ID: to, Valid: true},
	}
}

// flaky is a server's connection to the shared store.
type flaky struct {
	checkpoint.Store
	cut atomic.Bool
}

func (f *flaky) Put(ctx context.Context, record checkpoint.Record) (uint64, error) {
	if f.cut.Load() {
		return 0, change.Errorf(change.Unavailable, "the store is out of reach")
	}
	return f.Store.Put(ctx, record)
}

// scene is two servers that share a store with one subscription.
type scene struct {
	*testing.T
	store checkpoint.Store
	link  *flaky
	a, b  *Registry
}

func play(t *testing.T, script func(scene)) {
	synctest.Test(t, func(t *testing.T) {
		store, err := file.Open(t.TempDir())
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, store.Close()) })
		link := &flaky{Store: store}
		s := scene{t, store, link, NewRegistry(link, 2, nil), NewRegistry(store, 2, nil)}
		_, err = s.a.Create(t.Context(), table, name, Settings{Options: Options{Filter: "x > 1"}}, place(0, 1, 1, true))
		require.NoError(t, err)
		script(s)
	})
}

func (s scene) attach(r *Registry, claim Claim) (*Reader, context.Context) {
	claim.Table, claim.Name = table, name
	reader, ctx, err := r.Attach(s.Context(), claim)
	require.NoError(s, err)
	s.Cleanup(reader.Close)
	return reader, ctx
}

func (s scene) acknowledge(cursor change.Cursor, receipt string) (change.Cursor, change.Reason) {
	at, err := s.b.Acknowledge(s.Context(), table, name, 0, cursor, receipt)
	return at, change.ReasonOf(err)
}

func (s scene) ended(ctx context.Context) change.Reason {
	<-ctx.Done()
	return change.ReasonOf(context.Cause(ctx))
}

func TestAcknowledgementsOnlyMoveForward(t *testing.T) {
	play(t, func(s scene) {
		reader, _ := s.attach(s.a, Claim{Server: "a"})
		// The table commits 2, rolls back, and commits 2 again: equal cursors, but later.
		sent := []change.Cursor{place(1, 2, 5, false), place(1, 2, 9, true), place(2, 1, 9, true), place(1, 2, 5, false)}
		var receipts []string
		for _, cursor := range sent {
			receipts = append(receipts, reader.Receipt(cursor))
		}
		at, _ := s.acknowledge(place(1, 2, 3, false), receipts[0])
		require.Equal(s, place(1, 2, 3, false), at, "a row in the middle of a message")
		for newest := range sent {
			for i := newest; i >= 0; i-- {
				at, _ := s.acknowledge(sent[i], receipts[i])
				require.Equal(s, sent[newest], at)
			}
		}
	})
}

func TestOnlyACursorThatWasSentIsAcknowledged(t *testing.T) {
	play(t, func(s scene) {
		reader, _ := s.attach(s.a, Claim{Server: "a"})
		sent := place(1, 2, 5, false)
		receipt := reader.Receipt(sent)
		otherTable, otherView := sent, sent
		otherTable.Table[0], otherView.View = 2, 7
		for _, foreign := range []change.Cursor{otherTable, otherView, place(2, 3, 1, false), place(1, 2, 6, false), place(1, 2, 2, true), {}} {
			_, reason := s.acknowledge(foreign, receipt)
			require.Equal(s, change.BadCursor, reason)
		}
		for _, damaged := range []string{"", receipt[:20], "fr2_" + receipt[4:]} {
			_, reason := s.acknowledge(sent, damaged)
			require.Equal(s, change.InvalidArgument, reason)
		}
		kept, err := s.b.Get(s.Context(), table, name, 0)
		require.NoError(s, err)
		require.Equal(s, place(0, 1, 1, true), kept.Cursor)
	})
}

func TestOneReaderAtATime(t *testing.T) {
	play(t, func(s scene) {
		first, ctx := s.attach(s.a, Claim{Server: "a"})
		receipt := first.Receipt(place(1, 2, 5, false))
		time.Sleep(10 * leaseLength)
		for server, registry := range map[string]*Registry{"a": s.a, "b": s.b} {
			_, _, err := registry.Attach(s.Context(), Claim{Table: table, Name: name, Server: server})
			require.ErrorContains(s, err, "already has a reader")
		}
		require.NoError(s, ctx.Err())

		first.Close()
		at, _ := s.acknowledge(place(1, 2, 4, false), receipt)
		second, _ := s.attach(s.b, Claim{Server: "b"})
		require.Equal(s, place(1, 2, 4, false), at, "a receipt outlives its stream")
		require.Equal(s, at, second.Cursor)
		_, reason := s.acknowledge(place(1, 2, 5, false), receipt)
		require.Equal(s, change.Conflict, reason)
	})
}

func TestAServerThatIsCutOffStopsBeforeAnotherStarts(t *testing.T) {
	play(t, func(s scene) {
		_, ctx := s.attach(s.a, Claim{Server: "a"})
		s.link.cut.Store(true)
		require.Equal(s, change.Unavailable, s.ended(ctx))
		held, err := s.b.Get(s.Context(), table, name, 0)
		require.NoError(s, err)
		require.True(s, held.Active)
		time.Sleep(leaseLength)
		s.attach(s.b, Claim{Server: "b"})
	})
}

func TestARestartedServerDoesNotWaitForItsOwnLease(t *testing.T) {
	play(t, func(s scene) {
		s.attach(s.a, Claim{Server: "a"})
		s.attach(NewRegistry(s.store, 2, nil), Claim{Server: "a"})
	})
}

func TestAReaderResumesElsewhereWithItsReceipt(t *testing.T) {
	play(t, func(s scene) {
		first, ctx := s.attach(s.a, Claim{Server: "a"})
		got := place(1, 2, 5, false)
		receipt := first.Receipt(got)
		second, _ := s.attach(s.b, Claim{Server: "b", Cursor: got, Receipt: receipt})
		require.Equal(s, got, second.Cursor)
		require.Equal(s, change.Conflict, s.ended(ctx))
		at, _ := s.acknowledge(got, receipt)
		require.Equal(s, got, at)
		next := place(2, 3, 1, true)
		at, _ = s.acknowledge(next, second.Receipt(next))
		require.Equal(s, next, at)
	})
}

func TestSeekAndDeleteEndTheReader(t *testing.T) {
	play(t, func(s scene) {
		reader, ctx := s.attach(s.a, Claim{Server: "a"})
		receipt := reader.Receipt(place(1, 2, 5, false))
		_, err := s.b.Seek(s.Context(), reader.Subscription, place(7, 8, 1, true))
		require.NoError(s, err)
		_, reason := s.acknowledge(place(1, 2, 5, false), receipt)
		require.Equal(s, change.Conflict, reason)
		require.Equal(s, change.Conflict, s.ended(ctx))

		reader, ctx = s.attach(s.a, Claim{Server: "a"})
		require.Equal(s, place(7, 8, 1, true), reader.Cursor)
		require.NoError(s, s.b.Delete(s.Context(), table, name))
		require.Equal(s, change.NotFound, s.ended(ctx))
		require.Equal(s, change.NotFound, change.ReasonOf(s.b.Delete(s.Context(), table, name)))
	})
}

func TestRefusals(t *testing.T) {
	play(t, func(s scene) {
		create := func(name string) error {
			_, err := s.a.Create(s.Context(), table, name, Settings{}, place(0, 1, 1, true))
			return err
		}
		require.ErrorIs(s, create(name), ErrExists)
		require.ErrorContains(s, create("a b"), "cannot name")
		require.NoError(s, create("Zürich"))
		require.ErrorContains(s, create("third"), "limit of 2")
		_, err := s.a.Get(s.Context(), table, "Billing", 0)
		require.ErrorContains(s, err, `the nearest is "billing"`)
		_, _, err = s.a.Attach(s.Context(), Claim{Table: table, Name: name, Options: Options{Filter: "x > 2"}})
		require.ErrorContains(s, err, "other options")
	})
}

func TestStoredStates(t *testing.T) {
	for state, reason := range map[string]change.Reason{
		`{"version":1,"options":{"ops":["delete"]},"created":"2026-01-02T03:04:05Z"}`: "",
		`{"version":3,"options":[]}`: change.Unsupported,
		`{"version":1,"options":[]}`: change.Damaged,
		`{}`:                         change.Damaged,
	} {
		play(t, func(s scene) {
			_, err := s.store.Put(s.Context(), checkpoint.Record{Key: keyOf(table, "old", 0), Cursor: place(0, 1, 1, true), State: json.RawMessage(state)})
			require.NoError(s, err)
			all, err := s.a.List(s.Context(), "")
			require.NoError(s, err)
			require.NoError(s, all[0].Err, "one record spoils no other")
			require.Equal(s, reason, change.ReasonOf(all[1].Err))
			if reason == "" {
				require.Equal(s, []change.Op{change.OpDelete}, all[1].Options.Ops)
			}
			require.NoError(s, s.a.Delete(s.Context(), table, "old"))
		})
	}
}
