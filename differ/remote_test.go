package differ

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

const (
	farPrefix = "far://bucket"
	together  = 8
)

// farStore serves local files as an object store's. It answers no request for a file with
// the suffix until several are waiting, so a diff that made them in sequence would never end.
type farStore struct {
	storage.Store
	suffix  string
	waiting atomic.Int64
	enough  chan struct{}
}

func (s *farStore) ReadAll(ctx context.Context, path string, limit int64) ([]byte, error) {
	return s.Store.ReadAll(ctx, s.await(path), limit)
}

func (s *farStore) Open(ctx context.Context, path string, size int64) (storage.File, error) {
	return s.Store.Open(ctx, s.await(path), size)
}

func (s *farStore) Stat(ctx context.Context, path string) (storage.Info, error) {
	return s.Store.Stat(ctx, strings.TrimPrefix(path, farPrefix))
}

func (s *farStore) await(path string) string {
	if strings.HasSuffix(path, s.suffix) {
		if s.waiting.Add(1) == together {
			close(s.enough)
		}
		<-s.enough
	}
	return strings.TrimPrefix(path, farPrefix)
}

func TestRoundTripsOverlap(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: keyed, Seed: 1})
	var base, rewrote, deleted int64
	w.Transaction(func() {
		for i := range 2 * together {
			base = w.Append(numbered(100*i, 100*i+20, "a")...)
		}
		rewrote = w.Commit(tw.Update(tw.CopyOnWrite, func(r tw.Row) bool { return r["id"].(int)%100 == 0 }, tw.Row{"name": "b"}))
		for i := range 2 * together {
			deleted = w.Commit(tw.DeleteKeys(nil, row(i, "")))
		}
	})
	near := openTable(t, w.Dir(), nil)
	for _, step := range []struct {
		from, to int64
		suffix   string
	}{{0, base, ".parquet"}, {base, rewrote, ".parquet"}, {rewrote, deleted, "-deletes.parquet"}} {
		store := &farStore{Store: storage.Local(), suffix: step.suffix, enough: make(chan struct{})}
		far, err := table.Open(t.Context(), farPrefix+w.MetadataFile(), table.Options{
			Store: store, Relocate: []table.Relocation{{Old: near.Location(), New: farPrefix + w.Dir()}},
		})
		if err != nil {
			t.Fatal(err)
		}
		want := mustDiff(t, newEngine(t, Options{}), between(t, near, step.from, step.to), nil)
		got := mustDiff(t, newEngine(t, Options{Threads: 1}), between(t, far, step.from, step.to), nil)
		if got.digest != want.digest || store.waiting.Load() < together {
			t.Errorf("%v: %d requests; the same bytes as from a local table: %t", step, store.waiting.Load(), got.digest == want.digest)
		}
	}
}
