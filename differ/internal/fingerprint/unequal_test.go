package fingerprint

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/differ/internal/column"
)

func TestUnequalMarksExactlyTheRowsThatDiffer(t *testing.T) {
	const rows = 150
	hasher, random := NewHasher([32]byte{1}), rand.New(rand.NewPCG(1, 1))
	for kind, values := range map[arrow.DataType][]string{
		arrow.PrimitiveTypes.Int32:               {`0`, `-1`},
		arrow.PrimitiveTypes.Float64:             {`0`, `-0.0`, `1.5`},
		&arrow.Decimal128Type{Precision: 38}:     {`"0"`, `"1"`, `"18446744073709551616"`},
		arrow.BinaryTypes.String:                 {`""`, `"a"`, `"b"`, `"aa"`, `"ab"`},
		arrow.FixedWidthTypes.Boolean:            {`false`, `true`},
		&arrow.FixedSizeBinaryType{ByteWidth: 3}: {`"AAAA"`, `"AAAB"`},
		arrow.ListOf(arrow.PrimitiveTypes.Int64): {`[]`, `[null]`, `[0]`},
	} {
		schema := arrow.NewSchema([]arrow.Field{{Name: "v", Type: kind, Nullable: true}}, nil)
		view := func(cells []string, padding int) []column.View {
			text := `[{"v":` + strings.Repeat(values[1]+`},{"v":`, padding) + strings.Join(cells, `},{"v":`) + `}]`
			batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(text))
			require.NoError(t, err)
			return column.Of(batch.NewSlice(int64(padding), batch.NumRows()))
		}
		for round := range 60 {
			choices := append(values[:len(values):len(values)], "null")[:len(values)+round%2]
			a, b, want := make([]string, rows), make([]string, rows), make([]bool, rows)
			for i := range a {
				a[i] = choices[random.IntN(len(choices))]
				if b[i] = a[i]; random.IntN([]int{2, 20, 200}[round%3]) == 0 {
					b[i] = choices[random.IntN(len(choices))]
				}
				want[i] = a[i] != b[i]
			}
			marks := make([]bool, rows)
			hasher.Unequal(marks, view(a, 0), view(b, []int{0, 0, 3, 8, 0}[round%5]))
			require.Equal(t, want, marks, "%s, round %d", kind, round)
		}
	}
}
