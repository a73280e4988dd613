package rowcopy

import (
	"bytes"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
)

func TestBytesDependOnValuesAlone(t *testing.T) {
	var fields []arrow.Field
	for name, kind := range map[string]arrow.DataType{
		"n": arrow.PrimitiveTypes.Int64, "b": arrow.FixedWidthTypes.Boolean, "s": arrow.BinaryTypes.String, "u": arrow.Null,
		"l": arrow.ListOf(arrow.StructOf(arrow.Field{Name: "x", Type: arrow.BinaryTypes.String, Nullable: true})),
		"m": arrow.MapOf(arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int32),
	} {
		fields = append(fields, arrow.Field{Name: name, Type: kind, Nullable: true})
	}
	schema := arrow.NewSchema(fields, nil)
	const rows = `{"n":1,"b":true,"s":"a","l":[{"x":"b"},null,{}],"m":[{"key":"k","value":1}]},{},{"b":false,"s":"","l":[],"m":[]}`
	read := func() arrow.RecordBatch {
		batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader("["+strings.Repeat(rows+",", 5)+rows+"]"))
		require.NoError(t, err)
		return batch
	}
	clean, dirty := read(), read()
	numbers := dirty.Column(schema.FieldIndices("n")[0]).(*array.Int64)
	for i := range numbers.Len() {
		if numbers.IsNull(i) {
			numbers.Int64Values()[i] = 77
		}
	}

	builder := NewBuilder(schema)
	written := func() []byte {
		taken := builder.Take()
		require.True(t, array.RecordEqual(clean.NewSlice(2, 17), taken), "%v", taken)
		var out bytes.Buffer
		require.NoError(t, ipc.NewWriter(&out, ipc.WithSchema(schema)).Write(taken))
		return out.Bytes()
	}
	builder.Add(clean, 2, 17)
	want := written()
	for cut := 2; cut <= 17; cut++ {
		builder.Add(dirty, 2, cut)
		builder.Add(dirty.NewSlice(int64(cut-1), 18), 1, 18-cut)
		require.Equal(t, want, written())
	}
	require.Nil(t, builder.Take())
}
