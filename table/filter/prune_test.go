package filter

import (
	"encoding/binary"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

func int32Bytes(n int32) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(n)) }

func int64Bytes(n int64) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(n)) }

func doubleBytes(f float64) []byte { return int64Bytes(int64(math.Float64bits(f))) }

func noStats(int) table.Stats { return table.Stats{Nulls: -1, NaNs: -1, Values: -1} }

func specOf(transform string) table.Spec {
	return table.Spec{Fields: []table.SpecField{{SourceID: 1, Transform: transform}}}
}

func TestPruningByPartition(t *testing.T) {
	// With this many buckets, a bucket is the hash that the Iceberg specification gives for the value.
	const hashed = "bucket[2147483647]"
	bucket := func(hash int32) []byte { return int32Bytes(hash & math.MaxInt32) }
	for _, c := range []struct {
		typ, transform string
		value          []byte
		kept, pruned   string
	}{
		{"string", "identity", []byte("LHR"), "c LIKE 'L%'", "c <> 'LHR'"},
		{"string", "identity", []byte{}, "c = ''", "c IS NULL"},
		{"string", "identity", nil, "c IS NULL", "c <> 'x'"},
		{"boolean", "identity", []byte{1}, "c", "NOT c"},
		{"long", "identity", int32Bytes(-5), "c = -5", "c > -5"},
		{"string", "truncate[2]", []byte("LH"), "c = 'LHR'", "c >= 'LI'"},
		{"int", "truncate[10]", int32Bytes(-10), "c = -1", "c = 0"},
		{"int", "truncate[10]", int32Bytes(2147483646), "c = -2147483648", "c IS NULL"},
		{"decimal(9, 2)", "truncate[50]", []byte{0x04, 0x1a}, "c = 10.99", "c = 11"},
		{"date", "year", int32Bytes(56), "c = '2026-12-31'", "c < '2026-01-01'"},
		{"timestamp", "month", int32Bytes(674), "c > '2026-03-31 23:59'", "c >= '2026-04-01'"},
		{"timestamptz_ns", "day", int32Bytes(20515), "c = '2026-03-04 00:30+01:00'", "c = '2026-03-04 00:30'"},
		{"timestamp", "hour", int32Bytes(0), "c = '1969-12-31 23:30'", "c = '1969-12-31 22:30'"},
		{"long", "void", nil, "c = 1", "FALSE"},
		{"long", "zorder", int32Bytes(1), "c IS NULL", "FALSE"},
		{"int", hashed, bucket(2017239379), "c IN (1, 34)", "c = 35"},
		{"decimal(9, 2)", hashed, bucket(-500754589), "c = 14.2", "c = 14.21"},
		{"date", hashed, bucket(-653330422), "c = '2017-11-16'", "c = '2017-11-17'"},
		{"timestamp", hashed, bucket(-653330422), "c = '2017-11-16'", "c = '2017-11-16 08:00'"}, // Written as a date.
		{"time", hashed, bucket(-662762989), "c = '22:31:08'", "c = '22:31'"},
		{"timestamp", hashed, bucket(-2047944441), "c = '2017-11-16T22:31:08'", "c = '2017-11-16'"},
		{"timestamp_ns", hashed, bucket(-1207196810), "c = '2017-11-16T22:31:08.000001001'", "c = '2017-11-16'"},
		{"string", hashed, bucket(1210000089), "c = 'iceberg'", "c = 'Iceberg'"},
		{"uuid", hashed, bucket(1488055340), "c = 'f79c3e09-677c-4bbd-a479-3f349cb785e7'", "c IS NULL"},
		{"binary", hashed, bucket(-188683207), "c = X'00010203'", "c = X'00'"},
	} {
		schema, spec := schemaOf(t, "c", c.typ), specOf(c.transform)
		partition := table.Partition{Values: [][]byte{c.value}}
		kept, pruned := mustCompile(t, schema, c.kept), mustCompile(t, schema, c.pruned)
		assert.True(t, kept.MayMatchPartition(spec, schema, partition), "%+v", c)
		assert.False(t, pruned.MayMatchPartition(spec, schema, partition), "%+v", c)
	}
}

func TestPruningByStatistics(t *testing.T) {
	const eight = 1772524800_000000 // 2026-03-03 08:00
	bounds := func(lower, upper []byte) table.Stats { return table.Stats{Lower: lower, Upper: upper, Values: 9} }
	for name, c := range map[string]struct {
		typ          string
		file         table.File
		stats        table.Stats
		kept, pruned string
	}{
		"cut short":    {"string", table.File{}, bounds([]byte("ab"), []byte("ad")), "c = 'aczz'", "c LIKE 'b%'"},
		"no upper":     {"string", table.File{}, bounds([]byte("ab"), nil), "c = 'zz'", "c = 'aa'"},
		"was an int":   {"long", table.File{}, bounds(int32Bytes(-1), int32Bytes(5)), "c = -1", "c > 5"},
		"was a date":   {"timestamp", table.File{}, bounds(int32Bytes(20515), int32Bytes(20515)), "c = '2026-03-03'", "c > '2026-03-03'"},
		"no NaN":       {"double", table.File{}, bounds(doubleBytes(0), doubleBytes(1)), "c = -0.0", "c > 1"},
		"NaN unknown":  {"double", table.File{}, table.Stats{Lower: doubleBytes(0), Upper: doubleBytes(1), NaNs: -1}, "c > 5", "c = 5"},
		"NaN bound":    {"double", table.File{}, bounds(doubleBytes(3), doubleBytes(math.NaN())), "c = 1", "c IS NULL"},
		"all null":     {"int", table.File{}, table.Stats{Values: 9, Nulls: 9}, "c IS NULL", "c IS NOT NULL OR c <> 1"},
		"upside down":  {"int", table.File{}, bounds(int32Bytes(5), int32Bytes(1)), "c = 9", "c IS NULL"},
		"milliseconds": {"timestamp", table.File{}, bounds(int64Bytes(eight/1000), int64Bytes(eight/1000)), "c > '2026-01-01'", "c IS NULL"},
		"ORC":          {"timestamp", table.File{Format: table.ORC}, bounds(int64Bytes(eight), int64Bytes(eight)), "c > '2026-03-03 09:00'", "c > '2026-03-05'"},
	} {
		schema := schemaOf(t, "c", c.typ)
		stats := func(int) table.Stats { return c.stats }
		assert.True(t, mustCompile(t, schema, c.kept).MayMatchStats(schema, c.file.Format, stats), name)
		assert.False(t, mustCompile(t, schema, c.pruned).MayMatchStats(schema, c.file.Format, stats), name)
	}
}

func TestPruningAColumnThatCameLater(t *testing.T) {
	schema := schemaOf(t, "c", "int")
	schema.Fields[0].InitialDefault = []byte("7")
	f := mustCompile(t, schema, "c = 7")
	assert.True(t, f.MayMatchStats(schema, table.Parquet, noStats), "an older file takes the default")
	assert.False(t, f.MayMatchPartition(table.Spec{}, &change.Schema{}, table.Partition{}), "in an older schema it is null")
}
