package jetstream

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/checkpoint/file"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/emitter/jetstream/internal/frame"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding"
)

func stepTo(id int64) change.Cursor {
	return change.Cursor{Kind: change.StepCommit, From: change.SnapshotRef{ID: id - 1, Valid: true}, To: change.SnapshotRef{ID: id, Valid: true}}
}

// The file in testdata was written by a released version, and must never be regenerated.
func golden(t testing.TB) checkpoint.Record {
	store, err := file.OpenBeside("testdata/v1")
	require.NoError(t, err)
	record, _, err := store.Get(t.Context(), checkpoint.Key{Kind: journal.Publisher, Table: tableName})
	require.NoError(t, err)
	return record
}

func sessionOf(j *journal.Journal) *session {
	return &session{Session: &delivery.Session{Journal: j}, publisher: &publisher{}}
}

func TestGoldenCheckpointStaysReadable(t *testing.T) {
	j, err := journal.Decode(golden(t))
	require.NoError(t, err)
	s := sessionOf(j)
	require.NoError(t, bind(j, &s.state))
	assert.Equal(t, []any{"feedd_db_flights_k3v7q2xw5a", time.Date(2026, 3, 3, 8, 0, 0, 1, time.UTC), uint64(45), "tag:audit"}, []any{s.Stream, s.Created, s.Sequence, s.Move})
	acked := time.Unix(1772524800, 0)
	assert.Equal(t, []change.Cursor{stepTo(2)}, journal.Starts(j.Unsynced(acked.Add(3*time.Minute))))
	assert.Empty(t, j.Unsynced(acked.Add(5*time.Minute)))
	assert.Equal(t, []change.Cursor{stepTo(3)}, journal.Starts(j.Pending()))
	last, _ := s.lastLayout()
	assert.Equal(t, layout{RouteColumns: []string{"origin"}, Layout: frame.Layout{
		Framing: 1, Encoding: 1, Format: encoding.Avro, Subject: "feedd.db.flights", BatchRows: 10, BatchBytes: 4096, MessageBytes: 1 << 20, RouteFields: []int{2}, Shards: 8,
	}}, last)
	assert.Equal(t, feed.View{
		DefaultKey: []string{"id"}, Columns: []string{"id", "origin"}, Withhold: []string{"fare"}, Filter: "id < 9", Ops: []change.Op{change.OpInsert},
	}, j.Pending()[0].Recipe.View)
}

func TestStepsStayInTheJournalUntilTheServerHasSynced(t *testing.T) {
	s := sessionOf(&journal.Journal{Stream: "s"})
	for id := range int64(2 * maxSteps) {
		s.promise(journal.Step{Start: stepTo(id), Recipe: &journal.Recipe{}}, "")
		s.last += 2
		s.finish(s.Sequence, change.Cursor{})
	}
	s.trim(time.Now().Add(3 * time.Minute))
	assert.Len(t, s.Steps, maxSteps)
	assert.NoError(t, Check(s.Journal))
	s.trim(time.Now().Add(5 * time.Minute))
	assert.Len(t, s.Steps, 1)
}

func TestUnusableCheckpointStopsTheTable(t *testing.T) {
	w := newWorld(t, nil)
	w.table.Append(plain(0, 1100)...)
	w.stopInsideStep()
	edit := func(old, fresh string) {
		record, _, err := w.Store.Get(t.Context(), w.Key())
		require.NoError(t, err)
		record.State = bytes.Replace(record.State, []byte(old), []byte(fresh), 1)
		_, err = w.Store.Put(t.Context(), record)
		require.NoError(t, err)
	}
	edit(`"encoding":`, `"encoding":9`)
	w.refuses(change.Unsupported, "another release")
	edit(`"stream":`, `"sequence":7,"stream":`)
	w.refuses(change.Damaged, "`feedd checkpoint delete db.flights`")
	edit(`"version":`, `"version":9`)
	w.refuses(change.Unsupported, "upgrade feedd")
}

func FuzzJournal(f *testing.F) {
	f.Add([]byte(golden(f).State))
	f.Add([]byte(`{"version":1,"reset":true}`))
	f.Add([]byte(`{"version":2,"stream":"s","steps":[{"start":"` + stepTo(1).String() + `","recipe":1}],"recipes":[{}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, kind := range []string{journal.Publisher, journal.Subscription, journal.Sink} {
			j, err := journal.Decode(checkpoint.Record{Key: checkpoint.Key{Kind: kind}, State: data, Cursor: stepTo(1)})
			if err == nil {
				err = Check(j)
			}
			if err != nil {
				require.Contains(t, []change.Reason{change.Damaged, change.Unsupported}, change.ReasonOf(err))
				continue
			}
			sessionOf(j).lastLayout()
		}
	})
}
