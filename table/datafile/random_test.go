package datafile

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
)

func everyType(t testing.TB) *change.Schema {
	var fields []string
	for i, name := range []string{
		"boolean", "int", "long", "float", "double", "decimal(7, 2)", "decimal(17, 3)", "decimal(30, 9)", "date", "time",
		"timestamp", "timestamptz", "timestamp_ns", "string", "uuid", "fixed[3]", "binary",
	} {
		fields = append(fields, field(i+1, "c"+strconv.Itoa(i), name))
	}
	return schemaOf(t, append(fields,
		field(30, "point", structOf(field(31, "x", "int"), field(32, "inner", structOf(field(33, "label", "string"))))),
		field(40, "tags", listOf(41, "string")),
		field(50, "grid", listOf(51, listOf(52, "long"))),
		field(60, "index", mapOf(61, "string", structOf(field(63, "on", "boolean"), field(64, "at", listOf(65, "double"))))),
		field(70, "codes", mapOf(71, "int", "decimal(20, 0)")),
	)...)
}

// randomBatch has stretches without nulls, with some and with little else, and of few values and of many.
func randomBatch(schema *change.Schema, rows int, seed uint64) arrow.RecordBatch {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema.Arrow())
	g := generator{Rand: rand.New(rand.NewPCG(seed, 1))}
	for _, column := range builder.Fields() {
		for row := range rows {
			if row%(rows/6+1) == 0 {
				g.nulls, g.distinct = []float64{0, 0, 0.2, 0.97}[g.IntN(4)], []int64{1, 9, 1 << 62}[g.IntN(3)]
			}
			g.add(column, true)
		}
	}
	return builder.NewRecordBatch()
}

type generator struct {
	*rand.Rand
	nulls    float64
	distinct int64
}

func (g generator) add(builder array.Builder, nullable bool) {
	if nullable && g.Float64() < g.nulls {
		builder.AppendNull()
		return
	}
	n := g.Int64N(g.distinct) - g.distinct/2
	text := strings.Repeat(strconv.FormatInt(n, 36), int(uint64(n)%7))
	switch b := builder.(type) {
	case *array.BooleanBuilder:
		b.Append(n%2 == 0)
	case *array.Int32Builder:
		b.Append(int32(n))
	case *array.Int64Builder:
		b.Append(4 * n)
	case *array.Float32Builder:
		b.Append(float32(n) / 3)
	case *array.Float64Builder:
		b.Append(float64(n) / 3)
	case *array.Decimal128Builder:
		precision := b.Type().(*arrow.Decimal128Type).Precision
		_, rest := decimal128.FromI64(n).Mul(decimal128.FromI64(1e13 + 1)).Div(decimal128.GetScaleMultiplier(int(precision) - 1))
		b.Append(rest)
	case *array.Date32Builder:
		b.Append(arrow.Date32(n % 50_000))
	case *array.Time64Builder:
		b.Append(arrow.Time64(uint64(n) % 86400e6))
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(n % 1e15))
	case *array.StringBuilder:
		b.Append(text)
	case *array.BinaryBuilder:
		b.AppendString(text)
	case *array.FixedSizeBinaryBuilder:
		b.Append([]byte(text + "0123456789abcdef")[:b.Type().(*arrow.FixedSizeBinaryType).ByteWidth])
	default:
		g.addNested(builder)
	}
}

func (g generator) addNested(builder array.Builder) {
	switch b := builder.(type) {
	case *array.StructBuilder:
		b.Append(true)
		for i := range b.NumField() {
			g.add(b.FieldBuilder(i), true)
		}
	case *array.ListBuilder:
		b.Append(true)
		for range g.IntN(4) {
			g.add(b.ValueBuilder(), true)
		}
	case *array.MapBuilder:
		b.Append(true)
		for range g.IntN(3) {
			g.add(b.KeyBuilder(), false)
			g.add(b.ItemBuilder(), true)
		}
	}
}

// requireSelections reads a file whole, by parts, and in dense and sparse selections.
func requireSelections(t *testing.T, f *fixture, schema *change.Schema, want []string) {
	t.Helper()
	reader, random := f.open(t), rand.New(rand.NewPCG(uint64(len(want)), 2))
	require.EqualValues(t, len(want), reader.Rows())
	var all []string
	for _, part := range reader.Segments() {
		rows, err := readRows(t, reader, Scan{Schema: schema, From: part.First, To: part.End()})
		require.NoError(t, err)
		all = append(all, rows...)
	}
	requireRows(t, want, all)
	for _, share := range []float64{0.004, 0.3, 0.95} {
		from := random.IntN(len(want) / 2)
		to := from + 1 + random.IntN(len(want)-from)
		scan := Scan{Schema: schema, From: int64(from), To: int64(to), Rows: roaring.New(), BatchRows: 1 + random.IntN(200)}
		var selected []string
		for row := range want {
			if random.Float64() >= share {
				continue
			}
			if scan.Rows.AddInt(row); row >= from && row < to {
				selected = append(selected, want[row])
			}
		}
		rows, err := readRows(t, reader, scan)
		require.NoError(t, err)
		requireRows(t, selected, rows)
	}
}

func requireRows(t testing.TB, want, got []string) {
	t.Helper()
	for i := range min(len(want), len(got)) {
		if want[i] != got[i] {
			t.Fatalf("row %d is\n%.2000s\nand should be\n%.2000s", i, got[i], want[i])
		}
	}
	require.Equal(t, len(want), len(got))
}
