package literal

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
)

const (
	listType   = `{"type": "list", "element-id": 1, "element-required": false, "element": "string"}`
	mapType    = `{"type": "map", "key-id": 1, "key": "string", "value-id": 2, "value-required": false, "value": "int"}`
	structType = `{"type": "struct", "fields": [{"id": 1, "name": "a", "required": false, "type": "int"},
		{"id": 2, "name": "b", "required": false, "type": "boolean", "initial-default": true}]}`
)

// defaults holds a type, a value in Iceberg's JSON, and the same in arrow-go's or "" if it must be refused.
var defaults = [][3]string{
	{"boolean", "false", "false"},
	{"int", "-7", "-7"},
	{"int", "2147483648", ""},
	{"long", "9007199254740993", `"9007199254740993"`},
	{"long", "1.5", ""},
	{"float", "0.1", "0.1"},
	{"double", `"-Infinity"`, `"-Inf"`},
	{"decimal(9, 2)", `"-14.20"`, `"-14.20"`},
	{"decimal(9, 2)", `"2E+3"`, `"2000"`},
	{"decimal(9, 2)", `"0.001"`, ""},
	{"decimal(3, 2)", `"10.00"`, ""},
	{"date", `"1969-12-31"`, "-1"},
	{"date", `"+10000-01-01"`, "2932897"},
	{"date", `"2026-02-30"`, ""},
	{"time", `"00:00:01.000002"`, "1000002"},
	{"timestamp", `"1970-01-02"`, "86400000000"},
	{"timestamptz", `"1970-01-01T01:00:00.000001+01:00"`, "1"},
	{"timestamp_ns", `"1970-01-01T00:00:00.000000001"`, "1"},
	{"timestamp_ns", `"2300-01-01T00:00:00"`, ""},
	{"string", `"é"`, `"é"`},
	{"string", "null", "null"},
	{"uuid", `"00000000-0000-0000-0000-0000000000FF"`, `"AAAAAAAAAAAAAAAAAAAA/w=="`},
	{"fixed[2]", `"00"`, ""},
	{"binary", `"00ff"`, `"AP8="`},
	{"variant", "1", ""},
	{listType, `["a", null, "bc"]`, `["a", null, "bc"]`},
	{mapType, `{"keys": ["k", "l"], "values": [1, null]}`, `[{"key": "k", "value": 1}, {"key": "l", "value": null}]`},
	{mapType, `{"keys": [null], "values": [1]}`, ""},
	{structType, `{"1": 5}`, `{"a": 5, "b": true}`},
}

func typeOf(t testing.TB, name string) (parsed change.Type) {
	if name[0] != '{' {
		name = `"` + name + `"`
	}
	require.NoError(t, json.Unmarshal([]byte(name), &parsed))
	return parsed
}

func requireArray(t *testing.T, got arrow.ArrayData, values ...string) {
	t.Helper()
	defer got.Release()
	want, _, err := array.FromJSON(memory.DefaultAllocator, got.DataType(), strings.NewReader("["+strings.Join(values, ",")+"]"))
	require.NoError(t, err)
	built := array.MakeFromData(got)
	defer built.Release()
	require.True(t, array.Equal(want, built), "%s is not %s", built, want)
}

func TestDefaults(t *testing.T) {
	allocator := memory.NewCheckedAllocator(memory.DefaultAllocator)
	defer allocator.AssertSize(t, 0)
	for _, c := range defaults {
		fieldType, want := typeOf(t, c[0]), c[2]
		value, err := FromJSON(fieldType, []byte(c[1]))
		if want == "" {
			require.Error(t, err, c)
			continue
		}
		require.NoError(t, err, c)
		requireArray(t, Repeat(allocator, fieldType, value, 0))
		requireArray(t, Repeat(allocator, fieldType, value, 3), want, want, want)
		requireArray(t, RepeatWhere(allocator, fieldType, value, 3, []byte{0b101}), want, "null", want)
	}
}

func TestBytesOfNarrowerTypes(t *testing.T) {
	for _, c := range [][3]string{
		{"long", "\xff\xff\xff\xff", "-1"},
		{"double", "\x00\x00\xc0\x3f", "1.5"},
		{"timestamp", "\x01\x00\x00\x00", "86400000000"},
		{"timestamp_ns", "\xff\xff\xff\x7f", ""},
		{"decimal(20, 1)", "\xff\x00", `"-25.6"`},
		{"string", "", `""`},
		{"int", "\x01", ""},
	} {
		value, err := FromBytes(typeOf(t, c[0]), []byte(c[1]))
		if c[2] == "" {
			require.Error(t, err, c)
			continue
		}
		require.NoError(t, err, c)
		requireArray(t, Repeat(memory.DefaultAllocator, typeOf(t, c[0]), value, 1), c[2])
	}
}

func FuzzLiteral(f *testing.F) {
	types := make([]change.Type, len(defaults))
	for i, c := range defaults {
		types[i] = typeOf(f, c[0])
		f.Add(uint(i), []byte(c[1]))
	}
	f.Fuzz(func(t *testing.T, pick uint, input []byte) {
		fieldType := types[pick%uint(len(types))]
		fromJSON, jsonErr := FromJSON(fieldType, input)
		fromBytes, bytesErr := FromBytes(fieldType, input)
		require.True(t, jsonErr == nil || fromJSON.IsNull())
		require.True(t, bytesErr == nil || fromBytes.IsNull())
		for _, value := range []Value{fromJSON, fromBytes} {
			built := array.MakeFromData(Repeat(memory.DefaultAllocator, fieldType, value, 2))
			require.True(t, array.SliceApproxEqual(built, 0, 1, built, 1, 2, array.WithNaNsEqual(true)))
		}
	})
}
