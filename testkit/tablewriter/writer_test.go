package tablewriter

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

// liveFiles reads the head's files back with the product's reader.
func liveFiles(t *testing.T, w *Writer) (files []table.File) {
	opened, err := table.Open(t.Context(), w.Dir(), table.Options{})
	require.NoError(t, err)
	head, err := opened.History().Head(t.Context(), "")
	require.NoError(t, err)
	require.Equal(t, w.Head(), head.Ref.ID)
	manifests := table.NewManifests(1 << 20)
	list, err := manifests.List(t.Context(), head)
	require.NoError(t, err)
	for _, manifest := range list {
		more, err := manifests.Files(t.Context(), head, manifest)
		require.NoError(t, err)
		files = append(files, more...)
	}
	return files
}

func TestEveryWayOfChangingRows(t *testing.T) {
	for version := 2; version <= 3; version++ {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			w := New(t, Options{Columns: "id long key, name string", PartitionBy: []string{"bucket[2](id)"}, Version: version})
			w.Append(Row{"id": 1, "name": "a"}, Row{"id": 2, "name": "b"}, Row{"id": 3}, Row{"id": 4}, Row{"id": 5})
			w.Commit(Update(CopyOnWrite, Where("id", 1), Row{"name": "x"}))
			w.Commit(Update(MergeOnRead, Where("id", 2), Row{"name": "y"}), Delete(MergeOnRead, Where("id", 4)))
			w.Commit(Upsert(Row{"id": 3, "name": "z"}), DeleteKeys(nil, Row{"id": 5}))
			want := []Row{{"id": 1, "name": "x"}, {"id": 2, "name": "y"}, {"id": 3, "name": "z"}}
			for _, op := range []Op{MergeManifests(), ConvertDeletes(), Compact()} {
				id := w.Commit(op)
				assert.Equal(t, "replace", w.find(id).Summary["operation"])
				assert.ElementsMatch(t, want, w.Rows())
				assert.Len(t, liveFiles(t, w), len(stateOf(w.find(id))))
			}
			assert.Empty(t, w.Files(PositionDeletes))
		})
	}
}

func TestRowsFollowTheSchema(t *testing.T) {
	w := New(t, Options{Version: 3, Columns: "n int, day date, price decimal(9, 2), tags list<string>, by map<int, binary>, at struct<x: float>"})
	w.Append(Row{
		"n": 1, "day": time.Date(2026, 3, 3, 0, 0, 0, 0, time.UTC), "price": "1.50",
		"tags": []string{"a"}, "by": map[int][]byte{7: {1}}, "at": Row{"x": 0.5},
	})
	w.RenameColumn("n", "count")
	w.WidenColumn("day", "timestamp")
	w.DropColumn("price")
	w.AddColumn(`at.unit string default "m"`)
	assert.Equal(t, []Row{{
		"count": 1, "day": "2026-03-03T00:00:00", "tags": []any{"a"},
		"by": []any{Row{"key": 7, "value": []byte{1}}}, "at": Row{"x": 0.5, "unit": "m"},
	}}, w.Rows())
}

func TestRowIDsAreAssignedAfterAnUpgradeAndNeverOverlap(t *testing.T) {
	w := New(t, Options{Columns: "id int", Version: 1})
	w.Append(Row{"id": 1}, Row{"id": 2})
	w.Upgrade(3)
	w.Append(Row{"id": 3})
	w.Commit(Append(Row{"id": 4}), MergeManifests())
	var first []int64
	for _, file := range liveFiles(t, w) {
		first = append(first, file.FirstRowID)
	}
	assert.ElementsMatch(t, []int64{0, 1, 3}, first)
}

// The hashes are those of the spec's appendix on buckets.
func TestBucketsMatchTheSpec(t *testing.T) {
	for _, c := range []struct {
		column string
		value  any
		hash   int32
	}{
		{"int", 34, 2017239379},
		{"decimal(9, 2)", "14.20", -500754589},
		{"date", "2017-11-16", -653330422},
		{"timestamp_ns", "2017-11-16T22:31:08.000001001", -1207196810},
		{"string", "iceberg", 1210000089},
		{"uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7", 1488055340},
	} {
		w := New(t, Options{Version: 3, Columns: "v " + c.column, PartitionBy: []string{"bucket[1000](v)"}})
		w.Append(Row{"v": c.value})
		want := integer(int64(c.hash&0x7fffffff) % 1000).bytes(change.Type{Kind: change.Int})
		assert.Equal(t, want, liveFiles(t, w)[0].Partition.Values[0], c.column)
	}
}

func TestBatchesInOneTransaction(t *testing.T) {
	w := New(t, Options{Columns: "id long key", MaxManifests: 5})
	batch, err := Batch(w.Schema(), []Row{{"id": 1}, {"id": 2}})
	require.NoError(t, err)
	w.Transaction(func() {
		for range 20 {
			w.Commit(DeleteKeyBatch(nil, batch), AppendBatch(batch))
		}
	})
	assert.Equal(t, "v2.metadata.json", filepath.Base(w.MetadataFile()))
	assert.Len(t, liveFiles(t, w), 40)
	assert.LessOrEqual(t, len(w.find(w.Head()).manifests), 6)
}

func TestExpiryDeletesOnlyUnusedFiles(t *testing.T) {
	w := New(t, Options{Columns: "id int", KeepVersions: 2})
	w.Append(Row{"id": 1})
	old := w.Files(Data)[0]
	w.Commit(Compact())
	w.KeepLast(1)
	assert.NoFileExists(t, old.Path)
	assert.FileExists(t, liveFiles(t, w)[0].Path)
	versions, err := filepath.Glob(filepath.Join(w.Dir(), "metadata", "*.json"))
	require.NoError(t, err)
	assert.Len(t, versions, 2)
}

func TestTheFirstErrorStopsTheWriter(t *testing.T) {
	w, err := Create(t.TempDir(), Options{Columns: "id int key"})
	require.NoError(t, err)
	w.Append(Row{"id": 1, "other": 2})
	w.Append(Row{"id": 1})
	require.ErrorContains(t, w.Err(), `no column "other"`)
	_, err = os.Stat(filepath.Join(w.Dir(), "metadata", "v2.metadata.json"))
	require.ErrorIs(t, err, os.ErrNotExist)
	_, err = Create(w.Dir(), Options{Columns: "id int"})
	assert.ErrorContains(t, err, "already")
}
