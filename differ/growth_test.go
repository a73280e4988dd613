package differ

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	tw "github.com/feedd/feedd/testkit/tablewriter"
)

const growthFileRows, growthCommits, growthUpserts = 500_000, 24, 1000

// writeUpserted writes a table of so many rows, and then commits of scattered upserts.
func writeUpserted(b *testing.B, dir string, rows int) {
	w := tw.NewIn(b, dir, tw.Options{Columns: "id long key, customer long, status string, note string", Seed: 1, KeepVersions: 1})
	builder := array.NewRecordBuilder(memory.DefaultAllocator, w.Schema().Arrow())
	for id := range rows {
		builder.Field(0).(*array.Int64Builder).Append(int64(id))
		builder.Field(1).(*array.Int64Builder).Append(int64(id % 977))
		builder.Field(2).(*array.StringBuilder).Append("new")
		builder.Field(3).AppendNull()
		if (id+1)%growthFileRows == 0 {
			w.Commit(tw.AppendBatch(builder.NewRecordBatch()))
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	for commit := range growthCommits {
		upserts, stride := make([]tw.Row, growthUpserts), rows/growthUpserts
		for i := range upserts {
			upserts[i] = tw.Row{"id": i*stride + random.IntN(stride), "customer": commit, "status": "paid"}
		}
		w.Commit(tw.Upsert(upserts...))
	}
}

// BenchmarkWarmUpsert times a commit of 1,000 scattered upserts, after a few have warmed the cache.
func BenchmarkWarmUpsert(b *testing.B) {
	for _, rows := range []int{2_000_000, 20_000_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			dir := b.TempDir()
			writeUpserted(b, dir, rows)
			in := openTable(b, dir, nil)
			engine, err := New(Options{Dir: b.TempDir()})
			require.NoError(b, err)
			defer func() { require.NoError(b, engine.Close()) }()
			snapshots, next := in.Snapshots()[len(in.Snapshots())-growthCommits-1:], 0
			diffNext := func() {
				d, err := engine.Diff(b.Context(), Request{From: snapshots[next], To: snapshots[next+1], Schema: in.Schema()})
				require.NoError(b, err)
				defer d.Close()
				for _, err := range d.Batches(b.Context()) {
					require.NoError(b, err)
				}
				require.EqualValues(b, growthUpserts, d.Counts().Updates)
				next = (next + 1) % growthCommits
			}
			for range growthCommits {
				diffNext()
			}
			for b.Loop() {
				diffNext()
			}
		})
	}
}
