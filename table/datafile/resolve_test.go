package datafile

import (
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/format/variant"
	"github.com/feedd/feedd/table"
)

func TestFieldsAreFoundByIDAndWidened(t *testing.T) {
	written := schemaOf(t, field(1, "a", "int"), field(2, "b", "float"), field(3, "c", "decimal(4, 1)"), field(4, "d", "date"),
		field(5, "e", mapOf(6, "int", listOf(8, "int"))))
	f := writeParquet(t, batchOf(t, written, `[{"a": -1, "b": 0.1, "c": "-1.5", "d": "1970-01-02", "e": [{"key": 1, "value": [2]}]}, {}]`))
	evolved := schemaOf(t, field(4, "a", "timestamp"), field(3, "b", "decimal(20, 1)"), field(2, "c", "double"), field(1, "d", "long"),
		field(5, "f", mapOf(6, "long", listOf(8, "long"))), field(9, "e", "string"), field(10, "u", "unknown"))
	require.Equal(t, []string{`[86400000000,-15,"0.10000000149011612",-1,[[1,[2]]],null,null]`, "[null,null,null,null,null,null,null]"}, f.read(t, evolved))

	_, err := f.tryRead(t, Scan{Schema: schemaOf(t, field(1, "a", "string"))})
	requireRefusal(t, err, change.Unsupported, `column "a": the file holds int, which cannot be read as string`)
}

func TestAbsentFieldsTakePartitionValuesThenDefaults(t *testing.T) {
	written := schemaOf(t, field(2, "s", structOf(field(3, "dropped", "int"))), field(6, "kept", "int"))
	f := writeParquet(t, batchOf(t, written, `[{"s": {"dropped": 1}}, {"s": null}, {"s": {}}]`))
	f.spec = `{"source-id": 1, "field-id": 1000, "name": "a", "transform": "identity"}`
	f.entry.Partition.Values = [][]byte{{7, 0, 0, 0}}
	wanted := schemaOf(t, field(1, "a", "long", `"initial-default": 1`), field(2, "s", structOf(field(4, "added", "string", `"initial-default": "x"`))),
		field(5, "big", "long", `"initial-default": 9007199254740993`), field(6, "kept", "int", `"initial-default": 5`))
	require.Equal(t, []string{`[7,["x"],9007199254740993,null]`, "[7,null,9007199254740993,null]", `[7,["x"],9007199254740993,null]`}, f.read(t, wanted))
}

func TestRowLineage(t *testing.T) {
	lineage := &change.Schema{Fields: []change.Field{RowID}}
	f := writeParquet(t, batchOf(t, &change.Schema{Fields: []change.Field{RowID}}, `[{}, {"_row_id": 5}, {}, {}]`))
	require.Equal(t, []string{"[null]", "[5]", "[null]", "[null]"}, f.read(t, lineage))

	f.entry.FirstRowID = 100
	rows, err := f.tryRead(t, Scan{Schema: lineage, From: 1, Rows: roaring.BitmapOf(0, 1, 3, 9), BatchRows: 1})
	require.NoError(t, err)
	require.Equal(t, []string{"[5]", "[103]"}, rows)
	require.Equal(t, []string{"[]", "[]", "[]", "[]"}, f.read(t, &change.Schema{}))
}

func TestPositionDeletesNeedBothColumns(t *testing.T) {
	both := &change.Schema{Fields: []change.Field{FilePath, Pos}}
	for text, f := range map[string]*fixture{
		"has a null":   writeParquet(t, batchOf(t, both, `[{"file_path": "a"}]`)),
		"must have it": writeParquet(t, batchOf(t, &change.Schema{Fields: both.Fields[:1]}, `[{"file_path": "a"}]`)),
	} {
		f.entry.Content = table.PositionDeletes
		_, err := f.tryRead(t, Scan{Schema: both})
		requireRefusal(t, err, change.Damaged, text)
	}
}

func TestShreddedVariantsEqualPlainOnes(t *testing.T) {
	binaryNode := func(name string, repetition parquet.Repetition) schema.Node {
		return leafNode(-1, name, repetition, parquet.Types.ByteArray, plainType)
	}
	names := parquet.ByteArray{1, 2, 0, 1, 2, 'b', 'a'}
	metadata := stripe{values: []parquet.ByteArray{names, names, names}, defs: []int16{1, 1, 0, 1}}
	text := parquet.ByteArray{1<<2 | 1, 'x'}
	// The rows are {"a": 7, "b": true}, {"a": "x"}, null and "x".
	plain := writeStripes(t, groupNode(1, "v", may, schema.VariantLogicalType{}, binaryNode("metadata", must), binaryNode("value", must)), metadata,
		stripe{values: []parquet.ByteArray{{2, 2, 1, 0, 0, 2, 3, 3 << 2, 7, 1 << 2}, {2, 1, 1, 0, 2, 1<<2 | 1, 'x'}, text}, defs: metadata.defs})
	shredded := writeStripes(t,
		groupNode(1, "v", may, schema.VariantLogicalType{}, binaryNode("metadata", must), binaryNode("value", may),
			groupNode(-1, "typed_value", may, plainType, groupNode(-1, "a", must, plainType, binaryNode("value", may), intNode(-1, "typed_value", may)))),
		metadata,
		stripe{values: []parquet.ByteArray{{2, 1, 0, 0, 1, 1 << 2}, text}, defs: []int16{2, 1, 0, 2}},
		stripe{values: []parquet.ByteArray{text}, defs: []int16{2, 3, 0, 1}},
		stripe{values: []int32{7}, defs: []int16{3, 2, 0, 1}})
	wanted := schemaOf(t, field(1, "v", "variant"))
	require.Equal(t, plain.read(t, wanted), shredded.read(t, wanted))

	var lines []string
	for batch, err := range shredded.open(t).Read(t.Context(), Scan{Schema: wanted, Rows: roaring.BitmapOf(0, 1, 3), BatchRows: 1}) {
		require.NoError(t, err)
		parts := batch.Column(0).Data().Children()
		line, err := variant.AppendJSON(nil, binaryAt(parts[0], 0), binaryAt(parts[1], 0))
		require.NoError(t, err)
		lines = append(lines, string(line))
	}
	require.Equal(t, []string{`{"a":7,"b":true}`, `{"a":"x"}`, `"x"`}, lines)
}
