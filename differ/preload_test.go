package differ

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/internal/storage/storagetest"
	"github.com/feedd/feedd/table"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestSegmentsShareOneFetchOfTheirFile(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id long key, n long", Seed: 1})
	builder := array.NewRecordBuilder(memory.DefaultAllocator, w.Schema().Arrow())
	rewrite := func(first, revision int64) int64 {
		for id := first; id < 250_000; id++ {
			builder.Field(0).(*array.Int64Builder).Append(id)
			builder.Field(1).(*array.Int64Builder).Append(id*0x5851f42d4c957f2d + id%100/99*revision)
		}
		return w.Commit(tw.Truncate(), tw.AppendBatch(builder.NewRecordBatch()))
	}
	base, aligned, head := rewrite(0, 0), rewrite(0, 1), rewrite(1, 1)
	near, store := openTable(t, w.Dir(), nil), storagetest.NewFaulty(&farStore{Store: storage.Local(), suffix: "none"})
	store.Distant = true
	far, err := table.Open(t.Context(), farPrefix+w.MetadataFile(), table.Options{
		Store: store, Relocate: []table.Relocation{{Old: near.Location(), New: farPrefix + w.Dir()}},
	})
	require.NoError(t, err)
	var reads, failAt atomic.Int64
	store.Inject(func(_ context.Context, op storagetest.Op, path string) error {
		if op == storagetest.Read && strings.HasSuffix(path, ".parquet") && reads.Add(1) == failAt.Load() {
			return change.Errorf(change.Unavailable, "injected")
		}
		return nil
	})
	count := func(to int64, options Options) int64 {
		reads.Store(0)
		want := mustDiff(t, newEngine(t, Options{}), between(t, near, base, to), nil)
		require.Equal(t, want.digest, mustDiff(t, newEngine(t, options), between(t, far, base, to), nil).digest)
		return reads.Load()
	}
	require.Less(t, count(head, Options{}), count(head, Options{SpillBytes: 4 << 20}), "without room to save the rows")
	for _, to := range []int64{aligned, head} {
		failAt.Store(0)
		shared := count(to, Options{})
		require.Less(t, shared, count(to, Options{Memory: 1 << 20}))

		reads.Store(0)
		failAt.Store(shared)
		engine := newEngine(t, Options{})
		_, err := tryDiff(t, engine, between(t, far, base, to), nil)
		require.Equal(t, change.Unavailable, change.ReasonOf(err))
		require.True(t, engine.shared.Cache.HasRoom(DefaultMemory/16*cacheShare/8*7-1<<20), "a failed fetch keeps its memory")
	}
}
