package datafile

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

var (
	must, may, many = parquet.Repetitions.Required, parquet.Repetitions.Optional, parquet.Repetitions.Repeated
	plainType       = schema.NoLogicalType{}
)

// stripe is a primitive column as Parquet stores it.
type stripe struct {
	values     any
	defs, reps []int16
}

// writeStripes writes a file of one top-level column with the ID 1.
func writeStripes(t testing.TB, column schema.Node, stripes ...stripe) *fixture {
	var out bytes.Buffer
	writer := file.NewParquetWriter(&out, schema.MustGroup(schema.NewGroupNode("root", must, schema.FieldList{column}, -1)))
	rowGroup, err := writer.AppendRowGroupChecked()
	require.NoError(t, err)
	for _, s := range stripes {
		next, err := rowGroup.NextColumn()
		require.NoError(t, err)
		switch w := next.(type) {
		case *file.Int32ColumnChunkWriter:
			_, err = w.WriteBatch(s.values.([]int32), s.defs, s.reps)
		case *file.Int64ColumnChunkWriter:
			_, err = w.WriteBatch(s.values.([]int64), s.defs, s.reps)
		case *file.Int96ColumnChunkWriter:
			_, err = w.WriteBatch(s.values.([]parquet.Int96), s.defs, s.reps)
		case *file.FixedLenByteArrayColumnChunkWriter:
			_, err = w.WriteBatch(nil, s.defs, s.reps)
		case *file.ByteArrayColumnChunkWriter:
			_, err = w.WriteBatch(s.values.([]parquet.ByteArray), s.defs, s.reps)
		}
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return newFixture(table.Parquet, out.Bytes())
}

func leafNode(id int32, name string, repetition parquet.Repetition, physical parquet.Type, logical schema.LogicalType) schema.Node {
	return schema.MustPrimitive(schema.NewPrimitiveNodeLogical(name, repetition, logical, physical, -1, id))
}

func intNode(id int32, name string, repetition parquet.Repetition) schema.Node {
	return leafNode(id, name, repetition, parquet.Types.Int32, plainType)
}

func groupNode(id int32, name string, repetition parquet.Repetition, logical schema.LogicalType, children ...schema.Node) schema.Node {
	if logical.IsNone() {
		return schema.MustGroup(schema.NewGroupNode(name, repetition, children, id))
	}
	return schema.MustGroup(schema.NewGroupNodeLogical(name, repetition, children, logical, id))
}

func int96(julianDay uint32, nanos uint64) (value parquet.Int96) {
	binary.LittleEndian.PutUint64(value[:], nanos)
	binary.LittleEndian.PutUint32(value[8:], julianDay)
	return value
}

func TestImportedPrimitives(t *testing.T) {
	types := parquet.Types
	instants := []parquet.Int96{int96(2440588, 1), int96(2440587, 86400e9-1)}
	yearOne := []parquet.Int96{int96(1721426, 0)}
	for name, c := range map[string]struct {
		physical parquet.Type
		logical  schema.LogicalType
		values   any
		as       string
		want     []string
	}{
		"INT96":                {types.Int96, plainType, instants, "timestamptz", []string{"[0]", "[-1]"}},
		"INT96 as nanoseconds": {types.Int96, plainType, instants, "timestamp_ns", []string{"[1]", "[-1]"}},
		"INT96 of year 1":      {types.Int96, plainType, yearOne, "timestamp", []string{"[-62135596800000000]"}},
		"INT96 out of range":   {types.Int96, plainType, yearOne, "timestamp_ns", nil},
		"milliseconds":         {types.Int64, schema.NewTimestampLogicalType(true, schema.TimeUnitMillis), []int64{-2}, "timestamp", []string{"[-2000]"}},
		"too many millis":      {types.Int64, schema.NewTimestampLogicalType(true, schema.TimeUnitMillis), []int64{1 << 60}, "timestamp", nil},
		"nanoseconds":          {types.Int64, schema.NewTimestampLogicalType(true, schema.TimeUnitNanos), []int64{-1}, "timestamp", []string{"[-1]"}},
		"time in milliseconds": {types.Int32, schema.NewTimeLogicalType(true, schema.TimeUnitMillis), []int32{7}, "time", []string{"[7000]"}},
		"time in nanoseconds":  {types.Int64, schema.NewTimeLogicalType(false, schema.TimeUnitNanos), []int64{7999}, "time", []string{"[7]"}},
		"unsigned int":         {types.Int32, schema.NewIntLogicalType(32, false), []int32{-1}, "long", []string{"[4294967295]"}},
		"unsigned byte":        {types.Int32, schema.NewIntLogicalType(8, false), []int32{255}, "int", []string{"[255]"}},
		"unsigned long":        {types.Int64, schema.NewIntLogicalType(64, false), []int64{-1}, "long", nil},
		"long as int":          {types.Int64, plainType, []int64{1 << 31}, "int", nil},
		"bytes as string":      {types.ByteArray, plainType, []parquet.ByteArray{[]byte("é")}, "string", []string{`["é"]`}},
		"bytes as geometry":    {types.ByteArray, plainType, []parquet.ByteArray{{1, 2}}, "geometry", []string{`["0102"]`}},
		"decimal in bytes": {
			types.ByteArray, schema.NewDecimalLogicalType(30, 2), []parquet.ByteArray{{0xff}, {1, 0, 0, 0, 0, 0, 0, 0, 0}, bytes.Repeat([]byte{0xff}, 20)},
			"decimal(38, 2)", []string{"[-1]", "[18446744073709551616]", "[-1]"},
		},
		"decimal past 128 bits": {types.ByteArray, schema.NewDecimalLogicalType(30, 2), []parquet.ByteArray{bytes.Repeat([]byte{1}, 17)}, "decimal(30, 2)", nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := writeStripes(t, leafNode(1, "c", must, c.physical, c.logical), stripe{values: c.values})
			rows, err := f.tryRead(t, Scan{Schema: schemaOf(t, field(1, "c", c.as))})
			if c.want == nil {
				requireRefusal(t, err, change.Unsupported, "out of range")
				return
			}
			require.NoError(t, err)
			require.Equal(t, c.want, rows)
		})
	}
}

func TestOlderListLayouts(t *testing.T) {
	list := schema.NewListLogicalType()
	numbers := stripe{[]int32{1, 2, 3}, []int16{2, 2, 1, 0, 2}, []int16{0, 1, 0, 0, 0}}
	ofNumbers, ofStructs := []string{"[[1,2]]", "[[]]", "[null]", "[[3]]"}, []string{"[[[1],[2]]]", "[[]]", "[null]", "[[[3]]]"}
	structs := listOf(2, structOf(field(3, "x", "int")))
	for name, c := range map[string]struct {
		node   schema.Node
		stripe stripe
		as     string
		want   []string
	}{
		"repeated primitive": {groupNode(1, "c", may, list, intNode(2, "array", many)), numbers, listOf(2, "int"), ofNumbers},
		"Hive's bag":         {groupNode(1, "c", may, list, groupNode(-1, "bag", many, plainType, intNode(2, "e", must))), numbers, listOf(2, "int"), ofNumbers},
		"Avro's array":       {groupNode(1, "c", may, list, groupNode(2, "array", many, plainType, intNode(3, "x", must))), numbers, structs, ofStructs},
		"Thrift's tuple":     {groupNode(1, "c", may, list, groupNode(2, "c_tuple", many, plainType, intNode(3, "x", must))), numbers, structs, ofStructs},
		"no annotation": {
			intNode(1, "c", many), stripe{[]int32{1, 2}, []int16{0, 1, 1}, []int16{0, 0, 1}}, listOf(2, "long"), []string{"[[]]", "[[1,2]]"},
		},
		"list of lists": {
			groupNode(1, "c", may, list, groupNode(2, "array", many, list, intNode(3, "array", many))),
			stripe{[]int32{1, 2, 3}, []int16{3, 3, 2, 3}, []int16{0, 2, 1, 1}}, listOf(2, listOf(3, "int")), []string{"[[[1,2],[],[3]]]"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, writeStripes(t, c.node, c.stripe).read(t, schemaOf(t, field(1, "c", c.as))))
		})
	}
}

func TestFilesWithoutFieldIDs(t *testing.T) {
	f := writeStripes(t, groupNode(-1, "old", may, plainType, intNode(-1, "b", must), intNode(-1, "a", must)),
		stripe{[]int32{2}, []int16{1, 0}, nil}, stripe{[]int32{1}, []int16{1, 0}, nil})
	wanted := schemaOf(t, field(7, "new", structOf(field(8, "a", "int"), field(9, "b", "long"))), field(10, "old", "int"))
	nested := field(1, "old", structOf(field(2, "a", "int"), field(3, "b", "long")))
	f.schemas = [][]string{{nested}}
	require.Equal(t, []string{"[[1,2]]", "[null]"}, f.read(t, schemaOf(t, nested)))

	f.mapping = `[{"field-id": 7, "names": ["new", "old"], "fields": [{"field-id": 8, "names": ["a"]}, {"field-id": 9, "names": ["b"]}]}]`
	require.Equal(t, []string{"[[1,2],null]", "[null,null]"}, f.read(t, wanted))
}

func TestColumnsThatDisagreeAreDamage(t *testing.T) {
	pairs := groupNode(1, "c", many, plainType, intNode(3, "x", must), intNode(4, "y", must))
	f := writeStripes(t, pairs, stripe{[]int32{1, 2}, []int16{1, 1}, []int16{0, 1}}, stripe{[]int32{1}, []int16{1}, []int16{0}})
	_, err := f.tryRead(t, Scan{Schema: schemaOf(t, field(1, "c", listOf(2, structOf(field(3, "x", "int"), field(4, "y", "int")))))})
	requireRefusal(t, err, change.Damaged, "disagree")
}
