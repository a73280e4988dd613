package fingerprint

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/differ/internal/column"
)

// Each case lists JSON values of one type. Those on one line are equal, and all others differ.
func TestSumsAreEqualExactlyWhereValuesAre(t *testing.T) {
	text, number := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int64
	long := strings.Repeat("x", 200)
	tests := []struct {
		kind   arrow.DataType
		values [][]string
	}{
		{number, [][]string{{`0`, `0`}, {`null`, `null`}, {`-1`}}},
		{arrow.FixedWidthTypes.Boolean, [][]string{{`false`}, {`null`}, {`true`, `true`}}},
		{text, [][]string{
			{`""`}, {`null`}, {`"\u0000"`}, {`"a"`, `"a"`}, {`"a\u0000"`}, {`"` + long[:15] + `"`}, {`"` + long[:16] + `"`}, {`"` + long[:17] + `"`},
			{`"` + long + `"`, `"` + long + `"`}, {`"` + long + `y"`}, {`"short but the last"`}, {`"b"`, `"b"`},
		}},
		{arrow.StructOf(arrow.Field{Name: "a", Type: text, Nullable: true}, arrow.Field{Name: "b", Type: text, Nullable: true}), [][]string{
			{`null`}, {`{"a":null,"b":null}`}, {`{"a":"xy","b":""}`}, {`{"a":"x","b":"y"}`}, {`{"a":"y","b":"x"}`},
		}},
		{arrow.ListOf(arrow.ListOf(number)), [][]string{{`null`}, {`[]`}, {`[[]]`}, {`[null]`}, {`[[1],[2]]`, `[[1],[2]]`}, {`[[2],[1]]`}, {`[[1,2]]`}}},
		{arrow.MapOf(text, number), [][]string{
			{`[{"key":"a","value":1},{"key":"b","value":2}]`, `[{"key":"b","value":2},{"key":"a","value":1}]`},
			{`[{"key":"a","value":2},{"key":"b","value":1}]`}, {`[]`}, {`null`},
		}},
	}
	for _, test := range tests {
		var rows []string
		var classes []int
		for class, values := range test.values {
			for _, value := range values {
				rows, classes = append(rows, `{"v":`+value+`}`), append(classes, class)
			}
		}
		schema := arrow.NewSchema([]arrow.Field{{Name: "v", Type: test.kind, Nullable: true}}, nil)
		batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader("["+strings.Join(rows, ",")+"]"))
		if err != nil {
			t.Fatal(err)
		}
		hasher, sums, alone := NewHasher([32]byte{1}), make([]Sum, len(rows)), make([]Sum, 1)
		hasher.Rows(sums, column.Of(batch))
		for i := range rows {
			hasher.Rows(alone, column.Of(batch.NewSlice(int64(i), int64(i+1))))
			for j := range rows {
				if (alone[0] == sums[j]) != (classes[i] == classes[j]) {
					t.Errorf("%s and %s: equal sums is %t", rows[i], rows[j], alone[0] == sums[j])
				}
			}
		}
	}
}

// Which loop hashes a string depends on its neighbours and on its place in the buffer.
func TestAStringHasOneSumWhereverItLies(t *testing.T) {
	hasher, random := NewHasher([32]byte{2}), rand.New(rand.NewPCG(1, 1))
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{{Name: "v", Type: arrow.BinaryTypes.String}}, nil))
	var values []string
	for range 2000 {
		values = append(values, strings.Repeat("\x00", random.IntN(1+random.IntN(140))))
	}
	builder.Field(0).(*array.StringBuilder).AppendValues(values, nil)
	sums, sizes := make([]Sum, len(values)), map[Sum]int{}
	hasher.Rows(sums, column.Of(builder.NewRecordBatch()))
	for row, value := range values {
		if size, seen := sizes[sums[row]]; seen && size != len(value) || sums[row] != hasher.bytes(hasher.start, []byte(value)) {
			t.Fatalf("row %d, of %d bytes, has the wrong sum", row, len(value))
		}
		sizes[sums[row]] = len(value)
	}
}

func BenchmarkAddends(b *testing.B) {
	const rows = 8192
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64}, {Name: "short", Type: arrow.BinaryTypes.String}, {Name: "medium", Type: arrow.BinaryTypes.String},
	}, nil))
	for row := range rows {
		builder.Field(0).(*array.Int64Builder).Append(int64(row))
		builder.Field(1).(*array.StringBuilder).Append(strings.Repeat("a", row*row%13))
		builder.Field(2).(*array.StringBuilder).Append(strings.Repeat("b", 32))
	}
	hasher, sums, columns := NewHasher([32]byte{}), make([]Sum, rows), column.Of(builder.NewRecordBatch())
	for i, field := range builder.Schema().Fields() {
		b.Run(field.Name, func(b *testing.B) {
			for b.Loop() {
				hasher.Addends(sums, columns[i:i+1])
			}
		})
	}
}
