package checkpoint_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/checkpoint/bucket"
	"github.com/feedd/feedd/checkpoint/file"
	"github.com/feedd/feedd/checkpoint/internal/codec"
	"github.com/feedd/feedd/checkpoint/natskv"
	"github.com/feedd/feedd/server/embedded/natsserver"
)

// backend is a store, with ways past it to the bytes that it keeps.
type backend struct {
	checkpoint.Store
	reopen func()
	read   func(name string) []byte
	write  func(name string, data []byte)
}

func fileBackend(t *testing.T) *backend {
	dir := t.TempDir()
	b := &backend{}
	b.reopen = func() {
		if b.Store != nil {
			require.NoError(t, b.Close())
		}
		var err error
		b.Store, err = file.Open(dir)
		require.NoError(t, err)
	}
	b.read = func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(dir, name+".checkpoint"))
		require.NoError(t, err)
		return data
	}
	b.write = func(name string, data []byte) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name+".checkpoint"), data, 0o600))
	}
	b.reopen()
	t.Cleanup(func() { _ = b.Close() })
	return b
}

func natsBackend(t *testing.T) *backend {
	dir := t.TempDir()
	b, stop := &backend{}, func() {}
	var raw *bucket.Bucket
	b.reopen = func() {
		stop()
		running, err := natsserver.Start(natsserver.Options{Addr: "127.0.0.1:0", Dir: dir, Configure: func(o *server.Options) { o.SyncAlways = false }})
		require.NoError(t, err)
		conn, err := running.Connect()
		require.NoError(t, err)
		stop = func() { conn.Close(); running.Close() }
		js, err := jetstream.New(conn)
		require.NoError(t, err)
		b.Store, err = natskv.Open(t.Context(), js, natskv.Config{Bucket: "positions"})
		require.NoError(t, err)
		raw, err = bucket.Open(t.Context(), js, bucket.Options{Name: "positions"})
		require.NoError(t, err)
	}
	b.read = func(name string) []byte {
		entry, err := raw.Get(t.Context(), name)
		require.NoError(t, err)
		return entry.Value
	}
	b.write = func(name string, data []byte) {
		_, err := raw.Put(t.Context(), name, data)
		require.NoError(t, err)
	}
	b.reopen()
	t.Cleanup(func() { stop() })
	return b
}

func onEachStore(t *testing.T, test func(*testing.T, *backend)) {
	t.Run("file", func(t *testing.T) { test(t, fileBackend(t)) })
	t.Run("natskv", func(t *testing.T) { test(t, natsBackend(t)) })
}

var (
	flights = checkpoint.Key{Kind: "nats", Table: "db.flights"}
	cursor  = change.Cursor{
		Table: [16]byte{1, 2, 3}, View: 9, Kind: change.StepCommit, SchemaID: 2, Delivered: 41,
		From: change.SnapshotRef{ID: 7, Valid: true}, To: change.SnapshotRef{ID: 3051729675574597004, Valid: true},
	}
)

func put(t *testing.T, store checkpoint.Store, key checkpoint.Key, revision uint64, state string) uint64 {
	t.Helper()
	revision, err := store.Put(t.Context(), checkpoint.Record{Key: key, Cursor: cursor, State: json.RawMessage(state), Revision: revision})
	require.NoError(t, err)
	return revision
}

func putReason(t *testing.T, store checkpoint.Store, record checkpoint.Record) change.Reason {
	_, err := store.Put(t.Context(), record)
	return change.ReasonOf(err)
}

func TestRecordSurvivesARestart(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *backend) {
		_, found, err := b.Get(t.Context(), flights)
		require.NoError(t, err)
		require.False(t, found)
		revision := put(t, b, flights, 0, `{"filter":"a < 'b' & c"}`)
		b.reopen()
		record, found, err := b.Get(t.Context(), flights)
		require.NoError(t, err)
		require.True(t, found)
		assert.False(t, record.Updated.IsZero())
		record.Updated = time.Time{}
		assert.Equal(t, checkpoint.Record{Key: flights, Cursor: cursor, State: json.RawMessage(`{"filter":"a < 'b' & c"}`), Revision: revision}, record)
	})
}

func TestStaleRevisionsConflict(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *backend) {
		assert.Equal(t, change.Conflict, putReason(t, b, checkpoint.Record{Key: flights, Revision: 5}), "there is no record yet")
		first := put(t, b, flights, 0, `1`)
		second := put(t, b, flights, first, `2`)
		for _, stale := range []uint64{0, first} {
			assert.Equal(t, change.Conflict, putReason(t, b, checkpoint.Record{Key: flights, Revision: stale}))
		}
		assert.Equal(t, change.Conflict, change.ReasonOf(b.Delete(t.Context(), flights, first)))
		require.NoError(t, b.Delete(t.Context(), flights, second))
		assert.Equal(t, change.Conflict, putReason(t, b, checkpoint.Record{Key: flights, Revision: second}), "a deleted record stays deleted")
		assert.Greater(t, put(t, b, flights, 0, `3`), second, "a revision is not used again")
	})
}

func TestRacingWritersLoseNoUpdate(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *backend) {
		const writers, each = 4, 8
		var group sync.WaitGroup
		for range writers {
			group.Go(func() {
				for added := 0; added < each; {
					record, _, err := b.Get(t.Context(), flights)
					count, _ := strconv.Atoi(string(record.State))
					record.Key, record.State = flights, strconv.AppendInt(nil, int64(count+1), 10)
					if err == nil {
						_, err = b.Put(t.Context(), record)
					}
					if err == nil {
						added++
					} else if !assert.Equal(t, change.Conflict, change.ReasonOf(err), err) {
						return
					}
				}
			})
		}
		group.Wait()
		record, _, err := b.Get(t.Context(), flights)
		require.NoError(t, err)
		assert.Equal(t, strconv.Itoa(writers*each), string(record.State))
	})
}

func TestAnyTextIsAKeyOfItsOwn(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *backend) {
		long := strings.Repeat("é", 300)
		tables := []string{"*", "../up", "=", "=2e", ">", "A", "a", "a b", "a.b", long + "1", long + "2"}
		var want []checkpoint.Key
		for _, table := range tables {
			for _, name := range []string{"", table} {
				want = append(want, checkpoint.Key{Kind: "sink", Table: table, Name: name})
				put(t, b, want[len(want)-1], 0, `{}`)
			}
		}
		assert.Equal(t, want, keysOf(t, b, ""))
		for i, table := range tables {
			assert.Equal(t, want[2*i:2*i+2], keysOf(t, b, table))
		}
		require.NoError(t, b.Delete(t.Context(), want[0], 0))
		assert.Equal(t, want[1:], keysOf(t, b, ""))
	})
}

func keysOf(t *testing.T, store checkpoint.Store, table string) (keys []checkpoint.Key) {
	records, err := store.List(t.Context(), table)
	require.NoError(t, err)
	for _, record := range records {
		keys = append(keys, record.Key)
	}
	return keys
}

func TestBadRecordsAreRefused(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *backend) {
		huge, _ := json.Marshal(strings.Repeat("x", codec.MaxBytes))
		assert.Equal(t, change.InvalidArgument, putReason(t, b, checkpoint.Record{Key: checkpoint.Key{Kind: "nats"}}))
		assert.Equal(t, change.InvalidArgument, putReason(t, b, checkpoint.Record{Key: checkpoint.Key{Kind: "nats", Table: "\xff"}}))
		assert.Equal(t, change.InvalidArgument, putReason(t, b, checkpoint.Record{Key: flights, State: json.RawMessage(`{`)}))
		assert.Equal(t, change.Unsupported, putReason(t, b, checkpoint.Record{Key: flights, State: huge}))
		assert.Empty(t, keysOf(t, b, ""))
	})
}

func TestUnreadableRecordStopsOnlyItsReader(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *backend) {
		other := checkpoint.Key{Kind: "nats", Table: "db.gates"}
		put(t, b, other, 0, `{}`)
		for _, c := range []struct {
			reason change.Reason
			advice string
			spoil  func([]byte) []byte
		}{
			{change.Damaged, "or drop it", func(data []byte) []byte { return data[:len(data)/2] }},
			{change.Damaged, "or drop it", func([]byte) []byte { return nil }},
			{change.Damaged, "or drop it", func(data []byte) []byte { return bytes.Replace(data, []byte("4711"), []byte("4712"), 1) }},
			{change.Damaged, "db.gates", func([]byte) []byte { return b.read(codec.Name(other)) }},
			{change.Unsupported, "upgrade feedd", func([]byte) []byte { return []byte("feedd-checkpoint 2 anything\n\x00") }},
		} {
			put(t, b, flights, 0, `4711`)
			b.write(codec.Name(flights), c.spoil(b.read(codec.Name(flights))))
			_, _, err := b.Get(t.Context(), flights)
			assert.Equal(t, c.reason, change.ReasonOf(err))
			assert.ErrorContains(t, err, c.advice)
			assert.Equal(t, c.reason, putReason(t, b, checkpoint.Record{Key: flights}), "nothing starts over on top of it")
			records, err := b.List(t.Context(), "")
			require.NoError(t, err)
			require.Len(t, records, 2)
			assert.Equal(t, flights, records[0].Key)
			assert.Error(t, records[0].Err)
			assert.NoError(t, records[1].Err)
			require.NoError(t, b.Delete(t.Context(), flights, 0))
		}
	})
}

// The files in testdata were written by released versions, and must never be regenerated.
func TestGoldenFilesStayReadable(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *backend) {
		paths, err := filepath.Glob("testdata/v1/*.checkpoint")
		require.NoError(t, err)
		for _, path := range paths {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			b.write(strings.TrimSuffix(filepath.Base(path), ".checkpoint"), data)
		}
		for key, state := range map[checkpoint.Key]string{
			flights: `{"version":1}`,
			{Kind: "subscription", Table: "Zürich.Gates", Name: "search index"}: "",
		} {
			record, found, err := b.Get(t.Context(), key)
			require.NoError(t, err)
			require.True(t, found, key)
			assert.Equal(t, cursor, record.Cursor)
			assert.Equal(t, state, string(record.State))
			put(t, b, key, record.Revision, `{}`)
		}
	})
}

// NATS's own tools make buckets that any replica may answer for.
func TestABucketThatAllowsDirectGetsIsReadFromItsLeader(t *testing.T) {
	running, err := natsserver.Start(natsserver.Options{Addr: "127.0.0.1:0", Dir: t.TempDir()})
	require.NoError(t, err)
	defer running.Close()
	conn, err := running.Connect()
	require.NoError(t, err)
	defer conn.Close()
	var asked string
	js, err := jetstream.New(conn, jetstream.WithClientTrace(&jetstream.ClientTrace{RequestSent: func(subject string, _ []byte) { asked = subject }}))
	require.NoError(t, err)
	_, err = js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "theirs"})
	require.NoError(t, err)
	store, err := natskv.Open(t.Context(), js, natskv.Config{Bucket: "theirs"})
	require.NoError(t, err)
	put(t, store, flights, 0, "{}")
	_, found, err := store.Get(t.Context(), flights)
	require.NoError(t, err)
	require.True(t, found)
	require.Equal(t, "$JS.API.STREAM.MSG.GET.KV_theirs", asked)
}
