package filter

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/feedd/feedd/internal/format/literal"
	"github.com/feedd/feedd/table"
)

// sample is a value, with each of the forms that the test needs.
type sample struct {
	sql, json string
	literal   iceberg.Literal
}

// domain is a type with some awkward values, in ascending order.
type domain struct {
	typ        string
	transforms []string
	values     []sample
}

func samples[T any](values []T, describe func(T) sample) (out []sample) {
	for _, value := range values {
		out = append(out, describe(value))
	}
	return out
}

func domains() []domain {
	quoted := func(text string, literal iceberg.Literal) sample {
		return sample{"'" + text + "'", `"` + text + `"`, literal}
	}
	return []domain{
		{"long", []string{"identity", "bucket[3]", "truncate[10]", "void"},
			samples([]int64{math.MinInt64, -11, -10, -1, 0, 9, 10, 1 << 53, 1<<53 + 1, math.MaxInt64}, func(n int64) sample {
				return quoted(strconv.FormatInt(n, 10), iceberg.Int64Literal(n))
			})},
		{"double", []string{"identity"},
			samples([]float64{math.Inf(-1), -1.5, 0, 5e-324, 2, math.Inf(1), math.NaN()}, func(f float64) sample {
				return quoted(fmt.Sprint(f), iceberg.Float64Literal(f))
			})},
		{"string", []string{"identity", "bucket[3]", "truncate[1]", "truncate[2]"},
			samples([]string{"", "a", "ab", "abc", "abd", "ac", "b", "é", "éa", "😀😀😀"}, func(s string) sample {
				return quoted(s, iceberg.StringLiteral(s))
			})},
		{"timestamp", []string{"identity", "bucket[3]", "year", "month", "day", "hour"},
			samples([]int64{-4e15, -86400e6, -1, 0, 3600e6, 1767225600e6 - 1, 1767225600e6, 1772524800e6}, func(n int64) sample {
				return quoted(time.UnixMicro(n).UTC().Format("2006-01-02T15:04:05.999999"), iceberg.TimestampLiteral(n))
			})},
	}
}

// truth is SQL's: AND is the minimum and OR the maximum.
type truth int

const (
	no truth = iota - 1
	unknown
	yes
)

// null is the index of no sample.
const null = -1

// drawCondition returns a filter on column c, and a plain evaluation of it on the index of a sample.
func drawCondition(t *rapid.T, d domain, depth int) (string, func(int) truth) {
	known := func(holds func(int) bool) func(int) truth {
		return func(row int) truth {
			if row == null {
				return unknown
			}
			return map[bool]truth{true: yes, false: no}[holds(row)]
		}
	}
	index := rapid.IntRange(0, len(d.values)-1)
	i, j := index.Draw(t, "i"), index.Draw(t, "j")
	switch shape := rapid.IntRange(0, 4+3*min(depth, 1)).Draw(t, "shape"); {
	case shape == 0:
		return "c IS NULL", func(row int) truth { return map[bool]truth{true: yes, false: no}[row == null] }
	case shape == 1:
		return fmt.Sprintf("c IN (%s, %s)", d.values[i].sql, d.values[j].sql), known(func(row int) bool { return row == i || row == j })
	case shape == 2 && d.typ == "string":
		prefix := strings.TrimSuffix(d.values[i].sql, "'")
		return "c LIKE " + prefix + "%'", known(func(row int) bool { return strings.HasPrefix(d.values[row].sql, prefix) })
	case shape <= 4:
		symbol := rapid.SampledFrom([]string{"<", "<=", "=", "<>", ">=", ">"}).Draw(t, "symbol")
		return "c " + symbol + " " + d.values[i].sql, known(func(row int) bool {
			return strings.Contains(symbol, []string{"<", "=", ">"}[cmp.Compare(row, i)+1])
		})
	case shape == 5:
		text, inner := drawCondition(t, d, depth-1)
		return "NOT (" + text + ")", func(row int) truth { return -inner(row) }
	default:
		leftText, left := drawCondition(t, d, depth-1)
		rightText, right := drawCondition(t, d, depth-1)
		if shape == 6 {
			return "(" + leftText + " AND " + rightText + ")", func(row int) truth { return min(left(row), right(row)) }
		}
		return "(" + leftText + " OR " + rightText + ")", func(row int) truth { return max(left(row), right(row)) }
	}
}

func marshal(t *rapid.T, literal iceberg.Literal) []byte {
	encoded, err := literal.MarshalBinary()
	require.NoError(t, err)
	return append([]byte{}, encoded...)
}

func isNaN(literal iceberg.Literal) bool { return literal.String() == "NaN" }

// summarize bounds values as a writer would.
func summarize(t *rapid.T, values []iceberg.Optional[iceberg.Literal]) (summary table.Stats) {
	var ordered []iceberg.Literal
	for _, value := range values {
		switch {
		case !value.Valid:
			summary.Nulls++
		case isNaN(value.Val):
			summary.NaNs++
		default:
			ordered = append(ordered, value.Val)
		}
	}
	slices.SortFunc(ordered, func(a, b iceberg.Literal) int {
		switch a.(type) {
		case iceberg.StringLiteral:
			return cmp.Compare(a.String(), b.String())
		case iceberg.Float64Literal:
			return cmp.Compare(a.Any().(float64), b.Any().(float64))
		}
		x, _ := literal.Integer(marshal(t, a))
		y, _ := literal.Integer(marshal(t, b))
		return cmp.Compare(x, y)
	})
	if len(ordered) > 0 {
		summary.Lower, summary.Upper = marshal(t, ordered[0]), marshal(t, ordered[len(ordered)-1])
	}
	return summary
}

// Partition values come from iceberg-go's transforms, which share no code with the pruning.
func TestMatchesFollowSQLAndPruningKeepsEveryMatch(t *testing.T) {
	all := domains()
	rapid.Check(t, func(t *rapid.T) {
		for _, d := range all {
			schema, spec := schemaOf(t, "c", d.typ), specOf(rapid.SampledFrom(d.transforms).Draw(t, "transform"))
			transform, err := iceberg.ParseTransform(spec.Fields[0].Transform)
			require.NoError(t, err)
			text, oracle := drawCondition(t, d, 3)
			f := mustCompile(t, schema, text)

			rows := rapid.SliceOfN(rapid.IntRange(null, len(d.values)-1), 1, 4).Draw(t, "rows")
			values, partitions := make([]iceberg.Optional[iceberg.Literal], len(rows)), make([]iceberg.Optional[iceberg.Literal], len(rows))
			for i, row := range rows {
				if row != null {
					values[i] = iceberg.Optional[iceberg.Literal]{Valid: true, Val: d.values[row].literal}
					partitions[i] = transform.Apply(values[i])
				}
			}
			stats := summarize(t, values)

			for i, row := range rows {
				value, file := "null", &table.File{Partition: table.Partition{Values: [][]byte{nil}}}
				if row != null {
					value = d.values[row].json
				}
				if partitions[i].Valid {
					file.Partition.Values[0] = marshal(t, partitions[i].Val)
				}
				matched := marks(t, f, schema, batchOf(t, schema, `[{"c":`+value+`}]`)) == "x"
				require.Equal(t, oracle(row) == yes, matched, "%s on %s", text, value)
				if matched {
					require.True(t, f.MayMatchStats(schema, table.Parquet, func(int) table.Stats { return stats }), "%s on %s", text, value)
					require.True(t, f.MayMatchPartition(spec, schema, file.Partition), "%s on %s", text, value)
				}
			}
		}
	})
}
