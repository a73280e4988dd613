package datafile

import (
	"bytes"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
)

func TestBoundsInAnUnknownOrderAreIgnored(t *testing.T) {
	schema := &change.Schema{Fields: []change.Field{{ID: 1, Name: "name", Type: change.Type{Kind: change.String}}}}
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema.Arrow(), bytes.NewReader([]byte(`[{"name": "a"}, {"name": "b"}]`)))
	require.NoError(t, err)
	defer batch.Release()
	// The footer ends with its one column order: a union whose field has its ID in the high bits of a byte.
	for order, want := range map[byte]string{1: "b", 9: ""} {
		f := writeParquet(t, batch, parquet.WithPageIndexEnabled(true))
		at := bytes.LastIndex(f.content, []byte{0x19, 0x1c, 0x1c, 0, 0})
		require.Positive(t, at)
		f.content[at+2] = order<<4 | 0xc
		reader := f.open(t)
		groups, err := reader.Stats(t.Context(), schema)
		require.NoError(t, err)
		pages, err := reader.PageStats(t.Context(), schema, Range{Rows: 2})
		require.NoError(t, err)
		require.Equal(t, []string{want, want}, []string{string(groups[0].Of(1).Upper), string(pages[0].Upper)})
	}
}
